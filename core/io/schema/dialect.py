"""Infer the dialect of a text file: its delimiter, its comments, and a leading line of node and edge counts."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from mmap import mmap
from typing import Any

import numpy as np

from core.data.schema import Decision
from core.io.tables.cells import NUMBER_PATTERN, PADDING, Cells
from core.io.tables.numbers import detect_decimal_mark

COMMENT_PATTERN = re.compile(r"\s*([#%]+( |$)|%%|```|sep=.\s*$)")
UNSPACED_COMMENT_PATTERN = r"[#%](?=[^\W\d]|[-=*/.~])"  # NetworkX's #./script.py, or #note, which may also be an id
DELIMITER_NAMES = {"\t": "tab", " ": "space"}
SUBSTITUTE_DELIMITER = "\x1f"  # ASCII's unit separator, which replaces a delimiter of several characters
MAX_SAMPLE_ROW_COUNT = 200
TextRows = list[list[str]]

csv.field_size_limit(2**31 - 1)  # the default of 131,072 characters is below the limit on a line's length


@dataclass(frozen=True)
class TextSample:
    """The first lines of a file, with a cache of their parsed rows."""

    lines: list[str]
    _parsed: dict[tuple[str, bool], tuple[TextRows, list[int]]] = field(default_factory=dict)

    @property
    def escape_char(self) -> str | None:
        """Netzschleuder's exports escape quotes with a backslash."""
        return "\\" if self.lines and self.lines[0].startswith(("# index,", "# source, target")) else None

    def make_reader(self, lines: Iterable[str], delimiter: str, skip_initial_space: bool = True) -> Any:
        """Return a csv reader of `lines`. A space `delimiter` also matches tabs."""
        if delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=delimiter, escapechar=self.escape_char, skipinitialspace=skip_initial_space)

    def parse_rows(self, delimiter: str, skip_initial_space: bool = True) -> tuple[TextRows, list[int]]:
        """Return the rows, with comments as empty rows, and the index of the line on which each starts."""
        if (delimiter, skip_initial_space) not in self._parsed:
            rows, start_lines, reader = [], [0], self.make_reader(self.lines, delimiter, skip_initial_space)
            with suppress(csv.Error):
                for row in islice(reader, MAX_SAMPLE_ROW_COUNT):
                    is_comment = COMMENT_PATTERN.match(self.lines[start_lines[-1]])
                    rows.append([] if is_comment else [cell.strip(PADDING) for cell in row])
                    start_lines.append(reader.line_num)
            self._parsed[delimiter, skip_initial_space] = rows, start_lines
        return self._parsed[delimiter, skip_initial_space]

    def get_non_empty_rows(self, delimiter: str) -> TextRows:
        """Return the rows, split by `delimiter`, that have a non-empty cell."""
        return [row for row in self.parse_rows(delimiter)[0] if any(row)]

    def compute_modal_width(self, delimiter: str) -> tuple[int, float]:
        """Return the most frequent cell count per row, and the fraction of rows that have it."""
        widths = Counter(map(len, self.get_non_empty_rows(delimiter)))
        width, count = max(widths.items(), key=lambda item: (item[1], item[0] > 1), default=(1, 0))
        return width, count / max(widths.total(), 1)


def replace_delimiter(content: bytes, delimiter: str) -> bytes:
    """Replace `delimiter` with SUBSTITUTE_DELIMITER in `content`, except inside quoted cells."""
    substitute, pattern = SUBSTITUTE_DELIMITER.encode(), re.escape(delimiter.encode())
    if b'"' not in content:
        return content.replace(delimiter.encode(), substitute)
    quoted_cell = rb'(?:^|(?<=%s))"(?:[^"\n]++|"")*+"(?=%s|\r?$)' % (pattern, pattern)
    return re.sub(rb"(?m)(%s)|%s" % (quoted_cell, pattern), lambda match: match[1] or substitute, content)


def infer_delimiter(sample: TextSample, expected_names: Collection[str] = ()) -> Decision:
    """Choose the delimiter that gives the most rows the same width.

    Spaces are common inside cells, so they are considered only if nothing else fits or they are mixed with tabs.
    A first line that is one of `expected_names` is the header of a single column.
    """
    lines = [line for line in sample.lines if line.strip()]
    if lines and lines[0].strip() in expected_names:
        return Decision("tab", "it has one column")
    unquoted_text = "".join(re.sub(r'(?<=\s)"[^"]*"(?=\s|$)', "", line) if '"' in line else line for line in lines)
    # "a b 0,5".
    has_decimal_commas = all(" " in line.strip() and not re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)
    candidates = [candidate for candidate in ("\t;|" if has_decimal_commas else "\t;,|") if candidate in unquoted_text]

    def score_delimiters(delimiters: Iterable[str]) -> dict[str, float]:
        widths = {delimiter: sample.compute_modal_width(delimiter) for delimiter in delimiters}
        return {delimiter: fraction for delimiter, (width, fraction) in widths.items() if width > 1 and fraction >= 0.5}

    scores = score_delimiters(candidates)
    if not scores or (list(scores) == ["\t"] and _has_spaces_for_tabs(sample)):
        scores |= score_delimiters(" ")
    colon_counts = Counter(line.count("::") for line in lines if not COMMENT_PATTERN.match(line))
    for colon_count, line_count in colon_counts.most_common(1):
        if colon_count:  # last, so that it loses a tie: ids such as std::map contain it
            scores["::"] = line_count / colon_counts.total()
    if not scores:  # the rows differ in length, as those of an adjacency list do
        counts = {delimiter: sum(delimiter in line.strip() for line in lines) for delimiter in (*candidates, " ")}
        frequent_delimiters = (
            delimiter for delimiter, count in counts.items() if 2 * count >= max(1, *counts.values())
        )
        scores = {next(frequent_delimiters, ","): 0}
    best_delimiter = max(scores, key=scores.__getitem__)
    return Decision(DELIMITER_NAMES.get(best_delimiter, best_delimiter), "it gives most rows one width")


def _has_spaces_for_tabs(sample: TextSample) -> bool:
    """Return whether a row without tabs is data, not a title: it follows a full row, or holds only numbers."""
    rows, width = sample.get_non_empty_rows("\t"), sample.compute_modal_width("\t")[0]
    first_full_index = [len(row) for row in rows].index(width)
    return any(
        len(row) == 1 and (index > first_full_index or all(map(NUMBER_PATTERN.fullmatch, row[0].split())))
        for index, row in enumerate(rows)
    )


def infer_comments(sample: TextSample, content: bytes | mmap) -> Decision:
    """Decide whether lines such as #note are comments rather than ids.

    They are if they are a minority, no other cell starts with #, and either the other lines start with numbers
    or the marked lines contain no delimiter except spaces.
    """
    lines = [line for line in sample.lines if line.strip() and not COMMENT_PATTERN.match(line)]
    marked_lines = [line for line in lines if re.match(UNSPACED_COMMENT_PATTERN, line)]
    unmarked_lines = [line for line in lines if not re.match(UNSPACED_COMMENT_PATTERN, line)]
    start_with_numbers = len(unmarked_lines) > 1 and all(line.lstrip()[0].isdigit() for line in unmarked_lines[1:])
    if not marked_lines:
        has_later_comments = (
            start_with_numbers and len(sample.lines) > 100 and content.find(b"\n#", len("".join(lines))) >= 0
        )
        return Decision(has_later_comments, "lines further down start with #" if has_later_comments else "")
    are_ids = len(marked_lines) > len(unmarked_lines) or any(re.search(r"[\s,;|]#\w", line) for line in unmarked_lines)
    are_comments = not are_ids and (start_with_numbers or not any(re.search(r"[,;|\t]", line) for line in marked_lines))
    return Decision(are_comments, "a few lines start with # or %, unlike the rest" if are_comments else "")


def infer_skip_lines(sample: TextSample, content: bytes | mmap) -> Decision:
    """Skip a first line of two or three integers if it gives the node and edge counts.

    The last must equal the number of lines below, and the node count must be at least every id. In a very short
    file, the edge count must not also be an id.
    """
    lines = [(index, re.split(r"[\s,;]+", line.strip())) for index, line in enumerate(sample.lines)]
    lines = [(index, row) for index, row in lines if any(row) and not COMMENT_PATTERN.match(sample.lines[index])]
    if len(lines) < 4 or not 2 <= len(lines[0][1]) <= 3:
        return Decision(0)
    (first_line_index, counts), endpoints = lines[0], [cell for _, row in lines[1:] for cell in row[:2]]
    if not all(re.fullmatch(r"[0-9]{1,12}", cell) for cell in (*counts, *endpoints)):
        return Decision(0)
    node_count, edge_count, ids = max(map(int, counts[:-1])), int(counts[-1]), set(map(int, endpoints))
    is_plausible = (
        len(ids) <= node_count >= max(ids)
        and (edge_count >= 10 or edge_count not in ids)
        and edge_count >= len(lines) - 1
    )
    if is_plausible and edge_count == _count_lines(content) - (len(sample.lines[: first_line_index + 1])):
        return Decision(first_line_index + 1, "the first line counts the nodes and the edges")
    return Decision(0)


def _count_lines(content: bytes | mmap) -> int:
    """Count the lines of `content`, excluding trailing blank lines."""
    end = len(content) - len(content[-100:]) + len(content[-100:].rstrip())
    text = np.frombuffer(content, np.uint8, end)
    return 1 + sum(int(np.count_nonzero(text[start : start + 2**24] == 10)) for start in range(0, end, 2**24))


def infer_decimal_mark(cells: Cells, delimiter: str) -> str | None:
    """Return "comma", "point" or None from a file's first `cells`. A semicolon `delimiter` suggests "comma"."""
    has_comma_hint = delimiter == ";" and cells.match_pattern(r"[-+]?\d+,\d+").any()
    return "comma" if has_comma_hint else detect_decimal_mark(cells)

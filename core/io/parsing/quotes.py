"""Escape stray double quotes in delimited text, which would otherwise merge all rows up to the next quote."""

import re
from dataclasses import dataclass
from mmap import mmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.schema import AmbiguousInputError, Answer
from core.io.schema.dialect import COMMENT_PATTERN, TextSample

PROSE_DELIMITERS = ",; "  # these also occur inside text, so their count on a line can match by chance
_LINE_END_PATTERN = re.compile(rb"[\r\n]|\Z")
_QUOTED_CELL_PATTERN = re.compile(rb'"(?:[^"]++|"")*+("|\Z)')


@dataclass
class QuoteScanner:
    """Finds the quotes that start a cell of `content`, but do not close at the end of that cell on the same line."""

    name: str
    content: bytes | mmap
    sample: TextSample
    delimiter: str

    def __post_init__(self) -> None:
        separators = r" \t" if self.delimiter == " " else rf"\x{ord(self.delimiter):02x}"
        self._boundary = rf"[{separators}\r\n]"
        padding = "" if self.delimiter == " " else " *"
        valid_cell = rf'{padding}"(?:[^"\r\n]|"")*" *|{padding}(?:[^ "{separators}\r\n][^{separators}\r\n]*)?'
        self._valid_content_pattern = rf"^(?:(?:{valid_cell}){self._boundary})*(?:{valid_cell})$"
        self._cell_end_pattern = re.compile(rf" *(?:{self._boundary}|\Z)".encode())
        self._opening_pattern = re.compile(  # group 1 is a stray quote with the rest of its cell
            rf'(?<![^{separators}\r\n]){padding}(?:"(?:[^"\r\n]++|"")*+"(?= *(?:{self._boundary}|\Z))'
            rf'|("[^{separators}\r\n]*))'.encode()
        )

    def escape_stray_quotes(self, multiline_cells: bool | None) -> tuple[bytes | mmap, int]:
        """Return the content with its stray quotes escaped, and their count.

        With `multiline_cells` unset, a quote is stray if every line that it would merge is a complete row.
        """
        if multiline_cells or self.content.find(b'"', 0) < 0 or self._has_only_valid_cells():
            return self.content, 0
        width, _ = TextSample(list(map(self._escape_line, self.sample.lines))).compute_modal_width(self.delimiter)
        pieces, position, question = [], 0, None
        for match in self._opening_pattern.finditer(self.content):
            if not match[1]:
                continue
            start = match.start(1)
            cell = _QUOTED_CELL_PATTERN.match(self.content, start)
            assert cell
            if multiline_cells is None and not COMMENT_PATTERN.match(self._get_lines(start, start)[0]):
                is_well_formed = bool(cell[1] and self._cell_end_pattern.match(self.content, cell.end()))
                lines = self._get_lines(start, cell.end() if cell[1] else start)
                is_stray = self._has_complete_rows(lines, width, is_well_formed)
                if is_well_formed and not is_stray:  # a true multi-line cell: the writer quotes correctly
                    return self.content, 0
                if not is_stray or (not cell[1] and self.delimiter in PROSE_DELIMITERS):
                    continue  # the parser reports an unclosed quote, which may be due to truncation
                if is_well_formed and self.delimiter in PROSE_DELIMITERS:
                    question = question or self._make_question(start, len(lines))
            pieces += [self.content[position:start], _quote_cell(match[1])]
            position = match.end()
        if question:
            raise question
        return (b"".join([*pieces, self.content[position:]]), len(pieces) // 2) if pieces else (self.content, 0)

    def _has_only_valid_cells(self) -> bool:
        """Check the usual case with Arrow's regular expressions, which are much faster than Python's."""
        buffers = [None, pa.py_buffer(np.array([0, len(self.content)])), pa.py_buffer(self.content)]
        array = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
        return bool(pc.match_substring_regex(array, self._valid_content_pattern)[0].as_py())

    def _escape_line(self, line: str) -> str:
        pattern = self._opening_pattern
        return pattern.sub(lambda match: _quote_cell(match[1]) if match[1] else match[0], line.encode()).decode()

    def _get_lines(self, start: int, end: int) -> list[str]:
        """Return the non-blank lines that overlap the byte range from `start` to `end`."""
        line_start = self.content.rfind(b"\n", 0, start) + 1
        line_start = max(line_start, self.content.rfind(b"\r", line_start, start) + 1)
        line_end = _LINE_END_PATTERN.search(self.content, end)
        assert line_end
        lines = self.content[line_start : line_end.start()].splitlines()
        return [line.decode(errors="replace") for line in lines if line.strip()]

    def _has_complete_rows(self, lines: list[str], width: int, is_well_formed: bool) -> bool:
        """Return whether each of `lines` has `width` cells and, if they could also be one row, a similar first cell."""
        escaped_lines = (self._escape_line(line) for line in lines if not COMMENT_PATTERN.match(line))
        rows = list(self.sample.make_reader(escaped_lines, self.delimiter))
        if is_well_formed and (width == 1 or (self.delimiter in PROSE_DELIMITERS and _has_text_continuation(rows))):
            return False
        return all(len(row) == width for row in rows)

    def _make_question(self, start: int, line_count: int) -> AmbiguousInputError:
        line_number = len(self.content[: start + 1].splitlines())
        return AmbiguousInputError(
            f"A quote on line {line_number} of {self.name} encloses {line_count} lines that each look like a row.",
            [
                Answer("they are rows, and the quote is text", {"multiline_cells": False}),
                Answer("they are one cell", {"multiline_cells": True}),
            ],
        )


def _has_text_continuation(rows: list[list[str]]) -> bool:
    """Return whether `rows` start with a number and then with a word, as an id and a line of its text do."""
    return rows[0][0].isdecimal() and not any(row[0].isdecimal() for row in rows[1:])


def _quote_cell(cell: bytes) -> bytes:
    return b'"' + cell.replace(b'"', b'""') + b'"'

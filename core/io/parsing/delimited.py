"""Parse delimited text. The dialect and header are inferred from the first lines; Arrow reads the remainder."""

import ast
import csv
import io
import re
from dataclasses import replace
from itertools import islice
from mmap import mmap
from typing import Any

from core.data.schema import Decision
from core.data.text_format import format_count
from core.errors import InputError
from core.io.file_access import make_encoding_error, wrap_parser_errors
from core.io.parsing.cleanup import build_table, get_dialect_setting_name, resolve_header
from core.io.parsing.csv_body import MAX_LINE_BYTES, check_line_lengths, make_row_width_error, read_cells
from core.io.parsing.quotes import QuoteScanner
from core.io.schema import dialect
from core.io.schema import header as headers
from core.io.schema.dialect import COMMENT_PATTERN, MAX_SAMPLE_ROW_COUNT, SUBSTITUTE_DELIMITER, TextRows, TextSample
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import NUMBER_PATTERN, PADDING, Cells
from core.io.tables.table import RawTable
from core.settings.source import DELIMITERS

MEMORY_FACTOR = 3
MAX_SAMPLE_BYTES, MIN_SAMPLE_ROW_COUNT = 1 << 16, 6
MAX_SINGLE_ROW_WIDTH = 2000
_EDGE_WITH_DICT_PATTERN = re.compile(rb"(?m)^(\S+ \S+) (\{.{0,10000}\})\r?$")
# A line, or several if a quoted cell spans them, under any usual delimiter.
_ROW_PATTERN = re.compile(rb'(?:[^"\r\n]++|(?<![^,;|: \t\r\n])"(?:[^"]++|"")*+"|")*+(?:\r\n?|\n|\Z)')
_NUMPY_SCALAR_PATTERN = re.compile(r"np\.\w+\(([^()]*)\)")


class DelimitedText:
    """A text file with its comments, skipped lines and delimiter resolved. It is not necessarily a table."""

    def __init__(self, name: str, content: bytes | mmap, schema_builder: SchemaBuilder, table_kind: str) -> None:
        self.name, self.schema_builder, self.table_kind, self.skipped_line_count = name, schema_builder, table_kind, 0
        if encoding := schema_builder.get_value("encoding"):
            with wrap_parser_errors(name, "text"):
                content = content[:].decode(encoding).encode()
        self._set_content(content[3:] if content[:3] == b"\xef\xbb\xbf" else content)
        self.edge_attributes: list[dict[Any, Any]] = []  # NetworkX's write_edgelist ends each line with a dict
        if _EDGE_WITH_DICT_PATTERN.match(self.content[:10_000].partition(b"\n")[0]):
            self._set_content(_EDGE_WITH_DICT_PATTERN.sub(self._extract_edge_attributes, self.content))
        if table_kind == "edges":
            self._skip_non_data_lines()
        delimiter_name = schema_builder.resolve_setting(
            get_dialect_setting_name("delimiter", table_kind), self._infer_delimiter
        )
        self.delimiter = DELIMITERS.get(delimiter_name, delimiter_name)
        if len(self.delimiter) > 1:
            self._set_content(dialect.replace_delimiter(self.content[:], self.delimiter))
            self.delimiter = SUBSTITUTE_DELIMITER
        if not self.sample.escape_char:
            self._escape_stray_quotes()

    def _escape_stray_quotes(self) -> None:
        self.schema_builder.record_setting("multiline_cells")
        scanner = QuoteScanner(self.name, self.content, self.sample, self.delimiter)
        content, quote_count = scanner.escape_stray_quotes(self.schema_builder.get_value("multiline_cells"))
        if quote_count:
            self._set_content(content)
            self.schema_builder.notes.append(
                f"In {self.name}, read {format_count(quote_count, 'quote')} at the start of a cell as text."
            )

    def _infer_delimiter(self) -> Decision:
        """Use the delimiter set for the main file if it occurs in this one; otherwise infer it."""
        main_delimiter = self.schema_builder.source.delimiter
        if main_delimiter and DELIMITERS.get(main_delimiter, main_delimiter) in "".join(self.sample.lines):
            return Decision(main_delimiter, "as in the main file")
        return dialect.infer_delimiter(self.sample, self.schema_builder.expected_column_names)

    def _set_content(self, content: bytes | mmap) -> None:
        self.content, self.sample = content, TextSample(_read_first_lines(self.name, content))

    def _extract_edge_attributes(self, line_match: re.Match[bytes]) -> bytes:
        """Return the line as source, target and weight, and append its other attributes to `edge_attributes`."""
        with wrap_parser_errors(self.name, "an edge list with attributes"):
            dict_literal = _NUMPY_SCALAR_PATTERN.sub(r"\1", line_match[2].decode())
            self.edge_attributes.append({} if dict_literal == "{}" else dict(ast.literal_eval(dict_literal)))
        return line_match[1] + f" {self.edge_attributes[-1].pop('weight', 1)}".encode()

    def _skip_non_data_lines(self) -> None:
        schema_builder = self.schema_builder
        if skip_count := schema_builder.resolve_setting(
            "skip_lines", lambda: dialect.infer_skip_lines(self.sample, self.content)
        ):
            lines = self.content[:].splitlines(keepends=True) if skip_count >= len(self.sample.lines) else None
            skipped_lines = lines[:skip_count] if lines else [line.encode() for line in self.sample.lines[:skip_count]]
            self._set_content(self.content[sum(map(len, skipped_lines)) :])
            self.skipped_line_count = skip_count
            reason = schema_builder.decisions["skip_lines"].reason
            schema_builder.notes.append(f"Skipped {format_count(skip_count, 'line')} of {self.name}: {reason}.")
        if schema_builder.resolve_setting("comments", lambda: dialect.infer_comments(self.sample, self.content)):
            pattern = rb"(?m)^[#%](?=\S)"
            content, comment_count = re.subn(pattern, b"# ", self.content)
            self._set_content(content)
            if comment_count:
                schema_builder.notes.append(
                    f"Took {format_count(comment_count, 'line')} of {self.name} starting with # or % for comments."
                )

    def read_all_rows(self) -> TextRows:
        """Parse every non-empty row in Python, for files whose lines differ in length or are few and very long."""
        with wrap_parser_errors(self.name, "delimited text"):
            lines = (
                line for line in io.StringIO(self.content[:].decode(), newline="") if not COMMENT_PATTERN.match(line)
            )
            rows = ([cell.strip(PADDING) for cell in row] for row in self.sample.make_reader(lines, self.delimiter))
            return [row for row in rows if any(row)]

    def read_table(self) -> RawTable:
        """Parse the content as a table whose rows all have the same width."""
        sample, delimiter, name = self.sample, self.delimiter, self.name
        check_line_lengths(name, self.content, self.skipped_line_count)
        (rows, start_lines), (width, row_fraction) = sample.parse_rows(delimiter), sample.compute_modal_width(delimiter)
        if not row_fraction:
            raise InputError(f"{name} has no rows of data.")
        if width > MAX_SINGLE_ROW_WIDTH and sum(len(row) == width for row in rows) == 1:
            raise InputError(f"{name} has one line of {width:,} cells and no other like it, so it is not a table.")
        header = self._find_header(rows, start_lines, width)
        content, first_line = self.content, start_lines[header.data_start]
        body = memoryview(content)[sum(len(line.encode()) for line in sample.lines[:first_line]) :]
        with wrap_parser_errors(name, "delimited text"):
            escape_char = sample.escape_char
            if self._is_padded():
                content, delimiter, escape_char = self._convert_to_csv(body), ",", None
                body = memoryview(content)
            has_quotes = content.find(b'"', 0) >= 0
            columns, row_numbers = read_cells(
                name, body, width, self.skipped_line_count + first_line + 1, delimiter, escape_char, has_quotes
            )
        first_cells = Cells.from_strings([cell for row in rows[header.data_start :] for cell in row[:200]])
        table = build_table(name, columns, row_numbers, header, dialect.infer_decimal_mark(first_cells, self.delimiter))
        if len(self.edge_attributes) == len(table):
            return replace(table, columns=table.columns | RawTable.from_records(name, self.edge_attributes).columns)
        return table

    def _find_header(self, rows: TextRows, start_lines: list[int], width: int) -> headers.Header:
        header = headers.adjust_text_header(
            self.sample, self.delimiter, headers.find_header(rows, width, self.schema_builder.expected_column_names)
        )
        header = headers.apply_header_setting(header, rows, False) if self.edge_attributes else header
        preceding_row = rows[header.data_start - 1] if header.data_start and not header.names else []
        is_data = len(preceding_row) > 1 and (self.delimiter != " " or NUMBER_PATTERN.fullmatch(preceding_row[0]))
        if is_data:  # and not a title
            row_number = self.skipped_line_count + start_lines[header.data_start - 1] + 1
            raise make_row_width_error(self.name, row_number, len(preceding_row), width)
        return resolve_header(header, rows, self.schema_builder, self.table_kind)

    def _is_padded(self) -> bool:
        """Return whether there are spaces that Arrow would treat as delimiters, or that would hide an opening quote."""
        sample, content, delimiter = self.sample, self.content, self.delimiter
        if delimiter != " ":
            is_spaced = all(f"{delimiter} " in line for line in sample.lines[:2])
            if is_spaced and content.find(f'{delimiter} "'.encode(), 0) >= 0:
                return True
            return any('"' in line for line in sample.lines) and (
                sample.parse_rows(delimiter)[0] != sample.parse_rows(delimiter, skip_initial_space=False)[0]
            )
        start = sum(len(line.encode()) for line in sample.lines[:-1] if COMMENT_PATTERN.match(line))
        padding_sequences = b"  ", b"\t", b" \n", b" \r", b"\n ", b"\n# ", b"\n% "
        return b" " in (content[:1], content[-1:]) or any(
            content.find(sequence, start) >= 0 for sequence in padding_sequences
        )

    def _convert_to_csv(self, body: memoryview) -> bytes:
        buffer = io.StringIO()
        lines = ("\n" if COMMENT_PATTERN.match(line) else line for line in io.StringIO(str(body, "utf-8"), newline=""))
        csv.writer(buffer).writerows(self.sample.make_reader(lines, self.delimiter))
        return buffer.getvalue().encode()


def _read_first_lines(name: str, content: bytes | mmap) -> list[str]:
    """Return the lines of the first rows. A quoted cell is never truncated, unless it is several times the limit."""
    end, max_end = 0, MIN_SAMPLE_ROW_COUNT * MAX_LINE_BYTES
    for index, row_match in enumerate(islice(_ROW_PATTERN.finditer(content, 0, max_end), MAX_SAMPLE_ROW_COUNT)):
        if row_match.end() >= (MAX_SAMPLE_BYTES if index >= MIN_SAMPLE_ROW_COUNT else max_end):
            break
        end = row_match.end()
    with wrap_parser_errors(name, "text"):
        lines = [line.decode() for line in content[:end].splitlines(keepends=True)]
    prefix = content[:10_000]
    if len(re.findall(rb"[\0-\x08\x0e-\x1a]", prefix)) > 1 + len(prefix) / 20:
        raise make_encoding_error(name)
    if signature_match := re.match(
        rb"""\s*(?:(<!doctype|<html|<\?xml)|(\{\s*')|\{\s*"|\[\s*[\[{])""", prefix, re.IGNORECASE
    ):
        format_name = (
            "HTML or XML" if signature_match[1] else "a printed Python dictionary" if signature_match[2] else "JSON"
        )
        raise InputError(f"{name} holds {format_name}, not a table. Is it the right file?")
    return lines

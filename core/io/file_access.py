"""Read file contents, with memory checks beforehand and parser exceptions converted to InputError."""

import codecs
import gzip
import json
import mmap
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.data import limits
from core.errors import GraphlearnError, InputError

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
_TRUNCATION_PATTERN = re.compile(
    "no element found|unclosed|Unterminated|ends early|[Tt]runcated|not fully covered|Incomplete"
)


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring ".gz": ".csv" for edges.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def wrap_parser_errors(name: str | Path, format_name: str) -> Iterator[None]:
    """Convert exceptions raised while parsing `name` as `format_name` to InputError. Parsers raise many types."""
    try:
        yield
    except (GraphlearnError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise make_encoding_error(name, error.encoding) from error
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        hint = " It seems to be truncated." if _is_truncation_error(error) else ""
        raise InputError(f"Cannot read {name} as {format_name}: {cause}.{hint}") from error


def _is_truncation_error(error: Exception) -> bool:
    if isinstance(error, json.JSONDecodeError) and error.pos >= len(error.doc.rstrip()):
        return True
    return isinstance(error, EOFError) or bool(_TRUNCATION_PATTERN.search(str(error)))


def make_encoding_error(name: str | Path, encoding: str = "utf-8") -> InputError:
    """Build the error for a file `name` that cannot be decoded as `encoding`."""
    return InputError(
        f"{name} is not {encoding.upper()} text: it is binary, or in another encoding. Name its encoding, as in "
        '--encoding cp1252 or --encoding utf-16, or save it as UTF-8 ("CSV UTF-8" in a spreadsheet).',
        "encoding",
    )


def read_first_bytes(path: Path) -> bytes:
    """Return up to 4096 decompressed bytes, without a byte order mark. Empty for a pipe, which is read only once."""
    if not path.is_file():
        return b""
    with wrap_parser_errors(path, "a gzip file"), path.open("rb") as file:
        prefix = file.read(4096)
        prefix = zlib.decompressobj(31).decompress(prefix, 4096) if prefix.startswith(GZIP_MAGIC) else prefix
    return prefix.removeprefix(codecs.BOM_UTF8)


def read_text(path: Path, encoding: str | None, memory_factor: int) -> str:
    """Like `read_bytes`, decoded as `encoding` (default UTF-8) and without a byte order mark."""
    with wrap_parser_errors(path, "text"):
        return read_bytes(path, memory_factor).decode(encoding or "utf-8").removeprefix("\ufeff")


def read_bytes(path: Path, memory_factor: int) -> bytes:
    """Return the content of `path`, decompressed if gzipped. `memory_factor` estimates parsed size / content size."""
    with wrap_parser_errors(path, "a gzip file"), path.open("rb") as file:
        size = path.stat().st_size
        limits.check_bytes(memory_factor * size, f"Reading {path}")
        if not file.peek(2).startswith(GZIP_MAGIC):
            content = file.read()
        else:
            chunks, gzip_file = [], gzip.GzipFile(fileobj=file)
            while chunk := gzip_file.read(1 << 25):
                chunks.append(chunk)
                # gzip does not record sizes above 4 GB, so extrapolate from the compression ratio so far.
                limits.check_bytes(memory_factor * gzip_file.tell() * size / file.tell(), f"Unpacking {path}")
            content = b"".join(chunks)
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    return content


def map_bytes(path: Path, memory_factor: int) -> bytes | mmap.mmap:
    """Like `read_bytes`, but memory-map a large uncompressed file: copying it would take longer than parsing it."""
    with wrap_parser_errors(path, "text"):
        if (size := path.stat().st_size) > 1 << 24:
            limits.check_bytes(memory_factor * size, f"Reading {path}")
            with path.open("rb") as file:
                if file.read(2) != GZIP_MAGIC:
                    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return read_bytes(path, memory_factor)


@contextmanager
def open_zip_archive(path: Path, format_name: str, memory_factor: int) -> Iterator[zipfile.ZipFile]:
    """Open a zip file (including xlsx and npz), after checking that its content fits in memory."""
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    if read_first_bytes(path).startswith(ZIP_MAGIC) and not zipfile.is_zipfile(path):
        raise InputError(f"{path} starts like {format_name}, but has no zip directory. It seems to be truncated.")
    with wrap_parser_errors(path, format_name), zipfile.ZipFile(path) as zip_file:
        limits.check_bytes(memory_factor * sum(member.file_size for member in zip_file.infolist()), f"Unpacking {path}")
        yield zip_file

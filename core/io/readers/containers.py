"""Reduce a container to the one file that it stands for: a zip archive, or a directory of Parquet parts."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pyarrow as pa

from core.data import limits
from core.data.text_format import format_list
from core.errors import InputError
from core.io.file_access import get_format_suffix, open_zip_archive, wrap_parser_errors
from core.io.readers import accounting
from core.io.schema_builder import SchemaBuilder

GRAPH_SUFFIXES = (".gml", ".graphml", ".gexf", ".net", ".paj", ".mtx", ".mat", ".npz", ".cyjs", ".sif")
_DOCUMENTATION_PATTERN = re.compile(r"(?i)(readme|licen[cs]e|citation).*|.*\.(md|html?|pdf|png|jpe?g)")
_METADATA_PATTERN = re.compile(r"(^|/)(\.|__MACOSX/|_SUCCESS$|_(common_)?metadata$)")


def _is_zip_archive(path: Path) -> bool:
    return get_format_suffix(path) == ".zip" and path.is_file()


def list_members(path: Path) -> list[str]:
    """Return the names of the files in the directory or zip archive `path`, without hidden ones; else []."""
    if _is_zip_archive(path):
        with open_zip_archive(path, "a zip file", memory_factor=1) as zip_file:
            names = [member.filename for member in zip_file.infolist() if not member.is_dir()]
    else:
        names = sorted(file.name for file in path.glob("*") if file.is_file())
    return [name for name in names if not _METADATA_PATTERN.search(name.removeprefix("./"))]


def list_parquet_parts(path: Path) -> list[Path]:
    """Return the Parquet files of one table in the directory `path`, also in partitions such as year=2024/.

    Returns [] if their columns differ, as those of separate tables do.
    """
    parts = sorted(part for pattern in ("[!._]*.parquet", "*=*/**/[!._]*.parquet") for part in path.glob(pattern))
    if parts := [part for part in parts if part.is_file()]:
        from pyarrow import parquet

        with wrap_parser_errors(path, "Parquet"):
            if len({frozenset(parquet.read_schema(part).names) for part in parts}) > 1:
                return []
    return parts


@contextmanager
def unpack_container(path: Path, schema_builder: SchemaBuilder) -> Iterator[Path]:
    """Yield a temporary file with the data of the container `path`, or `path` itself if it is not a container."""
    parts = list_parquet_parts(path)
    if not (parts or _is_zip_archive(path)):
        yield path
        return
    members = list_members(path)
    used_names = [part.name for part in parts] or [_select_member(path, members)]
    unused_names = sorted(set(members).difference(used_names))
    accounting.report_unused(schema_builder, path.name, accounting.assign_reason(unused_names, "not the data file"))
    with TemporaryDirectory() as directory:
        if parts:
            data_path = Path(directory, f"{path.name.removesuffix('.parquet')}.parquet")
            _merge_parquet_parts(path, parts, data_path)
        else:
            data_path = Path(directory, PurePosixPath(used_names[0].replace("\\", "/")).name)
            with (
                open_zip_archive(path, "a zip file", memory_factor=1) as zip_file,
                zip_file.open(used_names[0]) as member,
                data_path.open("wb") as file,
            ):
                shutil.copyfileobj(member, file)
        yield data_path


def _select_member(path: Path, members: list[str]) -> str:
    """Return the only one of `members` that is in a graph format, or else the only one that is not documentation."""
    data_names = [name for name in members if not _DOCUMENTATION_PATTERN.fullmatch(PurePosixPath(name).name)]
    candidates = [name for name in data_names if get_format_suffix(Path(name)) in GRAPH_SUFFIXES] or data_names
    if len(candidates) != 1:
        raise InputError(
            f"{path} should hold one data file, but holds {format_list(members, 10) or 'nothing'}. "
            "Unpack it and name a file."
        )
    return candidates[0]


def _merge_parquet_parts(directory: Path, parts: list[Path], output_path: Path) -> None:
    """Write `parts` as one Parquet file, with a column for each partition key in their paths."""
    from pyarrow import dataset, parquet

    limits.check_bytes(sum(part.stat().st_size for part in parts), f"Reading {directory}")
    with wrap_parser_errors(directory, "Parquet"):
        table = dataset.dataset(list(map(str, parts)), partitioning="hive", partition_base_dir=str(directory))
        schema = pa.unify_schemas([table.schema, *map(parquet.read_schema, parts)], promote_options="permissive")
        with parquet.ParquetWriter(output_path, schema, compression="none") as writer:
            for batch in table.replace_schema(schema).to_batches():
                writer.write_batch(batch)

"""Entry point for loading: converts a dataset name, a path or a Python object to a Dataset."""

import difflib
import gc
import os
import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from core.data import limits
from core.data.dataset import Dataset
from core.data.metadata import ProgressCallback
from core.data.schema import Schema
from core.data.text_format import format_list
from core.datasets import netzschleuder
from core.datasets.catalog import BUILT_IN_DATASETS, NETZSCHLEUDER_PREFIX, check_applicable, get_applicable_settings
from core.errors import InputError, make_unknown_name_error
from core.io.answers import apply_answers
from core.io.building.assembly import assemble_dataset
from core.io.features import read_features
from core.io.file_access import wrap_parser_errors
from core.io.objects import dispatch as objects
from core.io.parsing.table_files import read_table
from core.io.raw import ExtraInputs
from core.io.readers.containers import list_parquet_parts, unpack_container
from core.io.readers.registry import find_reader, read_path
from core.io.schema_builder import SchemaBuilder
from core.settings.source import Source

OBJECT_SETTINGS = "dataset", "nodes", "features", "label"  # settings whose values may be Python objects
MIN_BYTES_PER_POINT = 100  # lower bound for any generator; graph generators also check their edge count


def load(
    data: Any, *, progress: ProgressCallback | None = None, like: Schema | None = None, **settings: Any
) -> Dataset:
    """Load a built-in name, a path, or a pathpyG, PyG, NetworkX, pandas, numpy or scipy object.

    `settings` are those of `Source`; `nodes`, `features` and `label` may also be DataFrames, arrays or mappings,
    and `label` a list of column names.
    `like` is the `reading` (schema) of another dataset, whose column roles and formats are applied to this one.
    """
    arguments = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in (settings | {"dataset": data}).items()
        if value is not None
    }
    if _are_column_names(arguments.get("label")):
        arguments["label"] = ",".join(arguments["label"])
    if isinstance(data, Dataset):
        del arguments["dataset"]
        if not Source.from_values(arguments).get_non_default_values():
            return data
        if arguments.keys() == {"answers"} or (
            data.provenance.source is None and arguments.keys() == {"answers", "encoding"}
        ):
            return apply_answers(data, _resolve_input_path(arguments["answers"], "answers"), arguments.get("encoding"))
        if data.provenance.source is None:
            raise InputError(
                f"{', '.join(arguments)} cannot be changed once the data is loaded. Pass it to the first load."
            )
        previous_settings = data.provenance.source.get_non_default_values()
        return load(
            previous_settings.pop("dataset", data.provenance.source.dataset),
            progress=progress,
            like=like,
            **previous_settings | arguments,
        )
    if isinstance(data, os.PathLike):
        # A Path is never a built-in name.
        arguments["dataset"] = str(Path(arguments["dataset"]).expanduser().absolute())
    in_memory_inputs = {
        name: arguments.pop(name) for name in OBJECT_SETTINGS if not isinstance(arguments.get(name, ""), str)
    }
    if data is None:
        in_memory_inputs["dataset"] = None
    source = Source.from_values(
        arguments | {name: f"<{type(value).__name__}>" for name, value in in_memory_inputs.items()}
    )
    return _load_dataset(source, in_memory_inputs, progress, like.adapt_to_new_files() if like else None)


def _are_column_names(label: Any) -> bool:
    """Return whether `label` is a list of distinct strings. A list with a class per row repeats its classes."""
    is_text_list = isinstance(label, list | tuple) and all(isinstance(item, str) for item in label)
    return is_text_list and 0 < len(set(label)) == len(label)


def load_source(
    source: Source, progress: ProgressCallback | None = None, previous_schema: Schema | None = None
) -> Dataset:
    """Load `source`. Given the `previous_schema` of the same files, nothing is inferred again."""
    return _load_dataset(source, {}, progress, previous_schema)


def _load_dataset(
    source: Source, in_memory_inputs: dict[str, Any], progress: ProgressCallback | None, previous_schema: Schema | None
) -> Dataset:
    """Load `source`, whose placeholders stand for the objects in `in_memory_inputs`."""
    if source.answers:
        answers_path = _resolve_input_path(source.answers, "answers")
        data = _load_dataset(source.model_copy(update={"answers": None}), in_memory_inputs, progress, previous_schema)
        return apply_answers(data, answers_path, source.encoding)
    was_gc_enabled = gc.isenabled()
    gc.disable()  # Python parsers allocate millions of objects, and garbage collection would take up to half the time.
    try:
        if source.dataset in BUILT_IN_DATASETS:
            return _load_built_in(source, progress)
        return _load_user_data(source, in_memory_inputs, progress, previous_schema or Schema())
    except MemoryError as error:
        raise InputError(f"There is not enough memory to load {source.dataset}. Use a part of it.") from error
    finally:
        if was_gc_enabled:
            gc.enable()
        pa.default_memory_pool().release_unused()  # frees the text buffers of a large file before training


def _load_built_in(source: Source, progress: ProgressCallback | None) -> Dataset:
    check_applicable(source)
    entry = BUILT_IN_DATASETS[source.dataset]
    loader = pkgutil.resolve_name(entry.loader)
    if entry.kind == "citation":
        return loader(entry.name, progress).replace_provenance(source=source)
    overrides = source.model_dump(include=get_applicable_settings(entry.name), exclude_none=True)
    settings = entry.defaults | overrides
    size = settings.get("size", 0)
    limits.check_bytes(MIN_BYTES_PER_POINT * size, f"Generating {size:,} rows")
    return loader(**settings).replace_provenance(source=source)


def _load_user_data(
    source: Source, in_memory_inputs: dict[str, Any], progress: ProgressCallback | None, previous_schema: Schema
) -> Dataset:
    is_remote = source.dataset.startswith(NETZSCHLEUDER_PREFIX)
    paths = {
        name: _resolve_input_path(value, name)
        for name in ("dataset", "nodes", "features")
        if (value := getattr(source, name)) is not None
        and name not in in_memory_inputs
        and not (name == "dataset" and is_remote)
    }
    check_applicable(source)
    resolved_source = (
        None if in_memory_inputs else source.model_copy(update={name: str(path) for name, path in paths.items()})
    )
    if is_remote:
        paths["dataset"] = netzschleuder.fetch_network(source.dataset.removeprefix(NETZSCHLEUDER_PREFIX), progress)
    schema_builder = SchemaBuilder(
        source.model_copy(update={"label": None}) if "label" in in_memory_inputs else source, previous_schema, progress
    )
    schema_builder.record_setting("encoding")
    extra_inputs = _read_extra_inputs(in_memory_inputs, paths, schema_builder)
    if "dataset" in in_memory_inputs:
        raw = objects.read_object(in_memory_inputs["dataset"], extra_inputs, schema_builder)
    else:
        schema_builder.report_progress(f"Reading {paths['dataset'].name}")
        raw = read_path(paths["dataset"], extra_inputs, schema_builder)
    data = assemble_dataset(replace(raw, name=source.dataset) if is_remote else raw, extra_inputs, schema_builder)
    input_paths = [file for path in paths.values() for file in ([path] if path.is_file() else list_parquet_parts(path))]
    files = dict.fromkeys([*map(str, input_paths), *data.provenance.files])
    return data.replace_provenance(source=resolved_source, files=tuple(files))


def _read_extra_inputs(
    in_memory_inputs: dict[str, Any], paths: dict[str, Path], schema_builder: SchemaBuilder
) -> ExtraInputs:
    nodes = objects.convert_node_table(in_memory_inputs["nodes"]) if "nodes" in in_memory_inputs else None
    features, labels = None, None
    if "features" in in_memory_inputs:
        features = objects.convert_features(in_memory_inputs["features"], schema_builder)
    if "label" in in_memory_inputs:
        labels = objects.convert_labels(in_memory_inputs["label"], list(map(in_memory_inputs.get, OBJECT_SETTINGS[:3])))
    if "nodes" in paths:
        schema_builder.report_progress(f"Reading {paths['nodes'].name}")
        with unpack_container(paths["nodes"], schema_builder) as path:
            nodes = read_table(path, schema_builder, "nodes")
    if "features" in paths:
        schema_builder.report_progress(f"Reading {paths['features'].name}")
        with unpack_container(paths["features"], schema_builder) as path:
            features = read_features(path, schema_builder)
    return ExtraInputs(nodes, features, labels)


def _resolve_input_path(path_text: str, setting: str) -> Path:
    """Return `path_text` as an absolute path if it is readable input; else raise an error with the closest name."""
    with wrap_parser_errors(path_text, "a path"):
        path = Path(path_text).expanduser().absolute()
        if path_text and (find_reader(path) if setting == "dataset" else path.exists() and not path.is_dir()):
            return path
        if path_text and path.is_dir():
            if setting != "answers" and list_parquet_parts(path):
                return path
            directory_listing = format_list(sorted(file.name for file in path.iterdir()), 10) or "nothing"
            raise InputError(f"{path} is a directory. Name a file in it; it holds {directory_listing}.", setting)
        is_bare_name = setting == "dataset" and not path.suffix and os.sep not in path_text
        if is_bare_name:
            raise make_unknown_name_error("dataset", path_text, BUILT_IN_DATASETS, setting)
        sibling_names = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    close_matches = difflib.get_close_matches(path.name, sibling_names, n=1)
    raise InputError(
        f"There is no file {path}." + (f" Did you mean {close_matches[0]!r}?" if close_matches else ""), setting
    )

"""Store arrays and JSON values together in one safetensors file, so that no run file is a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from core import files

_ARRAY_REFERENCE_KEY = "$array"
_DOCUMENT_KEY = "json"  # stored as a uint8 tensor, because safetensors limits the size of its metadata


def _add_document(arrays: Mapping[str, Any], document: str, document_key: str) -> dict[str, np.ndarray]:
    tensors = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return tensors | {document_key: np.frombuffer(document.encode(), np.uint8)}


def pack_arrays(arrays: Mapping[str, Any], document: str, document_key: str) -> bytes:
    """Serialise `arrays` as safetensors, with the JSON `document` as an extra tensor named `document_key`."""
    return safetensors.numpy.save(_add_document(arrays, document, document_key))


def unpack_arrays(content: bytes, document_key: str) -> tuple[dict[str, Any], bytes]:
    """Return the arrays in the safetensors `content`, and the JSON document stored under `document_key`."""
    arrays = safetensors.numpy.load(content)
    return arrays, arrays.pop(document_key).tobytes()


def to_tensors(values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Flatten `values`, JSON with arrays at any depth, to named tensors, one of which is the JSON document."""
    arrays: dict[str, np.ndarray] = {}

    def register_array(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {_ARRAY_REFERENCE_KEY: name}

    document = json.dumps(values, default=register_array)
    return _add_document(arrays, document, _DOCUMENT_KEY)


def from_tensors(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Invert `to_tensors`."""
    return json.loads(
        tensors[_DOCUMENT_KEY].tobytes(),
        object_hook=lambda item: tensors[item[_ARRAY_REFERENCE_KEY]] if _ARRAY_REFERENCE_KEY in item else item,
    )


def write_arrays(path: Path, values: Mapping[str, Any], durable: bool = False) -> int:
    """Atomically write `values`, JSON with arrays at any depth, to `path`. Return the file size in bytes."""
    content = safetensors.numpy.save(to_tensors(values))
    with files.replace_atomically(path, durable) as temporary_path:
        return temporary_path.write_bytes(content)


def read_arrays(path: Path) -> dict[str, Any]:
    """Read the values that `write_arrays` wrote to `path`.

    Raises FileNotFoundError if the file is missing and ValueError if it is corrupt.
    """
    try:
        return from_tensors(safetensors.numpy.load(path.read_bytes()))
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path} is damaged") from error

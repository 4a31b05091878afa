"""The container of a model file: safetensors whose metadata holds a signature, a format version and a checksum."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from core import files
from core.errors import InputError
from core.overwrite import MODEL_SIGNATURE, has_model_signature
from core.storage import arrays

FORMAT_VERSION = 1
EXPORT_REMEDY = "Write one with: graphlearn-tui export RUN model -o FILE"


def _compute_checksum(tensors: Mapping[str, np.ndarray]) -> str:
    """Return the SHA-256 of the name, dtype, shape and bytes of each of `tensors`, in name order."""
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def write_model_archive(path: str | Path, values: Mapping[str, Any]) -> None:
    """Write `values`, JSON with arrays at any depth, to `path`."""
    tensors = arrays.to_tensors(values)
    metadata = {"format": MODEL_SIGNATURE, "version": str(FORMAT_VERSION), "sha256": _compute_checksum(tensors)}
    with files.write_user_file(path) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(tensors, metadata))


@contextmanager
def wrap_archive_errors(path: Path) -> Iterator[None]:
    """Convert the errors that reading or decoding the model file `path` raises in the block into InputError."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError, AttributeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The model file {path} is damaged ({reason}). Copy it again, or export it again.") from error


def read_model_archive(path: Path) -> dict[str, Any]:
    """Return the values in `path`. Raises InputError if it is missing, of another format, newer or damaged."""
    with wrap_archive_errors(path):
        if not path.exists():
            raise InputError(f"There is no file {path}.")
        if not has_model_signature(path):
            raise InputError(f"{path} is not a graphlearn-tui model file. {EXPORT_REMEDY}")
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            if (version := int(metadata["version"])) > FORMAT_VERSION:
                raise InputError(
                    f"The model file {path} has format {version}, from a newer graphlearn-tui; this release reads up "
                    f"to format {FORMAT_VERSION}. Upgrade to open it."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # LightGBM aborts the process on a malformed tree, so corruption must be detected before decoding.
        if _compute_checksum(tensors) != metadata["sha256"]:
            raise ValueError("its checksum does not match")
        return arrays.from_tensors(tensors)

"""Serialise and read the `Outcome` stored in a seed's directory."""

from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from core import stored_keys
from core.storage import arrays, migration
from core.storage.run import RESULT_FILENAME, RunDirectory
from core.storage.stored_data import read_stored_dataset
from core.training.events import SeedResult
from core.training.outcome import Outcome

_SEED_RESULT_ADAPTER = TypeAdapter(SeedResult)


def serialize_outcome(outcome: Outcome) -> dict[str, Any]:
    """Convert `outcome` to a dict for `write_arrays`. The history is omitted, because the log holds it."""
    return stored_keys.to_stored(outcome) | {"summary": asdict(outcome.summary), "history": []}


def deserialize_outcome(stored: dict[str, Any]) -> Outcome:
    """Build an Outcome from `stored`, the result of `serialize_outcome`."""
    summary = _SEED_RESULT_ADAPTER.validate_python(stored["summary"])
    return stored_keys.from_stored(Outcome, stored | {"summary": summary})


def read_outcome(run: RunDirectory, seed: int) -> Outcome | None:
    """Return the stored outcome of `seed` in `run`, or None if it has no result file."""
    if not (path := run.get_seed_directory(seed) / RESULT_FILENAME).exists():
        return None
    with run.wrap_read_errors():
        stored = arrays.read_arrays(path)
        return deserialize_outcome(migration.migrate_outcome(stored, lambda: read_stored_dataset(run).classes))

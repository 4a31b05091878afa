"""New runs are stored under every key that format 2 has, whatever the fields are called."""

import json
from pathlib import Path

import pytest

import core
from core.storage.arrays import read_arrays

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format-2"
RUN_DIRECTORIES = {
    json.loads(path.read_text())["name"]: path.parent for path in FIXTURE_DIRECTORY.glob("runs/*/run.json")
}
# Statistics of the labels for rules that the race replaced. Nothing reads them, and they are not documented.
UNUSED_KEYS = {"/run.json/data/outline/features_tell", "/run.json/data/outline/agreement"}


def collect_keys(value, prefix):
    if isinstance(value, dict):
        return {prefix}.union(*(collect_keys(item, f"{prefix}/{key}") for key, item in value.items()))
    return {prefix}.union(*(collect_keys(item, prefix) for item in value)) if isinstance(value, list) else {prefix}


def collect_run_keys(run_directory):
    seed_directory = run_directory / "seed-0"
    documents = {name: json.loads((run_directory / name).read_text()) for name in ("run.json", "state.json")}
    documents |= {name: read_arrays(seed_directory / f"{name}.safetensors") for name in ("result", "checkpoint")}
    documents |= {name: read_arrays(seed_directory / "frames" / f"{name}.safetensors") for name in ("scene", "4")}
    return collect_keys(documents, "")


@pytest.mark.parametrize("name", ["classifier", "regression", "trees", "links"])
def test_new_run_has_the_keys_of_the_stored_run(name, storage_root):
    record = json.loads(
        (RUN_DIRECTORIES[name] / "run.json").read_text().replace("/files/", f"{FIXTURE_DIRECTORY}/files/")
    )
    source = dict(record["source"])
    result = core.train(source.pop("dataset"), **source, **record["settings"], record=True)
    assert collect_run_keys(RUN_DIRECTORIES[name]) - UNUSED_KEYS <= collect_run_keys(storage_root / "runs" / result.run)

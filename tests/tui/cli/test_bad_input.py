import gzip
import io
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pandas as pd
import pytest

from core import errors
from core.storage.run import RunDirectory
from tests.support.runs import write_sample_table

ERRORS_BY_COMMAND = {
    "rnus": "Did you mean 'runs'",
    "karate": "The app needs a terminal",
    "run": "Name a dataset or a preset",
    "run karaet": "Did you mean 'karate'",
    "run absent.csv": "There is no file",
    "run --preset cora-gnc": "Did you mean 'cora-gcn'",
    "run karate --model gnc": "Unknown model 'gnc'",
    "run karate --activation rleu": "Did you mean 'relu'",
    "run karate --lr 0": "lr must be a number, above 0",
    "run karate --lr nan": "lr must be",
    "run karate --epochs 1.5": "epochs must be a whole number",
    "run karate --hidden 8,x": "hidden must be a list",
    "run karate --split 60/60": "add up to 100",
    "run karate --workers 0": "workers must be",
    "run karate --heads 2": "heads does not apply here: it is for gat",
    "run karate --model logistic --lr 0.1": "lr does not apply",
    "run karate --noise 0.1": "noise does not apply",
    "run moons --model gcn": "it needs a graph",
    "run karate --device cuda:63": "device cuda:63",
    "run karate --ray local": "address of a running cluster" if find_spec("ray") else "Ray is unavailable",
    "run karate --draws 3": "No such option",
    "run karate --predictions out.txt": ".csv, .tsv or .parquet",
    "run karate --predictions absent/out.csv": "does not exist",
    "run karate --config absent.toml": "Cannot read",
    "compare karate --model gcn": "No such option",
    "compare karate --order 3": "order applies to none",
    "compare karate --split 80/20 --folds 1 --patience 0": "validation rows",
    "sweep karate": "needs values to try",
    "sweep karate --vary lr": "NAME=VALUES",
    "sweep karate --vary lr=0.1,0.2 --lr 0.3": "both varied and given",
    "sweep karate --vary model=gcn,custom": "Name yours as FILE.py:NAME",
    "resume absent": "Unknown run 'absent'",
    "stop absent": "Unknown run",
    "export absent": "Unknown run",
    "attach": "There are no runs yet",
}


@pytest.mark.parametrize("command", ERRORS_BY_COMMAND)
def test_invalid_commands_are_rejected(assert_rejected, command):
    assert_rejected(command, ERRORS_BY_COMMAND[command])
    assert RunDirectory.list_all() == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"lr = ", "not valid TOML"),
        (b"\x80\x04\x00\xff", "not valid TOML"),
        (b"epohcs = 3", "Did you mean 'epochs'"),
        (b"[training]\nlr = 0.1", "Unknown setting 'training'"),
        (b"lr = 1979-05-27", "lr must be"),
        (b"hidden = {a = 1}", "hidden must be"),
        (b"model = ['gcn']", "model must be"),
        (b"draws = 3", "draws does not apply"),
        (b"lesson = 1", "[lesson]"),
    ],
)
def test_invalid_config_files_are_rejected(assert_rejected, tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    assert_rejected("run karate --config bad.toml", message)


def make_parquet_bytes():
    pd.DataFrame({"a": range(50)}).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


INVALID_FILES = {
    "empty.csv": b"",
    "header.csv": b"a,b,class\n",
    "binary.csv": bytes(range(256)) * 4,
    "half.csv.gz": gzip.compress(b"a,b\n" + b"1,2\n" * 500)[:25],
    "half.parquet": make_parquet_bytes()[:200],
    "half.gml": b"graph [ node [ id 0 ] node [ id",
    "half.npz": b"PK\x03\x04\x14\x00",
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_data_files_are_rejected(assert_rejected, tmp_path, name):
    (tmp_path / name).write_bytes(INVALID_FILES[name])
    assert_rejected(f"inspect {name} --json", name)
    assert_rejected(f"run {name}", name)


def test_predictions_never_overwrite_an_input(run_cli, assert_rejected, tmp_path):
    table = write_sample_table(tmp_path / "rows.csv")
    (tmp_path / "link.csv").symlink_to(table)
    (tmp_path / "settings.csv").write_text("dataset = 'rows.csv'\nepochs = 2\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command, name in {"run": "settings.csv", "compare": "link.csv", "sweep --vary lr=1": "./rows.csv"}.items():
        assert_rejected(f"{command} --config settings.csv --predictions {name}", "never overwritten")
    assert RunDirectory.list_all() == []
    run = run_cli("run --config settings.csv --predictions out.csv --json")["run"]
    assert_rejected(f"export {run} history -o settings.csv", "never overwritten")
    assert before == {path: path.read_bytes() for path in before} and len(pd.read_csv("out.csv")) == 60


@pytest.mark.parametrize(("version", "expected"), [((3, 14), "pip install"), ((3, 15), "no build for Python 3.15")])
def test_a_missing_ray_is_explained(monkeypatch, version, expected):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(errors, "sys", SimpleNamespace(version_info=version))
    with pytest.raises(errors.InputError, match=expected):
        errors.import_extra("ray", "ray")

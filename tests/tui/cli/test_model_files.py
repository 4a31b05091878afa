"""`export RUN model`, and the commands that take the file."""

import shutil

import pandas as pd

import core
from tests.support.deployment import make_parcels, write_graph_files


def test_a_file_predicts_and_explains_without_the_run_and_refuses_drift(
    run_cli, assert_rejected, tmp_path, storage_root
):
    new_parcels = make_parcels(1).drop(columns="tariff")
    make_parcels(0).to_csv("parcels.csv", index=False)
    new_parcels.to_csv("new.csv", index=False)
    new_parcels.assign(mass=1000 * new_parcels["mass"]).to_csv("grams.csv", index=False)
    run = core.train("parcels.csv", label="tariff", model="logistic", record=True).run
    expected = run_cli(f"predict {run} new.csv").stdout, run_cli(f"explain {run} 7 --json")
    run_cli(f"export {run} model -o tariffs")
    shutil.rmtree(storage_root)
    (tmp_path / "parcels.csv").unlink()

    assert (run_cli("predict tariffs new.csv").stdout, run_cli("explain tariffs 7 --json")) == expected
    assert_rejected("predict tariffs grams.csv -o out.csv", "relies on 'mass'")
    assert not (tmp_path / "out.csv").exists()
    assert "may be wrong" in run_cli("predict tariffs grams.csv -o out.csv --allow-drift").output
    assert len(pd.read_csv("out.csv")) == 400
    assert_rejected("predict new.csv new.csv", "is not a graphlearn-tui model file")
    assert_rejected("predict missing.safetensors new.csv", "There is no file")
    assert_rejected("recommend tariffs", "not links")


def test_a_file_recommends_without_the_run(run_cli, tmp_path, storage_root):
    run = core.train(write_graph_files(tmp_path / "training", 60)[0], task="links", epochs=5, record=True).run
    expected = run_cli(f"recommend {run} --for v3").stdout
    run_cli(f"export {run} model -o links.safetensors")
    shutil.rmtree(storage_root)
    shutil.rmtree(tmp_path / "training")
    assert run_cli("recommend links.safetensors --for v3").stdout == expected

"""The dialog that applies a model to other files."""

from tests.support.app_driver import get_screen_text, press_keys, run_app, run_to_completion, wait_until
from tests.support.deployment import make_parcels


async def test_drift_is_refused_until_the_field_allows_it(backend, tmp_path):
    make_parcels(0).to_csv(tmp_path / "parcels.csv", index=False)
    make_parcels(1).eval("mass = 1000 * mass").to_csv(tmp_path / "g.csv", index=False)
    run = run_to_completion(backend, {"dataset": str(tmp_path / "parcels.csv"), "label": "tariff"}, model="logistic")
    async with run_app(backend, attach=run) as (app, pilot):
        await wait_until(pilot, "finished")
        await press_keys(pilot, "P", *str(tmp_path / "g.csv"), "enter")
        assert "'mass'" in get_screen_text(app) and not (tmp_path / "predictions.csv").exists()
        await press_keys(pilot, "right", "enter")
        assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 401

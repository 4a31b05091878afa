"""The Runs screen."""

import shutil

from core.storage.run import RunDirectory, RunListEntry, list_runs
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    start_run,
    wait_until,
)
from tui.state.run_list import RunList
from tui.widgets.run_table import RunRow, build_run_table, find_differing_settings


def test_only_runs_on_one_split_are_ranked_together(backend):
    for settings in ({"lr": 1e-6, "seed": 1}, {"lr": 0.1}, {"lr": 0.1, "seed": 1}, {"lr": 1e-6}):
        run_to_completion(backend, "gaussians", **settings)
    run_rows = {entry.id: entry for entry in map(RunRow.from_entry, list_runs())}
    assert find_differing_settings(list(run_rows.values())) == ["lr", "seed"]
    rows = build_run_table(list(run_rows.values()), "score", ())[1]
    order = [row.key and (run_rows[row.key].settings["seed"], run_rows[row.key].settings["lr"]) for row in rows]
    assert order == [None, ("0", "0.1"), ("0", "1e-06"), None, ("1", "0.1"), ("1", "1e-06")]


def test_runs_that_have_not_changed_are_not_read_again(backend, monkeypatch):
    first, _ = run_to_completion(backend), run_to_completion(backend)
    run_list, read_ids, original_constructor = RunList(), [], RunListEntry.from_run
    run_list.read_runs()
    monkeypatch.setattr(RunListEntry, "from_run", lambda run: read_ids.append(run.id) or original_constructor(run))
    first.update_record(name="changed")
    assert [entry.record.name for entry in run_list.read_runs()] == ["", "changed"]
    assert read_ids == [first.id]


async def test_name_filter_overlay_and_delete(backend):
    damaged = run_to_completion(backend)
    _ = run_to_completion(backend, lr=0.5)
    newest = run_to_completion(backend, "moons")
    (damaged.path / "run.json").write_text("{")
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "r", "n", *"[/x]", "enter")
        await wait_until(pilot, "[/x]")
        assert newest.reload_record().record.name == "[/x]"
        await press_keys(pilot, "space", "space", "enter")
        assert "damaged" in get_screen_text(app)
        await press_keys(pilot, "v")
        assert get_screen_name(app) == "OverlayScreen"
        await press_keys(pilot, "r", "u", "d", "enter", "escape")
        assert len(RunDirectory.list_all()) == 3
        await press_keys(pilot, "d", "y")
        assert damaged.id not in [run.id for run in RunDirectory.list_all()]
        await press_keys(pilot, "slash", *"lr=0.5", "enter")
        assert "1 of 2" in get_screen_text(app)
        await press_keys(pilot, "e")
        assert app.screen.draft.run_settings[0].lr == 0.5


async def test_an_externally_started_run_appears_and_is_stopped_and_resumed(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "r")
        run = start_run(backend, paced=True, epochs=1_000_000)
        await wait_until(pilot, "running")
        await press_keys(pilot, "d")
        await wait_until(pilot, "Stop it first")
        await press_keys(pilot, "s")
        await wait_until(pilot, "stopped")
        await press_keys(pilot, "c")
        assert (get_screen_name(app), run.read_state().is_active) == ("TrainingScreen", True)


async def test_two_thousand_runs(backend):
    run = run_to_completion(backend)
    for index in range(1999):
        (copy_path := run.path.with_name(f"2000-{index:04}")).mkdir()
        for name in ("run.json", "state.json"):
            shutil.copy(run.path / name, copy_path)
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "r")
        await wait_until(pilot, "2,000")
        await press_keys(pilot, "end")
        assert "2000-0000" in get_screen_text(app)

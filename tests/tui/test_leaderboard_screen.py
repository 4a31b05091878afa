"""The leaderboard, and the export dialog."""

from core.model_selection.ranking import format_verdict, read_leaderboard
from core.storage.study import StudyDirectory
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    start_run,
    wait_until,
)


async def test_compare_is_for_the_task_under_the_cursor_and_takes_settings(backend):
    async with run_app(backend, source={"dataset": "block-model"}) as (_, pilot):
        await press_keys(pilot, "enter", "pagedown", "C", *"10", "up", "1", "enter")
        await wait_until(pilot, "resource allocation")
        [study] = StudyDirectory.list_all()
        settings = study.runs[0].settings
        assert (study.record.kind, settings.task, settings.seeds) == ("compare", "links", 10)


async def test_a_sweep_is_stopped_resumed_ranked_and_exported(backend, tmp_path):
    study = start_run(
        backend, kind="sweep", vary={"lr": ["1e-6", "0.05"]}, batch={"workers": 1}, seeds=2, epochs=30, paced=True
    )
    async with run_app(backend, attach=study) as (app, pilot):
        await wait_until(pilot, "of 4 trials")
        await press_keys(pilot, "s")
        await wait_until(pilot, lambda: app.screen.leaderboard.state.status == "stopped")
        await press_keys(pilot, "c")
        await wait_until(pilot, "4 of 4 trials")
        await wait_until(pilot, lambda: app.screen.leaderboard.state.status == "finished")
        best = read_leaderboard(study)[0]
        line = next(line for line in get_screen_text(app).splitlines() if "▸" in line)
        assert best.name in line
        assert f"{100 * best.metrics['validation']['accuracy']:.1f} ±" in line
        assert format_verdict(read_leaderboard(study))[:40] in get_screen_text(app)
        await press_keys(pilot, "x", "down", "enter")
        assert best.name in (tmp_path / "karate-sweep-markdown.md").read_text()
        assert "| " in get_screen_text(app)
        await press_keys(pilot, "escape", "p", "enter")
        assert len((tmp_path / "karate-sweep-predictions.csv").read_text().splitlines()) == 35
        await press_keys(pilot, "escape", "enter")
        assert get_screen_name(app) == "TrainingScreen"
        await press_keys(pilot, "r", "b")
        assert app.screen.study_directory.id == study.id


async def test_export_asks_before_replacing_and_shows_the_text(backend, tmp_path):
    (target := tmp_path / "karate-gcn-config.toml").write_text("mine")
    async with run_app(backend, attach=run_to_completion(backend)) as (app, pilot):
        await press_keys(pilot, "x", "enter")
        assert "Replace?" in get_screen_text(app)
        await press_keys(pilot, "enter", "n")
        assert target.read_text() == "mine"
        await press_keys(pilot, "enter", "y")
        assert 'model = "gcn"' in target.read_text()
        assert 'model = "gcn"' in get_screen_text(app)
        await press_keys(pilot, "end", "ctrl+u", *"no/x", "enter")
        assert "Cannot write" in get_screen_text(app)


async def test_the_best_model_is_applied_to_other_data(backend, tmp_path):
    study = run_to_completion(backend, "moons", kind="sweep", vary={"lr": ["0.01", "0.05"]}, batch={"workers": 1})
    async with run_app(backend, attach=study) as (app, pilot):
        await press_keys(pilot, "P", *"nowhere.csv", "enter")
        assert "nowhere.csv" in get_screen_text(app) and not (tmp_path / "predictions.csv").exists()
        await press_keys(pilot, "ctrl+u", *"circles", "enter")
        assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 201
        await press_keys(pilot, "enter")
        assert "Replace?" in get_screen_text(app)

"""Navigation through the app, and the features available on every screen."""

import json

from core.storage.run import RunDirectory
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    start_run,
    wait_until,
)


async def test_enter_three_times_trains_a_paced_run_and_escape_leaves_it_running(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "enter", "enter", "enter", "space")
        [run] = RunDirectory.list_all()
        assert get_screen_name(app) == "TrainingScreen"
        assert (run.record.data.name, run.settings.model, run.read_control().paced) == ("circles", "mlp", True)
        await press_keys(pilot, "escape", "escape", "escape", "escape")
        await wait_until(pilot, "mlp on circles is paused: a attaches")
        await press_keys(pilot, "a")
        assert get_screen_name(app) == "TrainingScreen"
    assert run.read_state().is_active


async def test_an_interrupted_run_is_offered_and_resumed_by_one_key(backend):
    run = run_to_completion(backend)
    (run.path / "state.json").write_text(json.dumps({"status": "running", "worker": "gone", "seeds": []}))
    async with run_app(backend) as (app, pilot):
        await wait_until(pilot, "gcn on karate is interrupted")
        await press_keys(pilot, "c")
        assert get_screen_name(app) == "TrainingScreen"
        await wait_until(pilot, lambda: run.read_state().status == "finished")


async def test_help_and_palette_list_only_applicable_commands(backend):
    async with run_app(backend, source={"dataset": "karate"}) as (app, pilot):
        commands = [command.title for command in app.get_system_commands(app.screen)]
        assert "List the lessons" in commands
        assert not [title for title in commands if "generator" in title or "offered" in title]
        await press_keys(pilot, "up", "question_mark")
        assert "e  Change the generator's settings" in get_screen_text(app)
        await press_keys(pilot, "escape", "ctrl+p", *"lessons")
        await wait_until(
            pilot, lambda: "List the lessons" in get_screen_text(app) and "Quit" not in get_screen_text(app)
        )
        await press_keys(pilot, "enter")
        await wait_until(pilot, lambda: get_screen_name(app) == "LessonsScreen")


async def test_the_theme_is_remembered(backend):
    async with run_app(backend) as (app, pilot):
        assert app.current_theme.dark
        await press_keys(pilot, "t")
    async with run_app(backend) as (app, _):
        assert not app.current_theme.dark


async def test_an_unwritable_storage_root_shows_an_error(storage_root):
    storage_root.write_text("A file at this path blocks writes even for root.")
    async with run_app(None) as (app, pilot):
        await press_keys(pilot, "t", "enter", "enter", "enter")
        assert get_screen_name(app) == "DatasetScreen"
        await wait_until(pilot, "Cannot write")
        await press_keys(pilot, "r")
        await wait_until(pilot, "No runs yet")


async def test_editing_a_live_run_stops_it_and_a_finished_one_is_extended(backend):
    old_run = start_run(backend, paced=True, epochs=9)
    old_run.update_control(paused=True)
    async with run_app(backend, attach=old_run) as (app, pilot):
        await press_keys(pilot, "e")
        app.screen.form.focus_field("epochs")
        await press_keys(pilot, "1", "enter")
        new_run = RunDirectory.list_all()[0]
        assert new_run.record.settings == old_run.record.settings | {"epochs": 1}
        assert [type(screen).__name__ for screen in app.screen_stack] == ["DatasetScreen", "TrainingScreen"]
        await wait_until(
            pilot, lambda: (old_run.read_state().status, new_run.read_state().status) == ("stopped", "finished")
        )
        app.resume_training(new_run)
        await wait_until(pilot, lambda: new_run.reload_record().settings.epochs == 2 and app.input_queue.is_idle)
        app.restart_run(new_run, seed=1)
        await wait_until(pilot, lambda: len(RunDirectory.list_all()) == 3 and app.input_queue.is_idle)
        assert (RunDirectory.list_all()[0].settings.seed, RunDirectory.list_all()[0].settings.epochs) == (1, 2)


async def test_a_lesson_starts_with_one_key_and_a_broken_one_is_named(backend, session_workers):
    (session_workers[1] / "presets").mkdir()
    (session_workers[1] / "presets" / "broken.toml").write_text("[lesson")
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "l")
        name = app.screen.table.cursor_key
        assert all(text in get_screen_text(app) for text in ("Watch", "Try next", "Files that cannot be read"))
        await press_keys(pilot, "enter")
        assert get_screen_name(app) == "TrainingScreen"
        assert RunDirectory.list_all()[0].record.preset == name


async def test_a_run_diverged_by_a_manual_lr_change_is_rerun_with_its_original_schedule(backend):
    diverged_run = start_run(backend, "circles", paced=True, optimizer="sgd", lr_changes="2:0.05", epochs=50)
    diverged_run.request_lr_change(1e9)
    async with run_app(backend, attach=diverged_run) as (app, pilot):
        await wait_until(pilot, "diverged")
        await press_keys(pilot, "e")
        assert app.screen.form.current_name == "lr"
        await press_keys(pilot, "enter", "f")
        await wait_until(pilot, "finished")
        assert (
            RunDirectory.list_all()[0].settings.lr_schedule
            == {2: 0.05}
            != diverged_run.reload_record().settings.lr_schedule
        )

"""The Model screen and the Hyperparameters form."""

from dataclasses import replace

import pytest

from core import custom_code
from core.config.request import Request
from core.data.metadata import DatasetSummary
from core.models import registry
from core.storage.study import StudyDirectory
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    wait_until,
)
from tui.state.settings_draft import SettingsDraft

GRAPH_SUMMARY = DatasetSummary(nodes=100, edges=300, features=5, classes=3, labelled=100)


def make_draft(**field_text):
    return SettingsDraft.from_form(
        Request({"dataset": "x"}, {"model": "gcn", "task": "classify", "dropout": 0.3}), field_text, GRAPH_SUMMARY
    )


def test_fields_appear_only_when_applicable():
    assert "dimensions" not in make_draft().field_texts
    assert "dimensions" in make_draft(input="eigenmap").field_texts
    assert "dropout" not in make_draft(model="logistic").field_texts
    assert not make_draft(dimensions="4", input="features").errors
    assert (make_draft().field_texts["dropout"], make_draft(dropout=" ").field_texts["dropout"]) == ("0.3", "0.5")


def test_every_invalid_field_is_reported_and_valid_fields_are_unchanged():
    invalid_draft = make_draft(lr="-1", epochs="many", model="gc", seeds="1,2")
    assert invalid_draft.errors.keys() == {"lr", "epochs", "model", "seeds"}
    assert invalid_draft.field_texts["dropout"] == "0.3"


@pytest.mark.parametrize(
    ("field_text", "run_count"),
    [
        ({"hidden": "16,16", "split": "60,20,20", "lr": "0.1,"}, 1),
        ({"hidden": "16;8,8", "lr": "0.1,0.2,0.3"}, 6),
        ({"model": "gcn,sgc"}, 2),
        ({"lr": "0.001..0.1", "draws": "4"}, 4),
    ],
)
def test_lists_and_ranges_make_a_sweep(field_text, run_count):
    sweep_draft = make_draft(**field_text)
    assert (sweep_draft.errors, len(sweep_draft.run_settings), bool(sweep_draft.vary)) == ({}, run_count, run_count > 1)


async def test_models_come_from_the_registry_with_reasons_and_presets(backend, monkeypatch):
    new_entry = replace(registry.find_model("mlp", "classify"), name="newcomer", summary="Fresh from a paper.")
    monkeypatch.setattr(registry, "MODELS", (new_entry, *registry.MODELS))
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "enter")
        await wait_until(pilot, "▸mlp (suggested)")
        assert "Fresh from a paper." in get_screen_text(app)
        assert "gcn and 8 more" in get_screen_text(app)
        await press_keys(pilot, *["down"] * 4, "enter")
        assert get_screen_name(app) == "ModelScreen"
        await wait_until(pilot, "Cannot train gcn: it needs a graph")
        await press_keys(pilot, "end", "enter")
        assert app.screen.draft.request.preset == "circles-perceptron"


async def test_the_form_shows_inline_errors_and_starts_a_sweep(backend):
    async with run_app(backend, source={"dataset": "karate"}) as (app, pilot):
        await press_keys(pilot, "enter", "enter", "down")
        assert "dimensions" not in get_screen_text(app)
        await press_keys(pilot, "left", "left", "left", "left", "down", "9", "9", "enter")
        assert "dimensions must be below" in get_screen_text(app)
        await press_keys(pilot, "ctrl+u", *"2,3")
        assert "a sweep of 2 runs" in get_screen_text(app)
        app.screen.form.focus_field("workers")
        await press_keys(pilot, "1", "enter")
        assert get_screen_name(app) == "LeaderboardScreen"
        assert [run.settings.dimensions for run in StudyDirectory.list_all()[0].runs] == [2, 3]


async def test_a_worker_error_appears_beside_its_field_and_q_still_quits(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "enter", "enter", "ctrl+o", "up", *"cuda:77", "ctrl+o", "enter")
        assert get_screen_name(app) == "HyperparametersScreen"
        assert app.screen.form.fields["device"].error
        await press_keys(pilot, "up")
        app.simulate_key("q")
        await wait_until(pilot, lambda: app.return_code == 0)


async def test_the_form_opens_on_the_main_settings_and_training_lists_only_changes(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "enter", "enter")
        assert app.screen.form.visible_names == ["model", "hidden", "epochs", "lr", "dropout", "split", "seeds"]
        await press_keys(pilot, "ctrl+o")
        assert len(app.screen.form.visible_names) > 30
        app.screen.form.focus_field("activation")
        await press_keys(pilot, *"tanh", "ctrl+o")
        assert len(app.screen.form.visible_names) == 8
        await press_keys(pilot, "enter")
        await wait_until(pilot, "tanh")
        assert "optimizer" not in get_screen_text(app) and "scaling" not in get_screen_text(app)


CUSTOM_MODEL_SOURCE = """
import pathlib, torch
pathlib.Path(__file__).with_name("imported").touch()
make = lambda inputs, outputs: torch.nn.Linear(inputs, outputs)
"""


async def test_a_custom_model_can_be_selected_in_the_app(backend, tmp_path):
    (tmp_path / "idea.py").write_text(CUSTOM_MODEL_SOURCE)
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "enter", *["down"] * 3, "enter", *"id", "tab", *":make", "enter")
        assert "parameters" in app.screen.form.visible_names
        await press_keys(pilot, "enter")
        await wait_until(pilot, "idea.py:make 2-1")


async def test_the_code_of_a_stored_run_is_run_only_once_confirmed(backend, tmp_path):
    (tmp_path / "theirs.py").write_text(CUSTOM_MODEL_SOURCE)
    run = run_to_completion(backend, "moons", model="perceptron")
    run.update_record(settings=run.record.settings | {"model": custom_code.resolve_reference("theirs.py:make")})
    async with run_app(backend, attach=run) as (app, pilot):
        await press_keys(pilot, "R")
        assert "Do you trust it?" in " ".join(get_screen_text(app).replace("│", " ").split())
        await press_keys(pilot, "enter", "n")
        assert not (tmp_path / "imported").exists()
        await press_keys(pilot, "R")
        await press_keys(pilot, "y")
        await wait_until(pilot, lambda: get_screen_name(app) == "TrainingScreen" and app.screen.run.id != run.id)
        assert (tmp_path / "imported").exists()

"""The workflow from input files to a predictions file."""

import csv

import pytest
from textual.events import Paste

from core.datasets.planetoid import BLOB_IDS
from core.storage.run import RunDirectory
from tests.support.app_driver import get_screen_name, get_screen_text, press_keys, run_app, wait_until
from tui.state import preferences
from tui.state.sources import needs_download
from tui.widgets.inputs import list_path_completions


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "edges.csv").write_text(
        "source,target\n" + "".join(f"p{index},p{(index + 1) % 30}\n" for index in range(30))
    )
    rows = (
        f"p{index},{('[/red]', 'blue')[index // 15]},{'xyz'[index % 3]},{index * 7 % 11 + 0.5}\n" for index in range(30)
    )
    (tmp_path / "people.csv").write_text("who,[b]shirt,desk,age\n" + "".join(rows))
    return tmp_path


def get_column_roles(app, part="nodes"):
    return {column.name: column.role for column in app.screen.data.report.columns if column.part == part}


def test_completions_keep_the_typed_prefix(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    (input_directory / "pets").mkdir()
    (input_directory / "pe\x1bsky").touch()
    assert list_path_completions("./pe") == ["./people.csv", "./pets/"]
    assert (
        list_path_completions("nowhere/x")
        == list_path_completions("~nobody-at-all/")
        == list_path_completions("\0/")
        == []
    )


async def test_files_are_opened_corrected_trained_on_and_found_again(backend, input_directory):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "o")
        app.post_message(Paste(f"{input_directory}/ed"))
        await press_keys(pilot, "tab", "tab")
        app.post_message(Paste(f"{input_directory}/peeple.csv"))
        await press_keys(pilot, "enter")
        assert "There is no file" in get_screen_text(app)
        await press_keys(pilot, *["backspace"] * 8, "o", "tab")
        await press_keys(pilot, "enter", "enter", "enter")
        assert get_screen_name(app) == "ChoiceDialog", "keys typed ahead must not choose the label"
        await press_keys(pilot, "down", "enter")
        assert get_column_roles(app) == {"who": "id", "[b]shirt": "category", "desk": "label", "age": "numeric"}
        await press_keys(pilot, "down", "l", "down", "down", "x")
        assert get_column_roles(app) == {"who": "id", "[b]shirt": "label", "desk": "category", "age": "left out"}
        await press_keys(pilot, "enter", "enter", "enter", "f")
        [run] = RunDirectory.list_all()
        assert (run.record.source["label"], run.record.source["ignore"]) == ("[b]shirt", ["age"])
        await wait_until(pilot, "finished")
        await press_keys(pilot, "p", *"edges.csv", "enter")
        assert "never overwritten" in " ".join(get_screen_text(app).replace("│", "").split())
        await press_keys(pilot, "ctrl+u", *"out.csv", "enter")
    with (input_directory / "out.csv").open() as file:
        assert {row["id"]: row["label"] for row in csv.DictReader(file)}["p3"] == "[/red]"
    async with run_app(backend) as (app, pilot):
        assert app.screen.table.cursor_key == "circles"
        await press_keys(pilot, "up")
        await wait_until(pilot, "30 nodes")
        assert app.screen.source["label"] == "[b]shirt"


async def test_a_dataset_from_the_command_line_asks_for_its_label(backend, input_directory):
    source = {"dataset": str(input_directory / "edges.csv"), "nodes": str(input_directory / "people.csv")}
    async with run_app(backend, source=source) as (app, pilot):
        await press_keys(pilot, "enter")
        assert "Which column is to be predicted" in get_screen_text(app)
        await press_keys(pilot, "end", "enter")
        assert app.screen.table.cursor_key == "label nodes" and "Predict missing links" in get_screen_text(app)


async def test_a_question_is_asked_and_any_role_or_setting_can_be_changed(backend, input_directory):
    rows = (f"{index % 5 + 1},{index % 7 + 1},{index % 4 + 1}\n" for index in range(30))
    (input_directory / "likes.csv").write_text("shop_id,dish_id,stars\n" + "".join(rows))
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "o")
        app.post_message(Paste(f"{input_directory}/likes.csv"))
        await press_keys(pilot, "enter")
        assert "the same node as" in get_screen_text(app) and "directed" not in get_screen_text(app)
        await press_keys(pilot, "down", "enter")
        assert (
            app.screen.data.report.sides == {"shop_id": 5, "dish_id": 7} and "two_mode" in app.screen.form.visible_names
        )
        await press_keys(pilot, "end", "r", *["down"] * 3, "enter")
        assert get_column_roles(app, "edges") == {"shop_id": "source", "dish_id": "target", "stars": "weight"}
        await press_keys(pilot, "home", "r", "end", "enter")
        assert get_column_roles(app, "edges") == {"dish_id": "source", "shop_id": "target", "stars": "weight"}
        await press_keys(pilot, "ctrl+o")
        app.screen.form.focus_field("two_mode")
        await press_keys(pilot, "left", "enter")
        assert (app.screen.source["two_mode"], app.screen.data.report.outline.nodes) == (False, 7)


async def test_an_invalid_setting_is_scrolled_into_view(backend, input_directory):
    (input_directory / "old.csv").write_bytes("from,to\nZoë,René\n".encode("cp1252"))
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "o")
        app.post_message(Paste(f"{input_directory}/old.csv"))
        await press_keys(pilot, "enter")
        await press_keys(pilot, *"cp1252", "enter")
        assert "Zoë" in get_screen_text(app)


def test_a_citation_graph_needs_no_download_once_all_its_files_are_cached(storage_root, monkeypatch):
    monkeypatch.delenv("GRAPHLEARN_DATA", raising=False)
    (download_directory := storage_root / "downloads" / "planetoid").mkdir(parents=True)
    (download_directory / "ind.cora.x").touch()
    for name in (name for name in BLOB_IDS if ".cora." in name):
        assert needs_download("cora")
        (download_directory / name).touch()
    (download_directory / "ind.cora.x").unlink()
    assert not needs_download("cora") and needs_download("citeseer")


def test_a_corrupt_preferences_file_is_reset(storage_root):
    storage_root.mkdir()
    (storage_root / preferences.FILE_NAME).write_text('{"recent": [7')
    preferences.add_recent_source({"dataset": "/a.csv"})
    assert [source.dataset for source in preferences.load_preferences().recent] == ["/a.csv"]


async def test_a_redraw_just_after_a_key_keeps_what_was_typed(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "o", "a")
        app.focused.insert_text_at_cursor("b")
        app.screen.form.on_resize()  # before the form has received the Changed message
        await press_keys(pilot, "c")
        assert app.screen.source["dataset"] == "abc"


@pytest.mark.parametrize(("step_count", "expected_key"), [(1, "links"), (2, "label nodes")])
async def test_a_task_chosen_on_the_first_screen_skips_the_label_prompt_and_selects_its_row(
    backend, input_directory, step_count, expected_key
):
    async with run_app(backend) as (app, pilot):
        assert "Predict classes, numbers and links" in get_screen_text(app)
        await press_keys(pilot, "home", *["down"] * step_count, "enter")
        app.post_message(Paste(f"{input_directory}/edges.csv"))
        await press_keys(pilot, "tab")
        app.post_message(Paste(f"{input_directory}/people.csv"))
        await press_keys(pilot, "enter", "enter")
        assert get_screen_name(app) == "ModelScreen" and expected_key in app.screen.table.cursor_key


async def test_a_file_that_is_opened_for_links_is_read_as_edges(backend, tmp_path):
    rows = (f"{index % 7},{100 + index % 11},{index / 8}\n" for index in range(40))
    (tmp_path / "few.csv").write_text("wer,was,oft\n" + "".join(rows))
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "home", "down", "enter")
        app.post_message(Paste(f"{tmp_path}/few.csv"))
        await press_keys(pilot, "enter")
        await wait_until(pilot, "Of the edges")
        assert get_column_roles(app, "edges") == {"wer": "source", "was": "target", "oft": "numeric"}

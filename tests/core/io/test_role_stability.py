"""A column's role depends on its kind of values, and not on the row count or a few invalid cells."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import core
from core.data.schema import Schema
from core.datasets.loader import load_source
from core.io.schema.roles import infer_role
from core.io.tables.cells import Cells
from core.io.tables.dates import parse_dates

GENRES = ["Action", "Comedy", "Drama", "Horror", "Musical", "Node.js"]


def make_frame(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(id=[f"m{index}" for index in frame.index], team=np.resize(["amber", "teal"], len(frame)))


def get_role(name, values):
    return infer_role(name, Cells.from_values(pd.Series(values, dtype="str")))[0]


def make_lists(rng, row_count, separator):
    return [separator.join(sorted(rng.choice(GENRES, rng.integers(1, 4), replace=False))) for _ in range(row_count)]


def make_dates(row_count):
    return pd.date_range("2021-03-01", periods=row_count, freq="3D")


COLUMNS = {
    "flag": ("numeric", lambda rng, count: rng.integers(0, 2, count)),
    "stars": ("numeric", lambda rng, count: rng.integers(1, 6, count)),
    "height": ("numeric", lambda rng, count: rng.normal(170, 10, count).round(2)),
    "pay": ("numeric", lambda rng, count: [f"{value},25 €" for value in rng.integers(1, 900, count)]),
    "joined": ("date", lambda rng, count: make_dates(count).strftime("%Y-%m-%d")),
    "seen": ("date", lambda rng, count: make_dates(count).strftime("%d/%m/%Y")),
    "embedding": ("vector", lambda rng, count: [str(row.tolist()) for row in rng.normal(size=(count, 3)).round(2)]),
    "department_name": ("category", lambda rng, count: rng.choice(["Sales", "Legal", "Research"], count)),
    "city": ("category", lambda rng, count: rng.choice(["Lima, Peru", "Cusco, Peru", "Lima, Ohio"], count)),
    "genres": ("list", lambda rng, count: make_lists(rng, count, "|")),
    "skills": ("list", lambda rng, count: make_lists(rng, count, "; ")),
    "topics": ("list", lambda rng, count: make_lists(rng, count, ",")),
    "first_name": ("left out", lambda rng, count: rng.choice(["Ann", "Bob", "Eve"], count)),
    "company_name": ("left out", lambda rng, count: [f"Firm {index}" for index in range(count)]),
    "line": ("left out", lambda rng, count: range(count)),
    "film": ("left out", lambda rng, count: [f"{number:07d}" for number in rng.choice(10**6, count, replace=False)]),
    "phone": ("left out", lambda rng, count: rng.integers(10**9, 10**10, count)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_role_is_independent_of_row_count_and_invalid_cells(name):
    expected_role, make_values = COLUMNS[name]
    for row_count in (20, 300, 3000):
        values = [str(value) for value in make_values(np.random.default_rng(0), row_count)]
        assert get_role(name, values) == expected_role, row_count
        for invalid_cells in (["oops", "see note"], ["3.5.x", "a;b"], ["99/99/9999", "1,5"]):
            assert get_role(name, invalid_cells + values[2:]) == expected_role, (row_count, invalid_cells)


@pytest.mark.parametrize("name", ["flag", "pay", "joined", "seen", "embedding"])
def test_invalid_cells_become_missing_values_and_are_counted(write_file, name):
    frame = make_frame(**{name: [str(value) for value in COLUMNS[name][1](np.random.default_rng(0), 40)]})
    expected = core.load(write_file("clean.csv", frame), label="team").table.copy()
    frame.loc[[0, 7, 39], name] = "oops", "99/99/9999", "12/31/2020x"
    expected.loc[[0, 7, 39]] = None
    data = core.load(write_file("dirty.csv", frame), label="team")
    pd.testing.assert_frame_equal(data.table, expected)
    assert any("3 cells" in note and name in note for note in data.notes)


def test_a_frequent_word_among_few_numbers_is_a_category():
    assert get_role("rooms", np.resize(["1", "2", "3", "1", "2", "studio"], 300)) == "category"


def test_repeated_lists_on_edges_are_a_category(get_column_roles):
    edges = pd.DataFrame({"source": range(60), "target": range(1, 61), "via": ["bus", "bus|rail", "rail"] * 20})
    assert get_column_roles(core.load(edges))["via"] == "category"


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y"])
@pytest.mark.parametrize(
    ("name", "first_offset", "last_offset"), [("born", -97, -85), ("hired", -77, -38), ("expires", -3, 15)]
)
def test_two_digit_years_get_their_century(date_format, name, first_offset, last_offset):
    days = [date(date.today().year + offset, 3, 21) for offset in range(first_offset, last_offset + 1)]
    data = core.load(make_frame(**{name: [day.strftime(date_format) for day in days]}), label="team")
    assert data.table[name].dt.date.tolist() == days


def test_the_century_follows_the_setting_and_the_stored_schema(write_file):
    path = write_file("members.csv", make_frame(hired=[f"03/21/{year}" for year in range(50, 90)]))
    data = core.load(path, label="team")
    new_path = write_file("new.csv", make_frame(hired=["03/21/51", "03/21/52"]))
    assert core.load(new_path, like=data.reading).table["hired"].dt.year.tolist() == [1951, 1952]
    assert core.load(path, label="team", latest_year=2099).table["hired"].dt.year.min() == 2050
    decisions = {name: value for name, value in data.reading.decisions.items() if not name.startswith("latest_year")}
    stored = load_source(data.provenance.source, previous_schema=Schema(decisions, data.reading.columns))
    assert stored.table["hired"].dt.year.tolist() == [*range(2050, 2070), *range(1970, 1990)]


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]",
        "%Y-%m-%dT%H:%M:%S.000000000+01:00",
        "%a %b %d %H:%M:%S +0100 %Y",
        "%a, %d %b %Y %H:%M:%S +0100",
    ],
)
def test_exported_timestamps_are_edge_times(write_file, date_format):
    times = pd.date_range("2023-01-09 08:00", periods=30, freq="7h", tz="Europe/Paris")
    edges = pd.DataFrame({"source": range(30), "target": range(1, 31), "created_at": times.strftime(date_format)})
    assert core.load(write_file("messages.csv", edges)).edges.times.tolist() == [time.timestamp() for time in times]


def test_ctime_timestamps_are_parsed():
    cells = Cells.from_values(pd.Series(["Mon Jan  9 08:00:00 2023", "Mon Jan 09 08:00:00 UTC 2023"]))
    assert parse_dates(cells, None)[0].tolist() == [pd.Timestamp("2023-01-09 08:00", tz="UTC").timestamp()] * 2

"""The Dataset screen and the Netzschleuder catalogue."""

import asyncio

from tests.support.app_driver import get_screen_name, get_screen_text, press_keys, run_app, wait_until


async def test_the_filter_finds_a_dataset_and_updates_the_report(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "slash", *"kar")
        await wait_until(pilot, "34 nodes")
        assert "moons" not in get_screen_text(app)
        await press_keys(pilot, *"zz", "enter")
        assert "Nothing matches" in get_screen_text(app)


async def test_generator_settings_are_checked_and_reach_the_data(backend):
    async with run_app(backend, source={"dataset": "Moons", "noise": "0.3"}) as (app, pilot):
        await press_keys(pilot, "e", "5", "enter")
        assert "size must be" in get_screen_text(app)
        await press_keys(pilot, "0", "enter")
        await wait_until(pilot, "50 rows")
        await press_keys(pilot, "enter")
        assert app.screen.data.source == {"dataset": "moons", "size": 50, "noise": 0.3}


async def test_downloads_need_confirmation_and_a_failure_discards_buffered_keys(backend):
    async with run_app(backend, source={"dataset": "pubmed"}) as (app, pilot):
        await wait_until(pilot, "Enter downloads it")
        await press_keys(pilot, "enter", "up", "up", "up", "enter")
        assert get_screen_name(app) == "DatasetScreen"
        assert "Cannot download" in get_screen_text(app)


async def test_a_pending_call_shows_progress_and_escape_cancels_it():
    class SlowBackend:
        def __init__(self):
            self.cancelled, self.interrupt_call = asyncio.Event(), lambda: self.cancelled.set()
            self.loop = asyncio.get_running_loop()

        def warm_up(self):
            pass

        def send_call(self, name, progress, /, **arguments):
            progress("Downloading it", 0.25)
            asyncio.run_coroutine_threadsafe(self.cancelled.wait(), self.loop).result(60)

    slow_backend = SlowBackend()
    async with run_app(slow_backend, source={"dataset": "netzschleuder:rings/b"}) as (app, pilot):
        for key in ("enter", "l"):
            app.simulate_key(key)
        await wait_until(pilot, "25%")
        await press_keys(pilot, "escape")
        assert slow_backend.cancelled.is_set()
        assert get_screen_name(app) == "DatasetScreen"
        await wait_until(pilot, lambda: "25%" not in get_screen_text(app))


async def test_the_catalogue_is_searchable_and_a_network_is_added_to_recent_datasets(backend):
    async with run_app(backend) as (app, pilot):
        await press_keys(pilot, "n", *"ring")
        assert "2 of 3" in get_screen_text(app)
        await press_keys(pilot, "enter")
        assert "Two [/rings]" in get_screen_text(app)
        await press_keys(pilot, "enter", "down", "enter")
        assert (get_screen_name(app), app.screen.data_summary.edges) == ("ModelScreen", 12)
        while get_screen_name(app) != "DatasetScreen":
            await press_keys(pilot, "escape")
        await wait_until(pilot, "▸rings/b")

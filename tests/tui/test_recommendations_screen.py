import pandas as pd

import core
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    wait_until,
)


async def test_select_a_node_follow_a_recommendation_and_save(backend, tmp_path):
    names = ["ann", "[/bob]", "cy", "dee", "eve", "fay", "gus", "hal", "ida", "jo", "kim", "lee", "max", "ned", "oz"]
    edges = [(source, target) for index, source in enumerate(names) for target in names[index + 1 : index + 3]]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(tmp_path / "ties.csv", index=False)
    run = run_to_completion(backend, str(tmp_path / "ties.csv"), task="links")
    expected = core.open_run(run.id).recommend(nodes="ann", reasons=True)
    async with run_app(backend, attach=run) as (app, pilot):
        await wait_until(pilot, "resource allocation")
        await press_keys(pilot, "o", *"ann", "enter")
        text = get_screen_text(app)
        assert "partners of ann" in text and expected["reason"][0] in text
        assert [row.key.node.id for row in app.screen.recommendation_table.rows] == expected["target"].tolist()
        assert all(f"{score:.4f}" in text for score in expected["score"])  # all ten rows fit on the screen

        await press_keys(pilot, "enter")
        assert f"partners of {expected['target'][0]}" in get_screen_text(app)
        await press_keys(pilot, "slash", *"[/b")
        await wait_until(pilot, "partners of [/bob]")
        await press_keys(pilot, *"zz")
        await wait_until(pilot, "Nothing matches")
        await press_keys(pilot, "enter", "tab", "p", *str(tmp_path / "all.csv"), "enter")
        assert pd.read_csv(tmp_path / "all.csv")["source"].nunique() == len(names)
        await press_keys(pilot, "escape", "escape")
        assert get_screen_name(app) == "TrainingScreen"


async def test_the_best_link_model_recommends_and_a_classifier_does_not(backend):
    study = run_to_completion(
        backend, kind="sweep", vary={"model": ["walks", "ease"]}, batch={"workers": 1}, task="links"
    )
    async with run_app(backend, attach=study) as (app, pilot):
        await wait_until(pilot, "recommend")
        await press_keys(pilot, "o")
        await wait_until(pilot, "shared neighbour")
        app.open_directory(run_to_completion(backend))
        await wait_until(pilot, "finished")
        await press_keys(pilot, "o")
        assert get_screen_name(app) == "TrainingScreen"

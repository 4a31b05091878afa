import io

import pandas as pd
import pytest

import core


def test_explain_a_node_and_the_model_globally(run_cli, assert_rejected):
    run = core.train("payments", size=600, model="trees", epochs=30, weights="last", record=True).run
    report, table = run_cli(f"explain {run} 7 --json --top 3"), core.open_run(run).explain(7)
    expected_reasons = list(zip(table["name"], table["effect"], strict=True))[:3]
    assert [(reason["name"], reason["effect"]) for reason in report["reasons"]] == expected_reasons
    assert report["probability"] == pytest.approx(core.open_run(run).predictions[report["about"]][7])
    assert table["name"][0] in run_cli(f"explain {run} 7 --about mule").stdout
    assert {reason["name"] for reason in run_cli(f"explain {run} --json")["reasons"]} >= {"age", "amount", "the graph"}
    assert_rejected(f"explain {run} nobody", "Unknown node 'nobody'")
    assert_rejected(f"explain {run} 7 --about mole", "Did you mean 'mule'")


def test_explain_a_study_uses_its_best_model(run_cli):
    ranking = core.sweep("karate", {"model": ["gcn", "sage"]}, epochs=10, workers=1, record=True)
    assert run_cli(f"explain {ranking.batch} 2 --json")["reasons"][0]["name"] == ranking.model.explain("2")["name"][0]
    assert run_cli(f"explain {ranking.batch} --json")["with_graph"] == ranking[0].metrics["test"]["accuracy"]


def test_suggest_and_give_the_answers_to_other_commands(run_cli, assert_rejected, tmp_path):
    (tmp_path / "ring.csv").write_text(
        "source,target\n" + "".join(f"n{index},n{(index + 1) % 30}\n" for index in range(30))
    )
    assert len(pd.read_csv(io.StringIO(run_cli("suggest ring.csv").stdout))) == 20
    assert_rejected("suggest ring.csv -o ring.csv", "input files")
    run_cli("suggest ring.csv --count 4 -o ask.csv")
    pd.read_csv("ask.csv").assign(label=list("abab")).to_csv("ask.csv", index=False)
    assert_rejected("suggest ring.csv -o ask.csv", "may hold labels")
    assert run_cli("inspect ring.csv --answers ask.csv --json")["classes"] == {"a": 2, "b": 2}
    report = run_cli("run ring.csv --answers ask.csv --json")
    assert list(report["metrics"]) == ["train"] and "no honest score" in " ".join(report["notes"])
    assert len(run_cli(f"predict {report['run']} ring.csv --answers ask.csv").stdout.splitlines()) == 31
    assert "--answers" in run_cli(f"export {report['run']} command").stdout


def test_no_command_overwrites_answers_and_each_overwrites_its_own_output(run_cli, assert_rejected, tmp_path):
    run = core.train("karate", epochs=2, record=True).run
    link_run = core.train("karate", task="links", epochs=2, record=True).run
    content = b"id,label\n1,caf\xe9\n"
    (tmp_path / "answers.csv").write_bytes(content)
    commands = [
        "suggest karate -o",
        "run karate --epochs 2 --predictions",
        f"predict {run} karate -o",
        f"recommend {link_run} -o",
        f"export {link_run} predictions -o",
        *(f"export {run} {export_name} -o" for export_name in ("predictions", "embeddings", "history")),
    ]
    for command in commands:
        assert_rejected(f"{command} answers.csv", "may hold labels")
        run_cli(f"{command} output.csv")
    run_cli("suggest karate -o output.csv")
    assert_rejected(f"export {run} config -o answers.csv", "may hold labels")
    with pytest.raises(core.InputError, match="may hold labels"):
        core.open_run(run).save_predictions("answers.csv")
    assert (tmp_path / "answers.csv").read_bytes() == content


def test_suggestions_are_written_and_answers_read_in_the_given_encoding(run_cli, tmp_path):
    edges = "source,target\n" + "".join(f"é{index},é{(index + 1) % 30}\n" for index in range(30))
    (tmp_path / "ring.csv").write_text(edges, encoding="cp1252")
    for _ in range(2):
        run_cli("suggest ring.csv --encoding cp1252 --count 2 -o answers.csv")
    table = pd.read_csv("answers.csv", encoding="cp1252").assign(label=["café", "thé"])
    table.to_csv("answers.csv", index=False, encoding="cp1252")
    report = run_cli("inspect ring.csv --encoding cp1252 --answers answers.csv --json")
    assert report["classes"] == {"café": 1, "thé": 1}

import io
from pathlib import Path

import pandas as pd
import pytest

import core
from tests.support.link_graphs import make_likes_frame, make_messages_frame


def parse_stdout_table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"source": str, "target": str})


def test_link_prediction_needs_no_settings_and_reports_its_baselines(run_cli):
    make_messages_frame(600).to_csv("letters.csv", index=False)
    report = run_cli("run letters.csv --task links --json")
    assert "time" in report["split"] and report["score"] == "ndcg_at_10"
    assert {"ndcg_at_10", "recall_at_10", "mrr", "auc"} <= report["metrics"]["test"].keys()
    assert {"popularity", "resource allocation"} <= report["baselines"].keys()
    text = run_cli("run letters.csv --task links --model walks").stdout
    assert all(
        fragment in text for fragment in ("NDCG@10", "\npopularity ", "\nresource allocation ", "a repeat of an old")
    )


def test_recommend(run_cli, assert_rejected):
    make_likes_frame().to_csv("likes.csv", index=False)
    result = core.train("likes.csv", task="links", epochs=3, name="mine", record=True)
    expected = result.recommend(top=2, nodes=["5", "3"], reasons=True)
    pd.testing.assert_frame_equal(
        parse_stdout_table(run_cli("recommend mine --for 5 --for 3 --top 2")), expected, check_dtype=False
    )
    run_cli("recommend mine -o all.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), result.recommend())
    run_cli("export mine recommendations -o same.parquet")
    assert Path("same.parquet").read_bytes() == Path("all.parquet").read_bytes()

    first_target, second_target = expected["target"][:2]
    for text in (
        f"5,{first_target}\n5,{second_target}\n",
        f"note,item,user\nx,{first_target},5\ny,{second_target},5\n",
        f"who\twhat\n5\t{first_target}\n5\t{second_target}\n",
    ):
        Path("pairs.txt").write_text(text)
        scored = parse_stdout_table(run_cli("recommend mine --pairs pairs.txt"))
        assert list(scored) == ["source", "target", "score"]
        assert scored["score"].tolist() == pytest.approx(expected["score"][:2].tolist())

    Path("pairs.csv").write_text("user,item\n5,1\n5,1190\n")
    assert_rejected("recommend mine --pairs pairs.csv", "Unknown node '1190'. Did you mean")
    assert_rejected("recommend mine --pairs pairs.csv -o pairs.csv", "never overwritten")
    assert_rejected("recommend mine -o likes.csv", "never overwritten")
    assert_rejected("recommend mine --pairs gone.csv", "no file")
    assert_rejected("recommend mine --pairs pairs.csv --for 5", "neither --for nor --top")
    assert_rejected("recommend mine --top 0", "top must be")
    assert_rejected(f"recommend {core.train('karate', epochs=1, record=True).run}", "not links")

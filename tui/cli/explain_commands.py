"""The `explain` and `suggest` commands."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from core.inspection.explanations.attributions import Explanation, GlobalExplanation, format_display_value
from core.settings.source import Source
from core.storage import lookup
from tui.cli import options
from tui.cli.output import print_data, print_json, print_message, print_table
from tui.cli.progress_display import show_local_progress


def _print_node_explanation(explanation: Explanation) -> None:
    heading_lines = filter(None, [f"{explanation.title}: {explanation.summary}", explanation.neighbor_summary])
    print_message("\n".join(heading_lines) + "\n")
    if not explanation.reasons:
        return print_message(explanation.NO_EFFECT_MESSAGE)
    rows = (
        [
            explanation.format_effect(attribution.effect),
            attribution.title,
            format_display_value(attribution.value),
            format_display_value(attribution.typical),
        ]
        for attribution in explanation.reasons
    )
    print_table(["effect", "reason", "value", "typical"], rows, left_aligned=(1, 2, 3))
    return print_message(f"\n{explanation.legend}")


def _print_global_explanation(explanation: GlobalExplanation) -> None:
    rows = ([explanation.format_effect(attribution.effect), attribution.name] for attribution in explanation.reasons)
    print_table(["effect", "of"], rows, left_aligned=(1,))
    print_message("\n".join(["", *filter(None, [explanation.legend, explanation.summary])]))


@click.command(cls=options.GroupedCommand)
@click.argument("run", metavar="RUN_OR_FILE")
@click.argument("node", metavar="[ID]", required=False)
@click.option("--about", metavar="CLASS", help="Explain this class's probability, and not the predicted class's.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many reasons to give.")
@options.custom_model
@options.as_json
def explain(run: str, node: str | None, about: str | None, top: int, as_json: bool) -> None:
    """Say why a node has its prediction, or what matters to the whole model.

    RUN_OR_FILE is a run, a batch for its winner, or a model file. ID is a node's id or name.
    """
    if about and node is None:
        raise click.UsageError("--about needs the ID of a node.")
    model_source = lookup.find_model_source(run)
    from core.inference.prediction_review import load_latest_model
    from core.inference.predictions import load_fitted_model

    with show_local_progress():
        model = load_fitted_model(model_source) if isinstance(model_source, Path) else load_latest_model(model_source)
        explanation = model.global_explanation if node is None else model.explain_node(node, about, top)
    if as_json:
        print_json(asdict(explanation))
    elif isinstance(explanation, Explanation):
        _print_node_explanation(explanation)
    else:
        _print_global_explanation(explanation)


@options.add_setting_options(Source)
@click.command(cls=options.GroupedCommand)
@click.argument("dataset")
@click.option("--count", type=int, default=20, show_default=True, help="How many nodes to suggest.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the sample that they are chosen from.")
@click.option("-o", "--output", metavar="FILE", help="Write here (.csv, .tsv or .parquet) and not to stdout.")
def suggest(dataset: str, count: int, seed: int, output: str | None, **source: Any) -> None:
    """List the nodes whose labels would help most.

    Fill in the column label, and give the file to any command as --answers.
    """
    from core.active_learning.active_learner import ActiveLearner
    from core.datasets.loader import load
    from core.inference.export.tables import format_csv
    from core.io.answers import get_encoding
    from core.io.writers import check_table_path, write_table

    with show_local_progress() as on_progress, warnings.catch_warnings(record=True) as caught_warnings:
        data = load(dataset, progress=on_progress, **options.drop_unset(source))
        output_path = check_table_path(output, data.provenance.files) if output else None
        table = ActiveLearner(data, seed).suggest_nodes(count)
    for warning in caught_warnings:
        print_message(str(warning.message), err=True)
    if output_path is None:
        return print_data(format_csv(table))
    write_table(table, output_path, encoding=get_encoding(data))
    return print_message(
        f"{len(table):,} nodes written to {output}. Fill in the column label, and give the file as --answers."
    )

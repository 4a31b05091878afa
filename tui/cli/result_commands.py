"""The `runs`, `export` and `predict` commands."""

from typing import Any

import click

from core import custom_code
from core.settings.source import Source
from core.storage import lookup
from core.storage.run import RunListEntry, list_runs
from core.tasks.metrics import METRICS
from core.tasks.registry import get_primary_metric
from tui.cli import options
from tui.cli.output import format_run_id, print_data, print_json, print_message, print_table
from tui.cli.progress_display import show_local_progress


def _serialize_run(entry: RunListEntry) -> dict[str, Any]:
    record, state = entry.record, entry.state
    settings = record.settings if record else {}
    return {
        "run": entry.run.id,
        "status": state.status,
        "epoch": entry.epoch,
        "damaged": entry.is_corrupt,
        "name": record and record.name,
        "batch": record and record.batch,
        "error": state.error,
        "dataset": record and record.data.name,
        "metrics": state.metrics,
        "headline": record and get_primary_metric(entry.run.settings).name,
        **{name: settings.get(name) for name in ("model", "score", "split", "seeds")},
    }


@click.command()
@options.as_json
def runs(as_json: bool) -> None:
    """List the runs, newest first."""
    rows = list(map(_serialize_run, list_runs()))
    if as_json:
        return print_json(rows)
    if not rows:
        return print_message("No runs yet. Start one in the app, or with: graphlearn-tui run karate")

    def format_cells(row: dict[str, Any]) -> list[Any]:
        if row["damaged"]:
            return [format_run_id(row["run"]), "damaged", *[""] * 9]
        metric_name = row["headline"]
        scores = [
            METRICS[metric_name].format_score(row["metrics"].get(split, {}).get(metric_name))
            for split in ("validation", "test")
        ]
        return [
            format_run_id(row["run"]),
            row["status"],
            row["dataset"],
            custom_code.strip_directory(row["model"]),
            *map(row.get, ("epoch", "split", "seeds")),
            *scores,
            metric_name,
            row["name"],
        ]

    header = ["run", "status", "dataset", "model", "epoch", "split", "seeds", "validation", "test", "score", "name"]
    return print_table(
        header,
        map(format_cells, rows),
        left_aligned=(0, 1, 2, 3, 5, 9, 10),
        optional_columns=["epoch", "seeds", "split", "score", "validation"],
    )


@click.command(cls=options.GroupedCommand)
@options.custom_model
@click.argument("run")
@click.argument("what", required=False)
@click.option("-o", "--output", metavar="PATH", help="The file to write; without WHAT, the directory.")
def export(run: str, what: str | None, output: str | None) -> None:
    """Save a run's model, config, history, weights or figures, or a ranking.

    \b
    WHAT, for a run: model, config, command, script, history, predictions, weights,
                     embeddings, boundary, neurons, graph, curves, html, tikz,
                     recommendations
    for a batch:     model, csv, markdown, latex, figure, predictions, recommendations

    Text goes to stdout unless --output is given. Without WHAT, all that applies goes into a directory.
    """
    from core.inference.export import catalog

    directory = lookup.find_run_or_study(run)
    with show_local_progress():
        if what:
            text = catalog.export_artifact(directory, what, output)
        else:
            text = "\n".join(catalog.export_all(directory, output))
    print_data(text.removesuffix("\n") + "\n")


@options.add_setting_options(Source)
@click.command(cls=options.GroupedCommand)
@click.argument("run", metavar="RUN_OR_FILE")
@click.argument("dataset")
@options.custom_model
@click.option("-o", "--predictions", metavar="FILE", help="Write here (.csv or .parquet) and not to stdout.")
@click.option("--allow-drift", is_flag=True, help="Predict although a column is far outside its training range.")
def predict(run: str, dataset: str, predictions: str | None, allow_drift: bool, **source: Any) -> None:
    """Apply a run's model, a batch's winner or a model file to new rows or a grown graph."""
    model_source = lookup.find_model_source(run)
    from core.inference.export.tables import format_csv
    from core.inference.predictions import load_fitted_model, save_new_predictions

    source = options.drop_unset(source)
    with show_local_progress():
        if predictions:
            notes = save_new_predictions(model_source, source | {"dataset": dataset}, predictions, allow_drift)
            text = ""
        else:
            model = load_fitted_model(model_source)
            data = model.load_new_data(dataset, **source)
            table, notes = model.predict_dataset(data, allow_drift)
            notes, text = [*data.notes, *notes], format_csv(table)
    print_data(text)
    for note in notes:
        print_message(note, err=bool(text))

"""The `recommend` command, which queries a link prediction model."""

import sys

import click

from core.errors import InputError
from core.storage import lookup
from tui.cli import options
from tui.cli.output import print_data, print_message, print_table
from tui.cli.progress_display import show_local_progress


@click.command(cls=options.GroupedCommand)
@click.argument("run", metavar="RUN_OR_FILE")
@options.custom_model
@click.option("--for", "nodes", metavar="ID", multiple=True, help="Only for this node; may be repeated.")
@click.option("--top", type=int, metavar="K", help="How many partners for each node (default: 10).")
@click.option("--pairs", metavar="FILE", help="Score these pairs instead: a table of sources and targets.")
@click.option("--reasons/--no-reasons", default=None, help="Say why (default: with --for, unless writing a file).")
@click.option("-o", "--output", metavar="FILE", help="Write here (.csv or .parquet) and not to stdout.")
def recommend(
    run: str, nodes: tuple[str, ...], top: int | None, pairs: str | None, reasons: bool | None, output: str | None
) -> None:
    """List each node's likeliest new partners, by a run of links, a batch's winner or a model file."""
    if pairs is not None and (nodes or top is not None):
        raise InputError("--pairs scores the pairs in its file, so it takes neither --for nor --top.")
    model_source = lookup.find_model_source(run)
    from core.inference.export.tables import format_csv
    from core.inference.predictions import check_table_output, load_fitted_model
    from core.io.writers import write_table

    output_path = None if output is None else check_table_output(model_source, output, [pairs] if pairs else [])
    reasons = bool(nodes) and not output_path if reasons is None else reasons
    with show_local_progress():
        model = load_fitted_model(model_source)
        if pairs is None:
            table = model.recommend(10 if top is None else top, nodes or None, reasons)
        else:
            table = model.score_pairs(pairs, reasons)
    if output_path:
        write_table(table, output_path)
        print_message(f"{len(table):,} {'recommendations' if pairs is None else 'scores'} written to {output}.")
    elif nodes and sys.stdout.isatty():
        formatted_table = table.assign(score=table["score"].map("{:.4f}".format))
        print_table(list(formatted_table), formatted_table.itertuples(index=False), left_aligned=(0, 1, 4))
    else:
        print_data(format_csv(table))

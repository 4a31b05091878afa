"""The training commands. Training runs in a worker process, so it continues if the terminal disconnects."""

import sys
from pathlib import Path
from typing import Any

import click

from core import custom_code, files
from core.config.request import Request
from core.errors import InputError
from core.model_selection import resume_overrides, sweeps
from core.settings.source import Source
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.storage import lookup, termination
from core.storage.record import PlanKind
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.worker.calls import Call, ResumeTraining, StartTraining
from core.worker.client import WorkerPool
from tui.cli import options
from tui.cli.output import print_json, print_message
from tui.cli.progress_display import report_outcome, show_progress, wait_for_completion


def _add_training_options(command: Any) -> Any:
    for decorate in (
        options.as_json,
        options.detach,
        click.option("--predictions", metavar="FILE", help="Write the predictions here: .csv or .parquet."),
        click.option("--config", metavar="FILE", help="A TOML file of settings. It overrides the preset."),
        click.option("--preset", metavar="NAME", help="A named set of settings. Flags override it."),
        click.argument("dataset", required=False),
    ):
        command = decorate(command)
    return command


def _stop_training(directory: RunDirectory | StudyDirectory) -> None:
    """Stop the run or study in `directory`. Ctrl+C while it is stopping kills its worker."""
    try:
        termination.stop_and_wait(directory)
    except KeyboardInterrupt:
        termination.kill_owner(directory)
        raise


def _submit_training(call: Call[str], detach: bool, as_json: bool) -> None:
    is_interrupted = False
    with WorkerPool() as workers, show_progress() as on_progress:
        directory = lookup.find_run_or_study(workers.send_call(call, on_progress))
        try:
            if not detach:
                wait_for_completion(directory, on_progress)
        except KeyboardInterrupt:
            is_interrupted = True
            on_progress("Stopping; Ctrl+C again ends it at once", None)
            _stop_training(directory)
            wait_for_completion(directory, on_progress)
    if detach:
        print_json({"run": directory.id}) if as_json else print_message(directory.id)
        return
    report_outcome(directory, as_json)
    if is_interrupted:
        sys.exit(130)


def _start_training(kind: PlanKind, values: dict[str, Any], **call_arguments: Any) -> None:
    preset, config, predictions, detach, as_json = map(
        values.pop, ("preset", "config", "predictions", "detach", "as_json")
    )
    vary = call_arguments.get("vary", {})
    custom_code.register_trusted_references([values.get("model"), *sweeps.list_varied_models(vary)])
    request = Request.from_values(values, preset, config, sweeps.get_shared_preset_settings(vary))
    if "dataset" not in request.source:
        raise InputError(f"Name a dataset or a preset, such as: graphlearn-tui {kind} karate")
    Source.from_values(request.source)
    config = config and str(Path(config).expanduser().absolute())
    if predictions is not None:  # the worker also checks it against the dataset's files, once they are known
        predictions = str(files.check_output_path(predictions, filter(None, [config])))
    call = StartTraining(request, kind, predictions_path=predictions, config_path=config, **call_arguments)
    _submit_training(call, detach, as_json)


@options.add_setting_options(Source, Settings, StudySettings, exclude=["draws"])
@click.command(cls=options.GroupedCommand)
@_add_training_options
@click.option("--name", default="", metavar="TEXT", help="A name to find the run by.")
def run(name: str, **values: Any) -> None:
    """Train a model and print its scores.

    Ctrl+C stops the run, which can be resumed. Closing the terminal leaves it running.
    """
    _start_training(PlanKind.RUN, values, name=name)


@options.add_setting_options(Source, Settings, StudySettings, exclude=["draws", "model"])
@click.command(cls=options.GroupedCommand)
@_add_training_options
def compare(**values: Any) -> None:
    """Find the model that suits the data best.

    With --predictions, the winner is trained again on all known labels.
    """
    _start_training(PlanKind.COMPARE, values)


@options.add_setting_options(Source, Settings, StudySettings)
@click.command(cls=options.GroupedCommand)
@_add_training_options
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    help="Values to try: lr=0.01,0.1, a range lr=0.001..0.1, lists as hidden='16;64,64', preset=cora-gcn,cora-gat, "
    "or parameters.width=16,64 for your own model. Repeat for a grid.",
)
def sweep(vary: tuple[str, ...], **values: Any) -> None:
    """Try a grid or a random sample of settings, and rank them."""
    varied = sweeps.parse_vary(vary)
    for name in varied.keys() & options.drop_unset(values):
        raise InputError(f"{name} is both varied and given one value. Leave out one of the two.", name)
    _start_training(PlanKind.SWEEP, values, vary=varied)


@options.add_setting_options(
    Settings, StudySettings, include=[*resume_overrides.RUN_OVERRIDE_NAMES, *resume_overrides.STUDY_OVERRIDE_NAMES]
)
@click.command(cls=options.GroupedCommand)
@click.argument("run")
@options.custom_model
@options.detach
@options.as_json
def resume(run: str, detach: bool, as_json: bool, **changed_settings: Any) -> None:
    """Go on with a stopped or interrupted run or batch.

    More --epochs extend a finished one.
    """
    directory = lookup.find_run_or_study(run)
    directory.check_idle()
    _submit_training(ResumeTraining(directory.id, changed_settings), detach, as_json)


@click.command()
@click.argument("run")
def stop(run: str) -> None:
    """Stop a run or batch, keeping all that it has done."""
    directory = lookup.find_run_or_study(run)
    if directory.read_state().is_active:
        _stop_training(directory)
        if isinstance(directory, RunDirectory) and directory.record.batch:
            # Its seeds may be late in the study's queue, so do not wait.
            return print_message(f"{directory.id} will train no further. The rest of its batch goes on.")
        with show_progress() as on_progress:
            wait_for_completion(directory, on_progress)
    return print_message(f"{directory.id} is {directory.read_state().status}.")

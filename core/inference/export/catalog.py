"""The catalogue of exports of runs and studies. Listing them imports neither torch nor pandas."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path

from core import files
from core.errors import InputError, make_unknown_name_error
from core.model_selection.ranking import read_leaderboard
from core.models import registry
from core.settings.traits import Trait
from core.storage.frames import FrameStore
from core.storage.run import RESULT_FILENAME, RunDirectory
from core.storage.stored_directory import CorruptDirectoryError
from core.storage.study import StudyDirectory
from core.tasks.registry import get_task


@dataclass(frozen=True)
class ExportEntry:
    """The name, description and default file suffix of one export."""

    name: str
    summary: str
    suffix: str
    is_text: bool


RECOMMENDATIONS = ExportEntry("recommendations", "Each node's ten likeliest new partners", ".csv", False)
# Each entry maps to the module that defines `export_<name>`. For a text export, that function takes the run or study
# and returns the text; otherwise it also takes a path and writes the file.
RUN_EXPORTS = {
    ExportEntry("config", "Every setting, for --config", ".toml", True): "recipes",
    ExportEntry("command", "The command that runs it again", ".sh", True): "recipes",
    ExportEntry("script", "A Python script that runs it again", ".py", True): "recipes",
    ExportEntry("history", "The scores of every epoch", ".csv", True): "tables",
    ExportEntry("predictions", "The predictions, as CSV or Parquet", ".csv", False): "model_outputs",
    RECOMMENDATIONS: "model_outputs",
    ExportEntry("model", "The model as one file, for predict", ".safetensors", False): "model_outputs",
    ExportEntry("weights", "The kept weights", ".safetensors", False): "model_outputs",
    ExportEntry("embeddings", "Each node's last hidden layer", ".csv", False): "model_outputs",
    ExportEntry("boundary", "The boundary or surface, as PNG or SVG", ".png", False): "figures",
    ExportEntry("neurons", "What each hidden unit responds to", ".png", False): "figures",
    ExportEntry("graph", "The graph, coloured by prediction", ".png", False): "figures",
    ExportEntry("curves", "Loss and score against the epoch", ".png", False): "figures",
    ExportEntry("html", "The graph as a page, through pathpyG", ".html", False): "model_outputs",
    ExportEntry("tikz", "The graph for LaTeX, through pathpyG", ".tex", False): "model_outputs",
}
STUDY_EXPORTS = {
    ExportEntry("csv", "The ranking, with every metric", ".csv", True): "tables",
    ExportEntry("markdown", "The ranking as a Markdown table", ".md", True): "tables",
    ExportEntry("latex", "The ranking as a LaTeX table", ".tex", True): "tables",
    ExportEntry("figure", "The ranking as a figure: PNG, SVG or PDF", ".png", False): "ranking_figure",
    ExportEntry("predictions", "The winner's, trained again on all labels", ".csv", False): "model_outputs",
    RECOMMENDATIONS: "model_outputs",
    ExportEntry("model", "The winner as one file, for predict", ".safetensors", False): "model_outputs",
}


def is_link_prediction(directory: RunDirectory | StudyDirectory) -> bool:
    """Return whether the task of the run or study in `directory` is link prediction."""
    runs = [directory] if isinstance(directory, RunDirectory) else [run for run, _ in directory.read_run_states()]
    return any(get_task(run.settings).has_trait(Trait.PAIRS) for run in runs[:1])


def _find_unavailable_exports(directory: RunDirectory | StudyDirectory) -> dict[str, str]:
    """Map each unavailable export's name to the reason. A later reason overrides an earlier one."""
    if isinstance(directory, StudyDirectory):
        if not any(entry.standing for entry in read_leaderboard(directory)):
            return dict.fromkeys(["figure", "predictions", "recommendations", "model"], "no run has finished")
        return {} if is_link_prediction(directory) else {"recommendations": "it does not predict links"}
    settings, seed_directory = directory.settings, directory.get_seed_directory()
    frame_store, is_link_task = FrameStore(seed_directory), get_task(settings).has_trait(Trait.PAIRS)
    scene = frame_store.read_scene() if frame_store.list_epochs() else None
    has_model = (seed_directory / RESULT_FILENAME).exists()
    reasons = [
        ("predictions recommendations model weights embeddings html tikz", not has_model, "it has no model yet"),
        ("recommendations", not is_link_task, "it does not predict links"),
        ("neurons", scene is not None and len(scene.shape) < 3, "its model has no hidden layer"),
        ("boundary neurons graph", scene is None, "it has no frames yet"),
        ("history curves", not any(directory.path.glob("seed-*/events.jsonl")), "it has not begun"),
        ("graph html tikz", not directory.data_summary.edges, "its data has no edges"),
        ("graph html tikz", is_link_task, "it predicts links, not classes"),
        ("embeddings", is_link_task and settings.model != "autoencoder", "its model has no node embeddings"),
        ("command", not directory.record.source, "its data came from a script's memory"),
        ("embeddings", "parameters" in directory.record.settings, "its model is your own"),
        ("config command script embeddings", settings.model == registry.CUSTOM, "its model is a script's own"),
    ]
    return {name: reason for names, applies, reason in reasons if applies for name in names.split()}


def _get_export_modules(directory: RunDirectory | StudyDirectory) -> dict[ExportEntry, str]:
    return RUN_EXPORTS if isinstance(directory, RunDirectory) else STUDY_EXPORTS


def list_available_exports(directory: RunDirectory | StudyDirectory) -> list[ExportEntry]:
    """Return the exports that apply to `directory` in its current state."""
    unavailable_reasons = _find_unavailable_exports(directory.reload_record())
    return [entry for entry in _get_export_modules(directory) if entry.name not in unavailable_reasons]


def export_artifact(directory: RunDirectory | StudyDirectory, export_name: str, path: str | Path | None = None) -> str:
    """Write the export `export_name` of `directory` to `path` and return a message.

    If `path` is None, a text export is returned as a string and any other is written under a default name.
    """
    entries_by_name = {entry.name: entry for entry in _get_export_modules(directory)}
    if export_name not in entries_by_name:
        raise make_unknown_name_error(f"export of a {directory.KIND}", export_name, entries_by_name)
    if reason := _find_unavailable_exports(directory.reload_record()).get(export_name):
        available_names = ", ".join(entry.name for entry in list_available_exports(directory))
        raise InputError(
            f"This {directory.KIND} has no {export_name} to export: {reason}. Choose from: {available_names}."
        )
    entry = entries_by_name[export_name]
    module_name = _get_export_modules(directory)[entry]
    export_function = pkgutil.resolve_name(f"core.inference.export.{module_name}:export_{export_name}")
    if entry.is_text and path is None:
        return export_function(directory)
    output_path = directory.check_output_path(f"{directory.id}-{export_name}{entry.suffix}" if path is None else path)
    if not entry.is_text:
        return export_function(directory, output_path) or f"Wrote {output_path}"
    with files.write_user_file(output_path) as temporary_path:
        temporary_path.write_text(export_function(directory), encoding="utf-8", errors="surrogateescape")
    return f"Wrote {output_path}"


def export_all(directory: RunDirectory | StudyDirectory, output_directory: str | Path | None = None) -> list[str]:
    """Write every available export to `output_directory` and return a message for each.

    An export that raises InputError, as when an optional dependency is missing, is skipped.
    """
    available_entries = list_available_exports(directory)
    output_path = Path(output_directory or f"{directory.KIND}-{directory.id}").expanduser().absolute()
    directory.check_outside_storage(output_path)
    try:
        output_path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise files.make_write_error(output_path, error, "Choose another directory.") from error
    messages = []
    for entry in available_entries:
        is_ranking = isinstance(directory, StudyDirectory) and STUDY_EXPORTS[entry] != "model_outputs"
        stem = "ranking" if is_ranking else entry.name
        try:
            messages.append(export_artifact(directory, entry.name, output_path / f"{stem}{entry.suffix}"))
        except InputError as error:
            if isinstance(error, CorruptDirectoryError) or isinstance(error.__cause__, OSError):
                raise
            messages.append(f"Left out {entry.name}. {error}")
    return messages

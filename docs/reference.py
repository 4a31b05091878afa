"""Generates docs/settings.md from the declarations of the models and settings: `python -m docs.reference`."""

from pathlib import Path

from core.config import presets, resolution
from core.datasets.catalog import BUILT_IN_DATASETS
from core.models.registry import MODELS
from core.settings.declarations import Declaration, format_value
from core.settings.source import Source
from core.settings.study import StudySettings
from core.settings.training import Settings

PAGE_PATH = Path(__file__).with_name("settings.md")
MODEL_SECTIONS = {
    "Models for classes and numbers": {"classify", "multilabel", "regress"},
    "Models for links": {"links"},
}
INTRODUCTION = """# Models and settings

<!-- Generated from the declarations by `python -m docs.reference`. -->

A setting has one name everywhere: `weight_decay` in the form, in TOML and in Python, and `--weight-decay` as a flag.
Flags override the config file, which overrides the preset, which overrides the model's defaults. A setting that does
not apply to the chosen model is refused; one that a preset meant for another model is dropped.

What `auto` means:

- `task`: `regress` if the label is a quantity, [`multilabel`](multilabel.md) if a row can have several labels, and else
  `classify`.
- `model`: [chosen from the training labels](classes.md#the-default-model). For links it is `rerank`, with fewer
  `epochs` on a small graph.
- `input`: the features. Without any, `identity` for models that use the graph, and `eigenmap` for the others.
  Trees on a graph get `surroundings`. If all the features come from the edges' columns, it is `both`.
- `dimensions`: for classifying, 2 up to 500 nodes, which gives an exact boundary to watch, and 32 beyond.
  With `input embedding` (ProNE, after any features) it is a sixteenth of the nodes, up to 128.
- `scaling`: dense columns are standardised on the training rows, with heavy tails drawn in. Sparse rows get unit
  length, and each eigenvector gets a mean square of 1.
- `score`: it follows [the balance of the classes](classes.md#rare-classes), and is `r2` for [a number](numbers.md).
- `split`: the data's own, or else [what the data calls for](evaluation.md): by time, by group, or a stratified
  60/20/20. For [links](links.md) it is 85/5/10 of the edges, by time if they have times, and `score` is `ndcg_at_10`.
- `device`: see [SSH and GPUs](ssh-and-gpus.md).
"""


def format_table(title: str, header: list[str], rows: list[list[str]]) -> str:
    """Return a Markdown section with `title` and a table of `header` and `rows`."""
    lines = [header, ["---"] * len(header), *rows]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def describe_applicability(declaration: Declaration) -> str:
    """Return the text of the "Applies to" column for `declaration`."""
    if declaration.name in Settings.model_fields:
        return resolution.describe_applicability(declaration.name)
    if declaration.group == "Generator":
        return ", ".join(name for name, entry in BUILT_IN_DATASETS.items() if declaration.name in entry.defaults)
    return declaration.required_trait or ""


def build_page() -> str:
    """Return the Markdown of docs/settings.md."""
    text = INTRODUCTION
    for title, tasks in MODEL_SECTIONS.items():
        rows = [
            [
                f"`{entry.name}`",
                entry.summary,
                ", ".join(entry.tasks),
                ", ".join(f"{setting_name} {format_value(value)}" for setting_name, value in entry.defaults.items()),
            ]
            for entry in MODELS
            if tasks & set(entry.tasks)
        ]
        text += format_table(title, ["Model", "", "Tasks", "Its own defaults"], rows)
    groups: dict[str, list[list[str]]] = {}
    for settings_class in (Source, Settings, StudySettings):
        for declaration in settings_class.get_declarations().values():
            default = "" if declaration.name == "dataset" else format_value(declaration.default)
            row = [
                f"`{declaration.name}`",
                declaration.help,
                declaration.allowed_values,
                default,
                describe_applicability(declaration),
            ]
            groups.setdefault(declaration.group, []).append(row)
    for group, rows in groups.items():
        text += format_table(f"Settings: {group.lower()}", ["Setting", "", "Allowed", "Default", "Applies to"], rows)
    names = sorted(path.stem for path in Path(presets.__file__).parent.glob("*.toml"))
    links = ", ".join(f"[`{name}`](../core/config/presets/{name}.toml)" for name in names)
    return f"{text}\n## Presets\n\n{links}\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page())

"""Command-line reports of a run or a study."""

from core.model_selection.ranking import format_verdict, read_leaderboard
from core.settings.traits import Trait
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS, TOP_K_VALUES, Metrics
from core.tasks.registry import describe_split, format_metric_name, get_primary_metric, get_task
from core.training.events import average_baseline, average_named_baselines, select_scored_seeds, summarize_seeds
from tui.cli.output import format_run_id, print_message, print_table


def _print_precision_recall(mean_metrics: Metrics, positive: str | None) -> None:
    """Print the precision and recall of class `positive`, at the decision threshold and at each top-k cutoff."""
    split, scores = list(mean_metrics.items())[-1]
    cutoffs = {"predicted": "", **{f"top {top_k}": f"_at_{top_k}" for top_k in TOP_K_VALUES}}
    cutoffs = {title: suffix for title, suffix in cutoffs.items() if f"precision{suffix}" in scores}
    if cutoffs:
        rows = [
            [name, *(METRICS[name].format_score(scores[name + metric_suffix]) for metric_suffix in cutoffs.values())]
            for name in ("precision", "recall")
        ]
        print_table([f"{positive}, {split} rows", *cutoffs], rows)


def print_run(run: RunDirectory) -> None:
    """Print the status of `run`, and its scores per split beside the baselines."""
    state, settings = run.read_state(), run.reload_record().settings
    print_message(f"{run.record.data.name}, {run.short_label}: {state.status}. Run {run.id}")
    if not (seeds := select_scored_seeds(state.seeds)):
        return
    mean_metrics, std_metrics = summarize_seeds(seeds)
    baseline = average_baseline(seeds)
    primary_metric = get_primary_metric(settings)
    names = dict.fromkeys([primary_metric.name, *get_task(settings).reported_metrics])
    metrics = [METRICS[name] for name in names if any(name in scores for scores in mean_metrics.values())]
    rows = []
    for split, scores in mean_metrics.items():
        stds = std_metrics[split] if len(seeds) > 1 else {}
        cells = [metric.format_score(scores.get(metric.name), stds.get(metric.name)) for metric in metrics]
        rows.append([split, f"{seeds[0].sizes.get(split, 0):,}", *cells])
    named_baselines = average_named_baselines(seeds)
    for name, baseline_scores in (named_baselines or {"baseline": baseline}).items():
        rows += [
            [name, "", *(metric.format_score(baseline_scores[split].get(metric.name)) for metric in metrics)]
            for split in list(baseline_scores)[-1:]
        ]
    titles = [metric.title for metric in metrics]
    print_table(["", "rows", *titles], rows, optional_columns=sorted(titles[1:], key=len, reverse=True))
    _print_precision_recall(mean_metrics, settings.positive)

    sentences = [f"{'In %. ' if primary_metric.unit else ''}Split: {describe_split(settings, len(seeds))}."]
    if settings.positive and any(metric.uses_positive_class for metric in metrics):
        sentences.append(f"The positive class is {settings.positive}.")
    if named_baselines:
        split = list(baseline)[-1]
        sentences.append(f"Held-out rows are the nodes that were ranked. The baselines rank the {split} ones.")
    elif baseline and not get_task(settings).has_trait(Trait.PAIRS):
        sentences.append(
            f"The baseline is {get_task(settings).baseline_description}, on the {list(baseline)[-1]} rows."
        )
    if len(seeds) == 1:
        sentences.append(f"Weights from epoch {seeds[0].best_epoch} of {seeds[0].epochs}.")
    print_message(" ".join([*sentences, f"Training took {sum(seed.seconds for seed in state.seeds):.1f} s."]))


def print_study(study: StudyDirectory) -> None:
    """Print the status and the leaderboard of `study`."""
    leaderboard = read_leaderboard(study)
    print_message(f"{study.record.data.name}, {study.record.kind}: {study.read_state().status_label}. Batch {study.id}")
    rows = [
        [
            entry.name,
            entry.format_score("validation"),
            entry.format_score("test"),
            entry.seeds or "-",
            f"{entry.seconds:.1f}" if entry.seeds else "-",
            entry.standing_label,
            format_run_id(entry.run or ""),
        ]
        for entry in leaderboard
    ]
    header = ["", "validation", "test", "seeds", "seconds each", "", "run"]
    print_table(header, rows, left_aligned=(0, 5, 6), optional_columns=["seconds each", "seeds", "run"])
    if leaderboard:
        best_entry, primary_metric = leaderboard[0], METRICS[leaderboard[0].headline]
        ranking_metric_name = format_metric_name(METRICS[best_entry.score], best_entry.positive)
        sentences = [f"Ranked by validation {ranking_metric_name}. Split: {best_entry.split.rpartition(',')[0]}."]
        if best_entry.score != primary_metric.name:
            sentences.append(f"The figures are {format_metric_name(primary_metric, best_entry.positive)}.")
        if (baseline_score := best_entry.baseline.get("test", {}).get(primary_metric.name)) is not None:
            sentences.append(f"The baseline scores {primary_metric.format_score(baseline_score)} on the test rows.")
        print_message(" ".join(sentences))
    print_message(format_verdict(leaderboard))

"""Reopen the ranking of a recorded comparison or sweep."""

from core.errors import InputError
from core.inference.leaderboard import Ranking
from core.model_selection.plan import Plan
from core.model_selection.ranking import LeaderboardEntry, read_leaderboard
from core.model_selection.trials import RunTrials
from core.storage.study import StudyDirectory


class _StoredPlan(Plan):
    """A plan that is not executed. Its ensemble is known only by the summary in its study's state."""

    def build_leaderboard(self) -> list[LeaderboardEntry]:
        assert self.study
        return read_leaderboard(self.study)


def open_ranking(study: StudyDirectory) -> Ranking:
    """Return the ranking of `study` in its current state."""
    if not (run_directories := [run for run, _ in study.read_run_states()]):
        raise InputError(f"The runs of batch {study.id} have been deleted or damaged. Start it again.")
    data = RunTrials.from_directory(run_directories[0]).data
    runs = [RunTrials.from_directory(run, data) for run in run_directories]
    plan = _StoredPlan(data, runs, kind=study.record.kind, study=study)
    plan.notes = study.read_state().notes
    return Ranking(plan)

"""The Ray actor that passes messages between tasks and the driver, which cannot call each other.

Does not import torch.
"""

import time
from typing import Any


class Relay:
    """Holds commands and reports by attempt id. An attempt that has no commands has been cancelled."""

    def __init__(self, remaining_seconds: float) -> None:
        # Tasks receive the remaining time, because node clocks may differ.
        self.deadline = time.monotonic() + remaining_seconds
        self.commands: dict[int, Any] = {}
        self.pending_reports: list[tuple[int, Any]] = []

    def submit_report(self, attempt_id: int, report: Any) -> tuple[Any, float]:
        """Called by a task: queue `report`, and return the commands for `attempt_id` and the remaining seconds."""
        self.pending_reports.append((attempt_id, report))
        return self.commands.get(attempt_id), self.deadline - time.monotonic()

    def poll_reports(self, commands: dict[int, Any]) -> list[tuple[int, Any]]:
        """Called by the driver: replace the `commands`, and return and clear the pending reports."""
        self.commands = commands
        reports, self.pending_reports = self.pending_reports, []
        return reports

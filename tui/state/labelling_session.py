"""The labelling screen's state. Each round prefetches several nodes, so a key never waits for the worker."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from core.active_learning.rounds import LabellingRound, QueryNode
from core.data.metadata import ACTIVELY_SELECTED, RANDOMLY_SAMPLED, SKIPPED
from core.worker.calls import GetLabellingRound


@dataclass(frozen=True)
class DisplayedNode:
    """A node on the labelling screen."""

    node: QueryNode
    selection_method: str  # actively selected or randomly sampled


class LabellingSession:
    """The queue of nodes to label, the answers file and the undo stack."""

    def __init__(self, source: dict[str, Any], answers_path: Path, first_round: LabellingRound) -> None:
        """Start at `first_round`. `source` describes the dataset without the answers in `answers_path`."""
        from core.io import answers  # deferred: it imports pandas, which the app has not needed so far

        self.source, self.answers_path, self.round, self._answers_io = source, answers_path, first_round, answers
        self.encoding: str | None = source.get("encoding")
        self.is_random_sampling = False
        requested_nodes = first_round.requested_nodes
        self.current = DisplayedNode(requested_nodes[0], ACTIVELY_SELECTED) if requested_nodes else None
        self.rounds: dict[int, LabellingRound] = {}  # by answer count
        self.classes: dict[str, None] = {}  # in the order of their key bindings
        # Each node with the rows of the file that its answer replaced.
        self._undo_stack: list[tuple[DisplayedNode, Any]] = []
        self.apply_round(first_round)

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def next_call(self) -> GetLabellingRound:
        return GetLabellingRound(self.source, str(self.answers_path), (self.current.node.id,) if self.current else ())

    def apply_round(self, latest_round: LabellingRound) -> None:
        """Switch to `latest_round`. The displayed node stays, with the model's updated prediction."""
        self.round, self.classes = latest_round, self.classes | dict.fromkeys(latest_round.class_counts)
        self._remove_unused_classes()
        self.rounds = {
            answer_count: past_round
            for answer_count, past_round in self.rounds.items()
            if answer_count < latest_round.answer_count
        }
        self.rounds[latest_round.answer_count] = latest_round
        for node in latest_round.requested_nodes:
            if self.current and self.current.node.id == node.id:
                self.current = replace(self.current, node=node)
        self.current = self.current or self._get_next_node()

    def _get_next_node(self) -> DisplayedNode | None:
        answered_ids = {answered.node.id for answered, _ in self._undo_stack}
        queue = self.round.random_nodes if self.is_random_sampling else self.round.selected_nodes
        selection_method = RANDOMLY_SAMPLED if self.is_random_sampling else ACTIVELY_SELECTED
        return next((DisplayedNode(node, selection_method) for node in queue if node.id not in answered_ids), None)

    def record_answer(self, label: str | None) -> None:
        """Save `label` for the current node and advance. None skips the node and keeps any label that it has."""
        if current := self.current:
            previous_rows = None
            if label or current.node.label is None:
                selection_method = current.selection_method if label else SKIPPED
                previous_rows = self._answers_io.record_answer(
                    self.answers_path, current.node.id, label, selection_method, self.encoding
                )
            self._undo_stack.append((current, previous_rows))
            self.classes |= {label: None} if label else {}
            self.current = self._get_next_node()

    def undo_answer(self) -> None:
        """Revert the last answer and display its node again."""
        answered, previous_rows = self._undo_stack[-1]
        if previous_rows is not None:
            self._answers_io.restore_answer(self.answers_path, answered.node.id, previous_rows, self.encoding)
        self.current = self._undo_stack.pop()[0]
        self._remove_unused_classes()

    def _remove_unused_classes(self) -> None:
        """Remove the classes that no node has, such as a misspelt one whose only answer was undone."""
        used_classes = {
            *self.round.dataset_classes,
            *self._answers_io.read_answers(self.answers_path, self.encoding)["label"],
        }
        self.classes = {name: None for name in self.classes if name in used_classes}

    def toggle_random_sampling(self) -> None:
        """Switch between active selection and random sampling."""
        self.is_random_sampling = not self.is_random_sampling
        self.current = self._get_next_node()

    def resolve_class_name(self, text: str) -> str:
        """Return the existing class that matches `text` case-insensitively, or else `text` as a new class."""
        return next((name for name in self.classes if name.casefold() == text.casefold()), text)

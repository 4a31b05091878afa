"""The data source of the Nodes view: first the current frame, then all nodes and columns from the worker."""

import asyncio
import time
from typing import TYPE_CHECKING

from core.errors import GraphlearnError, NotReadyError
from core.inspection.frames import Frame, Scene
from core.inspection.review_query import ReviewQuery, SortOrder
from core.training.events import Status
from core.worker import calls
from core.worker.calls import Call
from tui.input_queue import InputQueue
from tui.state.run_watcher import RunSnapshot

if TYPE_CHECKING:  # it imports pandas, which no other view needs
    from core.inspection.review_list import ReviewList

RETRY_DELAY_SECONDS = 0.4  # while waiting for a model to be saved
# During training, the list is refetched after the longer of MIN_REFRESH_SECONDS and IDLE_TIME_FACTOR times the duration
# of the last fetch.
MIN_REFRESH_SECONDS, IDLE_TIME_FACTOR = 5.0, 10


async def call_with_retry[ResponseT](input_queue: InputQueue, call: Call[ResponseT]) -> ResponseT:
    """Send `call` through `input_queue`, retrying every `RETRY_DELAY_SECONDS` until the model has been saved."""
    while True:
        try:
            return await input_queue.send_call(call)
        except NotReadyError:
            await asyncio.sleep(RETRY_DELAY_SECONDS)


class ReviewListProvider:
    """Fetches and caches the review lists of one run or study."""

    def __init__(self, run_id: str, full_list: calls.NodeList | None = None) -> None:
        self.run_id, self.full_list = run_id, full_list
        self.mislabelled_list: ReviewList | None = None
        self._fetched_state: tuple[Status, int | None] | None = None
        self._is_final = full_list is not None  # whether `full_list` comes from the run's final model
        self._next_fetch_time = 0.0
        self._frame_cache: tuple[Scene, calls.NodeList | None, Frame, ReviewList] | None = None

    @property
    def version(self) -> str | None:
        return self.full_list.model_version if self.full_list else None

    def claim_fetch(self, snapshot: RunSnapshot) -> bool:
        """Return whether a fetch is due, and if so mark it as started.

        A fetch is due once per run state, and periodically during training or after a failed fetch.
        """
        status = snapshot.state.status
        run_state = status, None if status == Status.RUNNING else snapshot.epoch
        if run_state == self._fetched_state and time.monotonic() < self._next_fetch_time:
            return False
        self._fetched_state, self._next_fetch_time = run_state, float("inf")
        return True

    async def fetch_list(self, input_queue: InputQueue, snapshot: RunSnapshot) -> None:
        """Fetch the full list from the worker. Schedule a refetch if that fails or the run is still training."""
        start_time, full_list = time.monotonic(), None
        try:
            full_list = await call_with_retry(input_queue, calls.ListNodes(self.run_id))
        except GraphlearnError:  # keep the frame's list; requesting an explanation reports the error
            pass
        else:
            self.full_list, self._is_final = full_list, not snapshot.state.is_active
        if full_list is None or snapshot.state.status == Status.RUNNING:
            self._next_fetch_time = time.monotonic() + max(
                MIN_REFRESH_SECONDS, IDLE_TIME_FACTOR * (time.monotonic() - start_time)
            )

    def get_review_list(self, snapshot: RunSnapshot | None, query: ReviewQuery) -> "ReviewList | None":
        """Return the list for `query`: the frame's if it shows other weights than the worker has, else the full list.

        A text search uses the full list whenever the frame is only a sample.
        """
        if query.order == SortOrder.MISLABELLED and self.mislabelled_list:
            return self.mislabelled_list
        if snapshot is None or snapshot.scene is None or snapshot.frame is None:
            return self.full_list.review_list if self.full_list else None
        is_same_model = self._is_final and snapshot.frame_mode == "kept"
        if self.full_list and (
            is_same_model or (query.search_text and len(snapshot.scene.ids) < snapshot.scene.sample_count)
        ):
            return self.full_list.review_list
        return self._get_frame_list(snapshot.scene, snapshot.frame)

    def _get_frame_list(self, scene: Scene, frame: Frame) -> "ReviewList":
        from core.inspection.review_list import ReviewList, ReviewRows

        if self._frame_cache and self._frame_cache[0] is scene and self._frame_cache[1] is self.full_list:
            _, _, cached_frame, review_list = self._frame_cache
            review_list = review_list if cached_frame is frame else ReviewList.from_frame(review_list.nodes, frame)
        else:
            review_list = ReviewList.from_frame(
                ReviewRows.from_scene(scene, self.full_list.review_list.nodes if self.full_list else None), frame
            )
        self._frame_cache = scene, self.full_list, frame, review_list
        return review_list

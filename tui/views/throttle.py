"""Rate-limit redraws during training, so that they saturate neither the terminal connection nor the app."""

import time
from collections.abc import Callable

IDLE_TIME_FACTOR = 4  # minimum idle time after a redraw, as a multiple of its duration, so that key presses are handled


class Throttle:
    """Limits redraws to an average of `bytes_per_second` of terminal output."""

    def __init__(self, bytes_per_second: int) -> None:
        self.bytes_per_second = bytes_per_second
        self.is_dirty = False  # whether there are changes to draw
        self._next_draw_time = 0.0

    def draw_if_due(self, draw: Callable[[], int], rate_scale: float, force: bool) -> None:
        """If there are changes, call `draw` once the rate limit allows it, or immediately if `force` is true.

        `draw` returns the number of bytes that it sends. `rate_scale` multiplies `bytes_per_second`.
        """
        if self.is_dirty and ((start_time := time.monotonic()) >= self._next_draw_time or force):
            self.is_dirty, byte_count = False, draw()
            now = time.monotonic()
            self._next_draw_time = now + max(
                byte_count / (self.bytes_per_second * rate_scale), IDLE_TIME_FACTOR * (now - start_time)
            )

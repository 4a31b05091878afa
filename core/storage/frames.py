"""Storage for the Scene and Frames that visualise a run."""

from pathlib import Path

from core import stored_keys
from core.inspection.frames import Frame, Scene
from core.storage import arrays, migration

MIN_FRAME_COUNT, MAX_FRAME_COUNT = 8, 60
MAX_TOTAL_BYTES = 16 * 2**20


class FrameStore:
    """The frame files of one seed.

    Failed reads return None, because the worker may evict a frame, or not have started, while a viewer reads.
    """

    def __init__(self, seed_directory: Path) -> None:
        self.directory = seed_directory / "frames"
        self._scene_path = self.directory / "scene.safetensors"
        self._scene: Scene | None = None

    def _get_frame_path(self, epoch: int) -> Path:
        return self.directory / f"{epoch}.safetensors"

    def list_epochs(self) -> list[int]:
        """Return the epochs that have a stored frame, in ascending order."""
        return sorted(int(path.stem) for path in self.directory.glob("*.safetensors") if path.stem.isdigit())

    def read_scene(self) -> Scene | None:
        """Return the scene, cached after the first successful read, or None if it is unreadable."""
        try:
            self._scene = self._scene or stored_keys.from_stored(Scene, arrays.read_arrays(self._scene_path))
        except (OSError, ValueError, TypeError):
            return None
        return self._scene

    def read_frame(self, epoch: int) -> Frame | None:
        """Return the frame of `epoch`, or None if it is missing or unreadable."""
        try:
            values = arrays.read_arrays(self._get_frame_path(epoch))
            return stored_keys.from_stored(Frame, migration.migrate_frame(values))
        except (OSError, ValueError, TypeError):
            return None

    def write_scene(self, scene: Scene) -> None:
        self.directory.mkdir(exist_ok=True)
        arrays.write_arrays(self._scene_path, stored_keys.to_stored(scene))

    def write_frame(self, frame: Frame) -> int:
        """Write `frame` and return the maximum number of frames of its size that a run may retain."""
        byte_count = arrays.write_arrays(self._get_frame_path(frame.epoch), stored_keys.to_stored(frame))
        return max(MIN_FRAME_COUNT, min(MAX_FRAME_COUNT, MAX_TOTAL_BYTES // byte_count))

    def remove_frame(self, epoch: int) -> None:
        self._get_frame_path(epoch).unlink(missing_ok=True)


def select_epoch_to_evict(epochs: list[int]) -> int:
    """Return the interior element of the sorted `epochs` whose removal leaves the smallest interval.

    Intervals are measured on a square-root scale, so early epochs, which change fastest, stay denser.
    """
    return epochs[min(range(1, len(epochs) - 1), key=lambda index: epochs[index + 1] ** 0.5 - epochs[index - 1] ** 0.5)]

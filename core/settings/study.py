"""The settings that control how trials are executed. Only `budget` and `draws` affect the results."""

from core.settings.declarations import DeclaredSettings, declare_setting


class StudySettings(DeclaredSettings):
    """Parallelism, cluster address, time budget and random search size of a set of trials."""

    workers: int | None = declare_setting(
        None, "Trials at a time (default: one per core or GPU).", "Batch", ge=1, le=1024
    )
    ray: str | None = declare_setting(None, "Run the trials on the Ray cluster at this address.", "Batch")
    budget: float | None = declare_setting(
        None, "Seconds for the trials (default for compare: 90 or more).", "Batch", gt=0
    )
    draws: int | None = declare_setting(
        None, "Sweep this many random points, not the whole grid.", "Batch", ge=1, le=10_000
    )

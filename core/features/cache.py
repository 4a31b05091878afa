"""A small in-process cache of values that are derived from a dataset."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from core.data.dataset import Dataset

MAX_CACHE_ENTRY_COUNT = 10
_cache: OrderedDict[Hashable, Any] = OrderedDict()


def get_cached[T](data: Dataset, key: Hashable, compute: Callable[[], T]) -> T:
    """Return `compute()`, cached by the fingerprint of `data` and `key` for all seeds and models in this process."""
    key = data.fingerprint, key
    _cache[key] = value = _cache.pop(key) if key in _cache else compute()
    while len(_cache) > MAX_CACHE_ENTRY_COUNT:
        _cache.popitem(last=False)
    return value


def clear_cache() -> None:
    """Empty the cache of `get_cached`."""
    _cache.clear()

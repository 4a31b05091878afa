"""Data size limits. Each check runs before the memory is allocated, so oversized data fails fast."""

from core.errors import InputError
from core.memory import get_memory_limit

MAX_NODE_COUNT = 200_000_000
MAX_EDGE_COUNT = 500_000_000
MAX_FEATURE_COUNT = 50_000_000  # columns of a sparse matrix
MAX_CLASS_COUNT = 10_000


def get_max_array_bytes() -> int:
    """Return the size limit of one file or array: half the memory limit, since data is copied at least once."""
    return get_memory_limit() // 2


def check_bytes(byte_count: float, description: str) -> None:
    """Raise InputError if `byte_count` exceeds the limit. `description` is the subject of the message."""
    if byte_count > (limit := get_max_array_bytes()):
        raise InputError(
            f"{description} would take {byte_count / 1e9:,.1f} GB, and the limit on this machine is "
            f"{limit / 1e9:,.1f} GB "
            "(half of its memory). Use a part of the data, a sparse form of it, or a larger machine."
        )


def check_count(count: float, limit: int, description: str) -> None:
    """Raise InputError if `count` exceeds `limit`. `description` is the plural noun for the counted items."""
    if count > limit:
        raise InputError(f"The data has {count:,.0f} {description}, and the limit is {limit:,}.")


def check_graph_size(node_count: int, edge_count: float, bytes_per_node: int = 32) -> None:
    """Raise InputError if `node_count`, `edge_count` or the estimated memory exceeds its limit."""
    check_count(node_count, MAX_NODE_COUNT, "nodes")
    check_count(edge_count, MAX_EDGE_COUNT, "edges")
    check_bytes(
        bytes_per_node * node_count + 24 * edge_count, f"A graph of {node_count:,} nodes and {edge_count:,.0f} edges"
    )

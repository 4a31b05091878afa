"""Map the string ids of an edge list to node indices. This dominates the time to read a large file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.io.tables.cells import Cells


def factorize_endpoints(sources: Cells, targets: Cells) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Return the unique ids, and `sources` and `targets` as indices into them.

    Ids are sorted by value if all are integers, and otherwise by first appearance.
    """
    if not len(sources):
        return pd.Index([], dtype="str"), np.empty(0, np.int32), np.empty(0, np.int32)
    encoded = pa.chunked_array([*sources.text.chunks, *targets.text.chunks]).dictionary_encode()
    ids = encoded.chunks[0].dictionary
    endpoint_codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]).reshape(2, -1)
    order = pd.unique(endpoint_codes.T.ravel())
    if all(pc.all(pc.match_substring_regex(id_subset, "^[0-9]{1,18}$")).as_py() for id_subset in (ids[:100], ids)):
        order = order[np.argsort(ids.cast(pa.int64()).to_numpy()[order], kind="stable")]
    node_indices = np.empty(len(ids), np.int32)
    node_indices[order] = np.arange(len(ids))
    source_indices, target_indices = node_indices[endpoint_codes]
    return pd.Index(pd.array(ids.take(order), dtype="str")), source_indices, target_indices

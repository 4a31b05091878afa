"""Export predictions as a pathpyG graph, or as pathpyG's interactive HTML page or TikZ picture."""

import colorsys
import html
import json
import logging.config
import re
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from core import files
from core.data.dataset import Dataset
from core.data.key_matching import match_keys
from core.errors import InputError, import_extra

MAX_EDGE_COUNT = 200_000  # the practical limit of a browser or TeX is lower still
STANDARD_COLUMNS = ("id", "side", "name", "split", "label", "predicted", "confidence")
TEX_ESCAPES = {character: "\\" + character for character in "#$%&_{}"} | {
    character: rf"\symbol{{{ord(character)}}}" for character in "\\^~<>|[]"
}


def _import_pathpyg() -> ModuleType:
    # On import, pathpyG loads a logging configuration that writes a file in the working directory, logs to stdout and
    # disables the user's loggers.
    with mock.patch.object(logging.config, "fileConfig"):
        return import_extra("pathpyG", "pathpyg")


def _build_graph(data: Dataset, ids: list[str]) -> Any:
    if data.adjacency is None:
        raise InputError(f"{data.name} is a plain table, and pathpyG needs a graph.")
    pathpyg = _import_pathpyg()
    from_numpy = import_extra("torch", "pathpyg").from_numpy  # already imported by pathpyG
    pyg = import_extra("torch_geometric", "pathpyg")
    entries = data.adjacency.tocoo()
    endpoints = from_numpy(np.array(entries.coords, np.int64))
    edge_index = pyg.EdgeIndex(endpoints, sparse_size=entries.shape, is_undirected=True)
    weights = {"edge_weight": from_numpy(entries.data.copy())} if (entries.data != 1).any() else {}
    pyg_data = pyg.data.Data(edge_index=edge_index, num_nodes=len(data), **weights)
    return pathpyg.Graph(pyg_data, mapping=pathpyg.IndexMap(ids))


def _align_predictions(data: Dataset, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `predictions` in node order. Of columns with one name the first is used, as a class may reuse it."""
    if not {"id", "predicted"} <= set(predictions.columns):
        raise InputError("pathpyG shows predicted classes, and these predictions have none.")
    columns = predictions.loc[:, ~predictions.columns.duplicated()]
    ids = columns["id"].astype("str") if data.ids.is_unique else columns["side"] + ":" + columns["id"].astype("str")
    row_indices = match_keys(data.unique_ids, pd.Index(ids, dtype="str")).indices
    if (row_indices < 0).any():
        raise InputError(f"There is no prediction for the node {data.ids[row_indices < 0][0]!r}.")
    return predictions.iloc[row_indices]


def to_pathpyg(data: Dataset, predictions: pd.DataFrame) -> Any:
    """Convert `data` and its `predictions` to an undirected pathpyG graph.

    Node attributes: node_split, node_label, node_predicted, node_confidence and node_probability_CLASS.
    """
    graph, aligned_predictions = _build_graph(data, data.unique_ids.tolist()), _align_predictions(data, predictions)
    tensor = import_extra("torch", "pathpyg").tensor
    for (name, column), is_duplicate in zip(
        aligned_predictions.items(), aligned_predictions.columns.duplicated(), strict=True
    ):
        attribute = f"node_{name}" if name in STANDARD_COLUMNS and not is_duplicate else f"node_probability_{name}"
        if column.dtype.kind == "f":
            graph.data[attribute] = tensor(column.to_numpy(np.float32))
        elif attribute != "node_id":
            graph.data[attribute] = column.astype("str").fillna("").to_numpy(str)
    return graph


def plot_pathpyg(data: Dataset, predictions: pd.DataFrame, path: str | Path) -> Path:
    """Plot `data`, coloured by predicted class, to `path`: an .html page or a .tex picture."""
    output_path = files.check_output_path(path, data.provenance.files)
    suffix = output_path.suffix.lower()
    if suffix not in (".html", ".tex"):
        raise InputError(f"Cannot infer the format of {output_path.name}. End its name in .html or .tex.")
    if not 0 < (edge_count := data.summary.edges or 0) <= MAX_EDGE_COUNT:
        raise InputError(f"pathpyG draws graphs of 1 to {MAX_EDGE_COUNT:,} edges, and {data.name} has {edge_count:,}.")
    # pathpyG inserts ids into JavaScript and TeX without escaping, so it is given placeholders, which are replaced with
    # escaped ids below.
    placeholder_prefix = f"n{secrets.token_hex(4)}x"
    placeholder_ids = [f"{placeholder_prefix}{node}" for node in range(len(data))]
    graph, aligned_predictions = _build_graph(data, placeholder_ids), _align_predictions(data, predictions)
    predicted = aligned_predictions[["predicted"]].iloc[:, 0].astype("str").tolist()  # a class may have this name too
    colors = _assign_class_colors(list(dict.fromkeys([*data.classes, *predicted])))
    style: dict[str, Any] = {"node_color": [colors[name] for name in predicted], "edge_size": 1}
    if data.positions is not None:
        style["layout"] = dict(zip(placeholder_ids, data.positions.tolist(), strict=True))
    ids = data.ids.tolist()
    with files.write_user_file(output_path) as temporary_path, TemporaryDirectory() as directory:
        plot_path = Path(directory, f"graph{suffix}")
        _import_pathpyg().plot(graph, filename=str(plot_path), show_labels=len(data) <= 200, **style)
        text = plot_path.read_text(encoding="utf-8")
        if suffix == ".html":
            text = _render_html_header(data.name, colors) + re.sub(
                rf"{placeholder_prefix}(\d+)", lambda match: _escape_javascript(ids[int(match[1])]), text
            )
        else:
            text = re.sub(
                rf"\${placeholder_prefix}(\d+)\$", lambda match: _escape_tex(ids[int(match[1])]), text
            ).replace(placeholder_prefix, "n")
        temporary_path.write_text(text, encoding="utf-8")
    return output_path


def _assign_class_colors(classes: list[str]) -> dict[str, str]:
    rgb_colors = (colorsys.hsv_to_rgb((0.58 + index / len(classes)) % 1, 0.7, 0.85) for index in range(len(classes)))
    return {
        name: "#" + bytes(round(255 * channel) for channel in rgb).hex()
        for name, rgb in zip(classes, rgb_colors, strict=True)
    }


def _render_html_header(name: str, colors: dict[str, str]) -> str:
    legend = " ".join(
        f'<span style="color:{color}">●</span> {html.escape(class_name)}' for class_name, color in colors.items()
    )
    return f'<!doctype html>\n<meta charset="utf-8">\n<title>{html.escape(name)}</title>\n<p>Predicted: {legend}</p>\n'


def _escape_javascript(text: str) -> str:
    return re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text)[1:-1])


def _escape_tex(text: str) -> str:
    return r"{\texttt{" + "".join(TEX_ESCAPES.get(character, character) for character in " ".join(text.split())) + "}}"

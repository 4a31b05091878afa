import io
import json
import os
import pickle
import threading
import zipfile

import pytest

from core import files
from core.datasets import download, netzschleuder, planetoid
from core.datasets.loader import load, load_source
from core.errors import InputError


@pytest.fixture(autouse=True)
def unset_data_directory(monkeypatch):
    monkeypatch.delenv("GRAPHLEARN_DATA", raising=False)


def list_cached_files():
    return [path.name for path in files.get_cache_directory().rglob("*") if path.is_file()]


def test_cora_is_downloaded_once_and_again_if_the_cache_is_damaged(data_directory, mock_server):
    mock_server.replies = {
        f"/{path.name}": path.read_bytes() for path in (data_directory / "planetoid").glob("ind.cora.*")
    }
    reports = []
    first = load("cora", progress=lambda *report: reports.append(report))
    assert len(first) == 2708 and ("Downloading ind.cora.graph", 1) in reports
    mock_server.requests.clear()
    (files.get_cache_directory() / "planetoid/ind.cora.tx").write_bytes(b"damaged")
    assert load("cora").fingerprint == first.fingerprint
    assert mock_server.requests == ["/ind.cora.tx"]


def send_truncated_response(handler):
    handler.send_headers(200, 1000)
    handler.wfile.write(b"x" * 500)


def wait_without_responding(handler):
    threading.Event().wait(0.5)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"<html>Sign in</html>", "web page"),
        (send_truncated_response, "interrupted"),
        (None, "404"),
        (wait_without_responding, "timed out"),
    ],
)
def test_a_failed_download_suggests_the_data_directory_and_caches_nothing(mock_server, monkeypatch, reply, cause):
    if reply is wait_without_responding:
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    mock_server.replies["/ind.cora.y"] = reply
    with pytest.raises(InputError, match=f"{cause}.*planetoid/ind.cora.y.*GRAPHLEARN_DATA"):
        load("cora")
    assert list_cached_files() == []


@pytest.mark.parametrize(("failure_count", "is_successful"), [(2, True), (download.RETRY_COUNT + 1, False)])
def test_a_503_is_retried(mock_server, monkeypatch, failure_count, is_successful):
    def send_response(handler):
        handler.send_headers(503 if len(mock_server.requests) <= failure_count else 200, 9)
        handler.wfile.write(b'["towns"]')

    monkeypatch.setattr(download, "RETRY_BACKOFF_SECONDS", 0)
    mock_server.replies["/api/nets"] = send_response
    if is_successful:
        assert netzschleuder.fetch_catalog() == ["towns"]
    else:
        with pytest.raises(InputError, match="answered 503"):
            netzschleuder.fetch_catalog()
    assert len(mock_server.requests) == failure_count + is_successful


def test_a_damaged_offline_copy_is_named(tmp_path, monkeypatch):
    (tmp_path / "planetoid").mkdir()
    (tmp_path / "planetoid/ind.cora.y").write_text("nonsense")
    monkeypatch.setenv("GRAPHLEARN_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"ind\.cora\.y is damaged"):
        load("cora")


def test_a_planetoid_pickle_can_call_nothing_else(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for part in planetoid.PLANETOID_SUFFIXES:
        (tmp_path / f"ind.mine.{part}").write_bytes(pickle.dumps(DirectoryCreator()))
    with pytest.raises(InputError, match="mkdir, which is not allowed"):
        load(tmp_path)
    assert not (tmp_path / "made").exists()


def build_network_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("edges.csv", "# source, target\r\n1,0\r\n2,1\r\n")
        rows = [r'0,"The \"Duke\", Sr",1', "1,b,1", "2,c,2", "3,lonely,2"]
        lines = [f'{row},"array([{index}.5, -1.  ])"\r\n' for index, row in enumerate(rows)]
        archive.writestr("nodes.csv", "# index, name, groups, _pos\r\n" + "".join(lines))
    return buffer.getvalue()


@pytest.fixture
def netzschleuder_server(mock_server):
    mock_server.replies = {
        "/api/nets": b'["town", "club", "closed"]',
        "/api/net/town": json.dumps({"title": "A town", "description": "Who knows whom", "nets": ["town"]}).encode(),
        "/api/net/club": b'{"nets": ["77", "78"]}',
        "/api/net/closed": b'{"nets": ["closed"], "restricted": true}',
        "/net/town/files/town.csv.zip": build_network_archive(),
        "/net/club/files/77.csv.zip": build_network_archive(),
        "/net/club/files/78.csv.zip": build_network_archive()[:200],
    }
    return mock_server


@pytest.mark.parametrize("name", ["town", "club/77"])
def test_netzschleuder_by_name_is_fetched_once(netzschleuder_server, name, get_edges):
    data = load(f"netzschleuder:{name}")
    assert get_edges(data) == {("0", "1"): 1, ("1", "2"): 1}
    assert list(data.names) == ['The "Duke", Sr', "b", "c", "lonely"]
    assert (data.target.name, data.table, data.positions[3].tolist()) == ("groups", None, [3.5, -1])
    netzschleuder_server.requests.clear()
    assert load_source(data.provenance.source).fingerprint == data.fingerprint
    assert netzschleuder_server.requests == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("twon", "Did you mean 'town'"),
        ("club", "netzschleuder:club/77, netzschleuder:club/78"),
        ("club/79", "Choose from: 77, 78"),
        ("club/78", "damaged"),
        ("closed", "token"),
        ("..", "Name a network"),
        ("", "Name a network"),
    ],
)
def test_netzschleuder_errors(netzschleuder_server, name, message):
    with pytest.raises(InputError, match=message):
        load(f"netzschleuder:{name}")
    assert not [file for file in list_cached_files() if ".zip" in file]


def test_the_catalogue_is_cached_refreshed_and_survives_an_outage(netzschleuder_server):
    assert netzschleuder.fetch_catalog() == netzschleuder.fetch_catalog() == ["closed", "club", "town"]
    assert netzschleuder_server.requests == ["/api/nets"]
    assert netzschleuder.fetch_metadata("town")["description"] == "Who knows whom"
    os.utime(files.get_cache_directory() / netzschleuder.CATALOG_CACHE_PATH, (0, 0))
    netzschleuder_server.replies["/api/nets"] = b"<html>Down for repairs</html>"
    assert netzschleuder.fetch_catalog() == ["closed", "club", "town"]
    netzschleuder_server.replies["/api/nets"] = b'["new"]'
    assert netzschleuder.fetch_catalog() == ["new"]


def test_recorded_netzschleuder_responses(data_directory, mock_server):
    directory = data_directory / "netzschleuder"
    mock_server.replies = {f"/api/net/{path.stem}": path.read_bytes() for path in (directory / "api").iterdir()}
    mock_server.replies["/net/karate/files/77.csv.zip"] = (directory / "karate-77-rebuilt.csv.zip").read_bytes()
    assert netzschleuder.fetch_metadata("karate")["title"] == "Zachary Karate Club"
    assert netzschleuder.fetch_metadata("polbooks")["nets"] == ["polbooks"]
    assert (load("netzschleuder:karate/77").adjacency != load("karate").adjacency).nnz == 0

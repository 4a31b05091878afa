import io
import json
import shutil
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core.storage.run import list_runs
from core.storage.study import StudyDirectory
from core.worker.client import WorkerPool


def _build_network_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(
            "edges.csv", "# source, target\n" + "".join(f"{index},{(index + 1) % 12}\n" for index in range(12))
        )
        archive.writestr("nodes.csv", "# index, groups\n" + "".join(f"{index},{index // 6}\n" for index in range(12)))
    return content.getvalue()


RESPONSES = {
    "/api/nets": json.dumps(["dolphins", "rings", "ringtones"]).encode(),
    "/api/net/rings": json.dumps({"title": "Two [/rings]", "description": "Made up.", "nets": ["a", "b"]}).encode(),
    "/net/rings/files/b.csv.zip": _build_network_archive(),
}


class NetzschleuderHandler(BaseHTTPRequestHandler):
    """Mock Netzschleuder server. It is also the proxy for all other addresses, and rejects requests for them."""

    def do_GET(self):
        body = RESPONSES.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def loopback_environment():
    """Environment variables that route every download to the mock server on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), NetzschleuderHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        proxies = {"https_proxy": url, "http_proxy": url, "no_proxy": "127.0.0.1"}
        yield {"GRAPHLEARN_NETZSCHLEUDER": url} | proxies | {name.upper(): value for name, value in proxies.items()}
        server.shutdown()


@pytest.fixture(autouse=True)
def mock_downloads(loopback_environment, monkeypatch):
    for name, value in loopback_environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def session_workers(tmp_path_factory):
    with WorkerPool() as workers:
        yield workers, tmp_path_factory.mktemp("home")


@pytest.fixture
def backend(session_workers, storage_root, mock_downloads, monkeypatch, tmp_path):
    """Workers reused across tests. They keep their initial storage root, so it is emptied after each test."""
    workers, session_root = session_workers
    monkeypatch.setenv("GRAPHLEARN_HOME", str(session_root))
    monkeypatch.delenv("GRAPHLEARN_DATA", raising=False)
    workers.warm_up()
    monkeypatch.chdir(tmp_path)
    yield workers
    while active_runs := [entry.run for entry in list_runs() if entry.state.is_active]:
        for run in active_runs:
            run.request_stop()
        time.sleep(0.05)
    while any(study.read_state().is_active for study in StudyDirectory.list_all()):
        time.sleep(0.05)
    for name in ("runs", "batches", "downloads", "presets"):
        shutil.rmtree(session_root / name, ignore_errors=True)
    (session_root / "app.json").unlink(missing_ok=True)

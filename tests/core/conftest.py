import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core.datasets import planetoid
from tests.support.runs import forked_workers  # noqa: F401


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        reply = self.server.replies.get(self.path)
        if callable(reply):
            reply(self)
            return
        body = b"<html>Not found</html>" if reply is None else reply
        self.send_headers(404 if reply is None else 200, len(body))
        self.wfile.write(body)

    def send_headers(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def loopback_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHandler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.fixture(autouse=True)
def mock_server(loopback_server, monkeypatch):
    """Mock of every download host, in every test. `replies` maps a path to bytes or to a handler function."""
    loopback_server.replies, loopback_server.requests = {}, []
    url = f"http://127.0.0.1:{loopback_server.server_port}"
    monkeypatch.setattr(planetoid, "URL", url)
    monkeypatch.setenv("GRAPHLEARN_NETZSCHLEUDER", url)
    return loopback_server


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture(scope="session")
def get_edges():
    """Function that returns a Dataset's edges as {(id, id): weight}, with the smaller id first."""

    def get_edge_weights(data):
        entries = data.adjacency.tocoo()
        assert (data.adjacency != data.adjacency.T).nnz == 0
        pairs = zip(data.ids[entries.row], data.ids[entries.col], entries.data.tolist(), strict=True)
        return {(source, target): weight for source, target, weight in pairs if source <= target}

    return get_edge_weights


@pytest.fixture(scope="session")
def get_labels():
    return lambda data: {
        node: data.classes[code] for node, code in zip(data.ids, data.target.values, strict=True) if code >= 0
    }

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        body(self.wfile) if callable(body) else self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.pages, self.asked = {}, []

    def page(self, path, body, kind="text/html", status=200, **headers):
        body = json.dumps(body) if isinstance(body, dict) else body
        self.pages[path] = status, {"Content-Type": kind, **headers}, body.encode() if isinstance(body, str) else body
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, request, client_address):
        """A client that has read enough hangs up."""


@pytest.fixture
def site():
    """A web server on loopback."""
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()

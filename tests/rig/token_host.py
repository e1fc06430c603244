"""A TLS server on loopback that wants a token, and a user's own proxy that leads every name to it."""

import base64
import contextlib
import gzip
import io
import json
import re
import select
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = ("localhost", "git.invalid", "api.invalid", "other.invalid")


def issue(directory):
    """Write `authority.pem`, and `server.pem` with its key."""
    directory.mkdir(parents=True, exist_ok=True)
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    authority = ["-subj", "/CN=Company", "-keyout", "authority.key", "-out", "authority.pem"]
    authority += ["-addext", "keyUsage=keyCertSign"]
    server = ["-subj", "/CN=server", "-CA", "authority.pem", "-CAkey", "authority.key"]
    server += ["-addext", "basicConstraints=CA:FALSE", "-keyout", "server.key", "-out", "server.pem"]
    server += ["-addext", f"subjectAltName=IP:127.0.0.1,{','.join(f'DNS:{name}' for name in NAMES)}"]
    for words in (authority, server):
        subprocess.run([*new, *words], cwd=directory, check=True, capture_output=True)
    return directory / "authority.pem"


def npm_package():
    manifest, packed = json.dumps({"name": "thing", "version": "1.0.0"}).encode(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return gzip.compress(packed.getvalue(), mtime=0)


def wheel():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("thing-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: thing\nVersion: 1.0\n")
        archive.writestr("thing-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("thing-1.0.dist-info/RECORD", "")
    return packed.getvalue()


class Host(BaseHTTPRequestHandler):
    """GitHub's API, an npm registry and a Python index. `server.routes` has the test's own paths, open to all."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.command, self.path, self.headers, self.body))
        if route := self.server.routes.get(self.path.partition("?")[0]):
            return route(self)
        if self.login() not in self.server.tokens:
            return self.reply(b"{}", 401, {"WWW-Authenticate": 'Basic realm="x"'})
        if self.path.endswith(".tgz"):
            return self.reply(npm_package())
        if self.path.endswith(".whl"):
            return self.reply(wheel(), headers={"Content-Type": "application/zip"})
        if self.path.startswith("/simple/"):
            return self.reply(b'<a href="/thing-1.0-py3-none-any.whl">x</a>', headers={"Content-Type": "text/html"})
        version = {"name": "thing", "version": "1.0.0", "dist": {"tarball": f"https://{self.headers['Host']}/t.tgz"}}
        answer = {"name": "thing", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}, "login": "octocat"}
        return self.reply(json.dumps(answer).encode())

    do_POST = do_HEAD = do_TRACE = do_GET

    def login(self):
        scheme, _, value = (self.headers["Authorization"] or self.headers["Private-Token"] or "").rpartition(" ")
        return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value

    def reply(self, body, status=200, headers=None, reason=None):
        if status == 200 and (asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "")):
            first = int(asked[1]) if asked[1] else max(0, len(body) - int(asked[2]))
            last = min(int(asked[2]), len(body) - 1) if asked[1] and asked[2] else len(body) - 1
            headers = {**(headers or {}), "Content-Range": f"bytes {first}-{last}/{len(body)}"}
            status, body = 206, body[first : last + 1]
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}, reason)
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin(self, status, headers, reason=None):
        self.send_response(status, reason)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


class UsersProxy(Host):
    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers["Proxy-Authorization"]))
        self.begin(200, {})
        self.close_connection = True
        splice(self.connection, self.server.leads_to)


def splice(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        other = {client: server, server: client}
        while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
            other[source].sendall(data)


class QuietServer(ThreadingHTTPServer):
    def handle_error(self, *_):
        """Clients that are refused hang up at any point."""


@contextlib.contextmanager
def serving(handler, certificates=None, **attributes):
    with QuietServer(("127.0.0.1", 0), handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        vars(server).update({"seen": [], "routes": {}, "tokens": set(), **attributes})
        server.place = f"localhost:{server.server_port}"
        server.url = f"https://{server.place}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()

"""A real sshd and a TLS server with `git http-backend` and an LFS store, on loopback. Both demand a login."""

import base64
import contextlib
import json
import os
import pwd
import re
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.rig.lived_in import SECRET_MARK

PASSWORD = f"{SECRET_MARK}0git"
LFS_TOKEN = f"{SECRET_MARK}0lfs"
_LOGIN = "Basic " + base64.b64encode(f"tester:{PASSWORD}".encode()).decode()


class GitServers:
    """They serve `root/NAME.git`. The machine's user is set up to log in to both."""

    def __init__(self, machine):
        self.machine = machine
        self.root = machine.path("~/servers")  # absent in a seat
        self.lfs = self.root / "lfs"
        self.lfs.mkdir(parents=True)
        self.speaks_version_2 = True
        self.locks = {}
        """The owner of each locked path, or None for a server without locks."""
        self._running = contextlib.ExitStack()

    def __enter__(self):
        self._start_https()
        self._start_ssh()
        return self

    def __exit__(self, *error):
        self._running.close()

    def url(self, transport, name="app"):
        if transport == "ssh":
            return f"forge:{self.root}/{name}.git"
        return f"https://localhost:{self.https_port}/{name}.git"

    def git(self, *words, name="app"):
        return self.machine.run("git", "-C", self.root / f"{name}.git", *words).stdout.strip()

    def create(self, name="app"):
        """A repository with one commit on `main`."""
        self.machine.run("git", "init", "--quiet", "--bare", "--template=", self.root / f"{name}.git")
        self.git("config", "receive.advertisePushOptions", "true", name=name)
        self.add_commit(name)

    def add_commit(self, name="app"):
        script = 'git update-ref refs/heads/main "$(git commit-tree -m "$0" $(git for-each-ref --format="-p %(objectname)" refs/heads/main) "$(git mktree)")"'  # noqa: E501
        self.machine.run("sh", "-c", script, f"Work on {name}", cwd=self.root / f"{name}.git")
        return self.git("rev-parse", "main", name=name)

    def _serve(self, server):
        server.servers, server.daemon_threads = self, True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self._running.enter_context(server)
        self._running.callback(server.shutdown)
        return server.server_address[1]

    def _start_https(self):
        key, certificate = self.root / "tls.key", self.root / "tls.pem"
        kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=localhost"]
        names = ["-addext", "subjectAltName=DNS:localhost"]
        self.machine.run("openssl", "req", "-x509", *kind, *names, "-keyout", key, "-out", certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Https)
        server.handle_error = lambda *_: None  # clients hang up as they please
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        self.https_port = self._serve(server)
        shutil.copy(certificate, self.machine.root / "authority.pem")
        self.machine.write("~/.git-credentials", f"https://tester:{PASSWORD}@localhost:{self.https_port}\n", 0o600)
        self.machine.run("git", "config", "--global", "credential.helper", "store")
        self.machine.run("git", "config", "--global", "http.sslCAInfo", self.machine.root / "authority.pem")

    def _start_ssh(self):
        self.key = self.machine.path("~/.ssh/forge")
        self.key.parent.mkdir(mode=0o700, exist_ok=True)
        for key in (self.key, self.root / "host"):
            self.machine.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        answer = {"href": f"https://localhost:{self.https_port}/app.git/info/lfs", "header": {"Token": LFS_TOKEN}}
        self.machine.write(self.root / "bin/git-lfs-authenticate", f"#!/bin/sh\necho '{json.dumps(answer)}'\n", 0o755)
        settings = [
            *(f"HostKey {self.root}/host", f"AuthorizedKeysFile {self.key}.pub", "StrictModes no", "UsePAM no"),
            *("AcceptEnv GIT_PROTOCOL", f"SetEnv PATH={self.root}/bin:/usr/bin:/bin HOME={self.root}"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no", "KexAlgorithms curve25519-sha256"),
        ]
        self.machine.write(self.root / "sshd_config", "\n".join(settings) + "\n")
        self.ssh_port = self._serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Ssh))
        host_key = self.machine.read(self.root / "host.pub")
        known = self.machine.write("~/.ssh/known_hosts", f"[127.0.0.1]:{self.ssh_port} {host_key}")
        lines = [
            *("Host forge", "HostName 127.0.0.1", f"Port {self.ssh_port}", f"User {pwd.getpwuid(os.getuid()).pw_name}"),
            *(f"IdentityFile {self.key}", f"UserKnownHostsFile {known}"),
        ]
        self.machine.write("~/.ssh/config", "\n".join(lines) + "\n", 0o600)


class _Ssh(socketserver.BaseRequestHandler):
    """One sshd for each connection, as inetd starts it, so that no port has to be guessed."""

    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = ["/usr/sbin/sshd", "-i", "-f", self.server.servers.root / "sshd_config"]
        subprocess.run(command, stdin=self.request, stdout=self.request, stderr=subprocess.DEVNULL)


class _Https(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self._body()
        if self.headers["Authorization"] != _LOGIN and self.headers["Token"] != LFS_TOKEN:
            self._answer(401, b"{}", {"WWW-Authenticate": 'Basic realm="git"'})
        elif "/info/lfs/" in self.path:
            self._answer(*self._lfs(body), {"Content-Type": "application/vnd.git-lfs+json"})
        else:
            self._git(body)

    do_POST = do_PUT = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _lfs(self, body):
        store = self.server.servers.lfs
        if "/locks" in self.path and self.server.servers.locks is not None:
            status, answer = self._locks(json.loads(body or "{}"))
            return status, json.dumps(answer).encode()
        if self.path.endswith("/objects/batch"):
            asked, objects = json.loads(body), []
            for each in asked["objects"]:
                href = f"https://localhost:{self.server.server_port}/info/lfs/stored/{each['oid']}"
                action = {"actions": {asked["operation"]: {"href": href, "header": {"Token": LFS_TOKEN}}}}
                is_missing = asked["operation"] == "download" and not (store / each["oid"]).exists()
                objects.append(each | ({"error": {"code": 404, "message": "No such object"}} if is_missing else action))
            return 200, json.dumps({"objects": objects}).encode()
        if stored := re.search("/stored/([0-9a-f]{64})$", self.path):
            if self.command == "GET":
                return 200, (store / stored[1]).read_bytes()
            (store / stored[1]).write_bytes(body)
            return 200, b""
        return 404, b"{}"

    def _locks(self, asked):
        owners, last = self.server.servers.locks, self.path.partition("?")[0].split("/")[-2:]

        def lock(path):
            when = "2020-01-01T00:00:00Z"
            return {"id": path.encode().hex(), "path": path, "owner": {"name": owners[path]}, "locked_at": when}

        if self.command == "GET":
            wanted = dict(parse_qsl(self.path.partition("?")[2]))
            fits = [
                each for each in map(lock, owners) if all(wanted.get(k, each[k]) == each[k] for k in ("id", "path"))
            ]
            return 200, {"locks": fits}
        if last[1] == "verify":
            ours = [lock(path) for path, owner in owners.items() if owner == "tester"]
            return 200, {"ours": ours, "theirs": [each for each in map(lock, owners) if each not in ours]}
        path = bytes.fromhex(last[0]).decode() if last[1] == "unlock" else asked["path"]
        if owners.setdefault(path, "tester") != "tester" and not asked.get("force"):
            return 409, {"message": f"{owners[path]} holds it"}
        answer = {"lock": lock(path)}
        if last[1] == "unlock":
            del owners[path]
        return 200, answer

    def _git(self, body):
        servers = self.server.servers
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(servers.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": (self.headers["Git-Protocol"] or "") * servers.speaks_version_2,
        }
        with subprocess.Popen(["git", "http-backend"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cgi:
            threading.Thread(target=lambda: (cgi.stdin.write(body), cgi.stdin.close()), daemon=True).start()
            headers = dict(line.decode().strip().split(": ", 1) for line in iter(cgi.stdout.readline, b"\r\n"))
            self.send_response(int(headers.pop("Status", "200").split()[0]))
            headers.pop("Content-Length", None)
            for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
                self.send_header(name, value)
            self.end_headers()
            while data := cgi.stdout.read1(1 << 20):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")

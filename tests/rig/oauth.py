"""A loopback OAuth server, with a model and an MCP server that take only its latest token."""

import json
from urllib.parse import parse_qs, urlsplit

from supervisor.doctor.mock_model import Handler
from tests.rig.mock_model import MockModel, Reply, as_json
from tests.rig.remote_mcp import mcp_reply


class Issuer(MockModel):
    """A refresh token works once, so a client that loses the next one is logged out."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.serial = 0
        self.is_expired = True
        self.grants = []
        """The form of each request that got a token."""

    @property
    def refresh_token(self):
        return f"refresh-{self.serial}"

    def issue(self, form):
        if form["grant_type"] == "refresh_token" and form["refresh_token"] != self.refresh_token:
            return as_json({"error": "invalid_grant"}, 400)
        self.serial, self.is_expired = self.serial + 1, False
        self.grants.append(form)
        tokens = {"access_token": f"access-{self.serial}", "refresh_token": self.refresh_token}
        return as_json(tokens | {"token_type": "Bearer", "expires_in": 3600})

    def answer(self, path, body):
        path = urlsplit(path).path
        if "oauth-protected-resource" in path:
            return as_json({"resource": f"{self.url}/mcp", "authorization_servers": [self.url]})
        if "oauth-authorization-server" in path:
            endpoints = {
                f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "registration")
            }
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return as_json({"issuer": self.url, **endpoints, **supported})
        if path == "/registration":
            return as_json(body | {"client_id": "registered"}, 201)
        if path == "/authorization":
            return Reply("text/plain", "", 302)
        if path == "/token":
            return self.issue({key: value for key, (value,) in parse_qs(body["raw"]).items()})
        return None

    def serve(self, path, body, bearer):
        if self.is_expired or bearer != f"Bearer access-{self.serial}":
            return as_json({"error": "invalid_token"}, 401)
        if path != "/mcp":
            return super().answer(path.replace("invocations", "completions"), body)
        return mcp_reply(body, "ping_guarded")


class _Handler(Handler):
    def do_POST(self):
        raw = self.read_body().decode()
        body = json.loads(raw) if raw.startswith("{") else {"raw": raw} if raw else {}
        issuer = self.server
        reply = issuer.answer(self.path, body) or issuer.serve(self.path, body, self.headers["Authorization"])
        self.send_response(reply.status)
        if reply.status == 401:
            self.send_header(
                "WWW-Authenticate", f'Bearer resource_metadata="{issuer.url}/.well-known/oauth-protected-resource"'
            )
        if reply.status == 302:
            query = parse_qs(urlsplit(self.path).query)
            self.send_header("Location", f"{query['redirect_uri'][0]}?code=code&state={query['state'][0]}")
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.text.encode())))
        self.end_headers()
        self.wfile.write(reply.text.encode())

    do_GET = do_POST

"""The calls that a machine makes to the server."""

import json
import ssl
import time
from typing import Any

import httpx2

from policies.config.layers import Document
from policies.errors import Failure
from policies.formats.documents import validate
from supervisor.sync.login import VARIABLE, ServerLogin, checked_token
from supervisor.sync.protocol import MAX_BODY_BYTES, CheckIn, Issued, Pulled, Receipt, Report, Reported

TIMEOUT_SECONDS = 30
_MAX_ANSWER_BYTES = 4 * MAX_BODY_BYTES
_UNTRUSTED = "check the address, and for a private authority name its certificate in SSL_CERT_FILE"


class StaleRevision(Failure):
    """Somebody else saved since we pulled."""


class UnknownToken(Failure):
    """The server does not accept the token."""


class Client:
    def __init__(self, login: ServerLogin) -> None:
        self.login = login
        encrypted = login.server.startswith("https:")
        try:
            self.http = httpx2.Client(
                base_url=login.server,
                headers={"Authorization": f"Bearer {login.token}", "Accept-Encoding": "identity"},
                timeout=TIMEOUT_SECONDS,
                follow_redirects=False,
                # A proxy would carry a loopback request, token and all, off the machine in the clear.
                trust_env=encrypted,
                verify=encrypted
                and _trusting(login.authority),  # plain HTTP has no use for the trust store, which is slow to load
            )
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
            # The error's text can hold the proxy's password.
            problem = f"cannot set up HTTPS ({type(error).__name__})"
            raise Failure(f"{problem}; check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE") from None

    def pull(self, workspace: str | None) -> Pulled:
        answer = self._call("GET", "/api/pull", params={"workspace": workspace} if workspace else None)
        return validate(Pulled, answer, f"the answer of {self.login.server}")

    def put(self, workspace: str | None, document: Document, revision: int) -> None:
        """Replace the user's document, or a workspace's, if it is still at `revision`."""
        headers = {"If-Match": f'"{revision}"'}
        self._call("PUT", _place(workspace), params={"overruled": "keep"}, json=document, headers=headers)

    def earlier(self, workspace: str | None, revision: int) -> Any:
        """The user's document, or a workspace's, as it was at `revision`."""
        return self._call("GET", f"{_place(workspace)}/history/{revision}")

    def report(self, machine: CheckIn, records: list[Reported]) -> Receipt:
        answer = self._call("POST", "/api/reports", json=Report(machine=machine, records=records).model_dump())
        return validate(Receipt, answer, f"the answer of {self.login.server}")

    def token_for_link(self, label: str) -> str:
        """Spend the sign-in link that stands in this client's login."""
        return self._issued("/api/join", label=label[:100])

    def sign_in_link(self) -> str:
        return f"{self.login.server}/login#{checked_token(self.login.server, self._issued('/api/links'))}"

    def _issued(self, path: str, **params: str) -> str:
        return validate(Issued, self._call("POST", path, params=params), f"the answer of {self.login.server}").secret

    def _call(self, method: str, path: str, **options: Any) -> Any:
        server, body, deadline = self.login.server, bytearray(), time.monotonic() + TIMEOUT_SECONDS
        try:
            with self.http.stream(method, path, **options) as response:
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        raise Failure(f"the answer of {server} is too long or too slow; check the address")
        except httpx2.HTTPError as error:
            remedy = _UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else "check that it is running"
            raise Failure(f"cannot reach {server}: {str(error) or 'no answer'}; {remedy}") from None
        if response.is_redirect:
            raise Failure(f"{server} redirects, and a token follows no redirect; give the final address to --server")
        if response.status_code == 401:
            # Whoever has lost their only token cannot sign in to make another.
            again = "run agent-compose config pull --login, or join again with a new link from an admin"
            remedy = f"change {VARIABLE}" if self.login.from_variable else again
            raise UnknownToken(f"{server} does not accept the token; make a new one at {server}/tokens and {remedy}")
        if response.status_code == 412:
            raise StaleRevision(f"{server} changed during the push; push again")
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            is_down = response.status_code in (502, 503, 504)  # a proxy answers so in the server's place
            remedy = "check that it is running" if is_down else "check the address"
            raise Failure(f"{server} answered {response.status_code}, and not in JSON; {remedy}") from None
        if not response.is_success:
            detail = answer.get("detail") if isinstance(answer, dict) else None
            raise Failure(f"{server} answered {response.status_code}: {str(detail or response.reason_phrase)[:500]}")
        return answer


def _trusting(authority: str) -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    if authority:
        context.load_verify_locations(cadata=authority)
    return context


def _place(workspace: str | None) -> str:
    return f"/api/workspaces/{workspace}" if workspace else "/api/user"

"""What every request passes first: Host, token or session, origin and size. A new route is closed by default."""

import hmac
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from supervisor.sync.protocol import MAX_BODY_BYTES, is_loopback
from supervisor.webapp.accounts import Accounts, digest
from supervisor.webapp.rendering import CONTENT_SECURITY_POLICY
from supervisor.webapp.stored_configs import HttpFailure

LOGIN = "/login"
JOIN = "/api/join"
_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_api(request: Request) -> bool:
    return f"{request.scope['path']}/".startswith("/api/")


def cookie_name(request: Request) -> str:
    """The session cookie's name. It holds the port, since browsers share cookies among the ports of a host."""
    return f"acompose-{request.scope['server'][1]}"


class Guard:
    def __init__(self, app: ASGIApp, accounts: Accounts, origin: str) -> None:
        self._app, self._accounts, self._origin = app, accounts, origin
        self._hostname = urlsplit(origin).hostname

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        try:
            self._admit(request)
            unread = [{"type": "http.request", "body": await _body(request)}]
        except HttpFailure as refusal:
            return await _answer(request, refusal)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_with_headers)

    def _admit(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        hostname = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # Any other name may be one that a foreign page has pointed at this address.
        if hostname != self._hostname and not is_loopback(hostname):
            raise HttpFailure(421, "this server does not go by that name; start it with --url")
        state = request.state
        state.user = None
        if is_api(request):
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            state.secret = secret.strip() if scheme.lower() == "bearer" else ""
            state.user = self._accounts.holder(state.secret, "link" if request.scope["path"] == JOIN else "api")
            if not state.user:
                raise HttpFailure(401, "send a valid token as Authorization: Bearer TOKEN")
            return
        changes = request.method not in ("GET", "HEAD")
        if changes and request.headers.get("origin") not in (self._origin, f"{request.scope['scheme']}://{host}"):
            raise HttpFailure(403, "this request did not come from one of this server's pages")
        if request.scope["path"] == LOGIN:
            return
        state.session = request.cookies.get(cookie_name(request), "")
        state.user = self._accounts.holder(state.session, "session")
        if not state.user:
            raise HttpFailure(401, "your session has ended; sign in again in another tab, then retry")
        if changes and not hmac.compare_digest(digest(request.headers.get("x-write-key", "")), state.session):
            raise HttpFailure(403, "this browser has lost its key for changes; open /login and sign in again")
        # Tabs share one session, so a form for one user's config would be saved over another's.
        if request.headers.get("x-page-user", state.user.id) != state.user.id:
            raise HttpFailure(403, f"this browser has since signed in as {state.user.name}; sign in again, then retry")


async def _body(request: Request) -> bytes:
    too_large = HttpFailure(413, f"a request body holds at most {MAX_BODY_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _answer(request: Request, refusal: HttpFailure) -> Response:
    if refusal.status == 401 and request.method == "GET" and not is_api(request):
        response = RedirectResponse(LOGIN, 303)
        if "text/html" in request.headers.get("accept", ""):
            # In a cookie, because the link that signs in is often opened in another tab.
            asked = quote(request.scope["path"]) + (f"?{query}" if (query := request.url.query) else "")
            response.set_cookie(f"{cookie_name(request)}-next", quote(asked, safe=""), 3600, httponly=True)
        return response
    challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return JSONResponse({"detail": str(refusal)}, refusal.status, challenge)

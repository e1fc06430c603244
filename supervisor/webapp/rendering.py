"""Templates. The one style sheet and script are inlined and allowed by hash, so no route has to be public for them."""

import base64
import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from policies.config.explanation import as_text
from supervisor.webapp.seat_problems import entry_for
from supervisor.webapp.submission import shown

_HERE = Path(__file__).parent
_STYLE, _SCRIPT = ((_HERE / "static" / name).read_text(encoding="utf-8") for name in ("app.css", "app.js"))


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_source(_STYLE)}; script-src {_source(_SCRIPT)}; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def _moment(when: float | str | datetime) -> Markup:
    """A `time` element in UTC, which the page's script turns into local time."""
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    utc = when.astimezone(UTC) if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        utc.isoformat(timespec="seconds"), f"{utc:%Y-%m-%d %H:%M} UTC"
    )


def _readable(value: Any, separator: str = "\n") -> str:
    """A value for people, without JSON's punctuation."""
    if isinstance(value, dict) and value:
        return separator.join(f"{key}: {_readable(each, ', ')}" for key, each in value.items())
    if isinstance(value, list) and value:
        return separator.join(_readable(each, ", ") for each in value)
    return as_text(value)


def _pretty(value: Any) -> str:
    """JSON with escapes for what would be invisible, or would reorder the text around it."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)


def _changed_entries(first: Any, second: Any) -> tuple[Any, Any]:
    """Of two lists, only what went and what came. Other values, and lists that were only reordered, stay whole."""
    if not (isinstance(first, list) and isinstance(second, list)):
        return first, second
    gone, new = [each for each in first if each not in second], [each for each in second if each not in first]
    return (gone or None, new or None) if gone or new else (first, second)


def _amount(value: float, kind: str = "cost") -> str:
    if kind != "cost":
        return f"{value:,.0f}"
    return "under $0.01" if 0 < value < 0.005 else f"${value:,.2f}"


def _for_the_web(reason: str) -> str:
    """A machine names the org's config by its file, which somebody in a browser never sees."""
    return reason.replace("managed.json (org)", "your organization")


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    style=Markup(_STYLE), script=Markup(_SCRIPT), changed_entries=_changed_entries, entry_for=entry_for
)
_templates.filters.update(
    shown=shown, moment=_moment, readable=_readable, pretty=_pretty, amount=_amount, for_the_web=_for_the_web
)


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    html = _templates.get_template(template).render(user=request.state.user, here=request.scope["path"], **values)
    return HTMLResponse(html.encode(errors="backslashreplace"), status)

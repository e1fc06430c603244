"""Saving what a form posted, merged with whatever has been saved since the form was made."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from policies.config.explanation import as_text
from policies.config.layers import Document
from policies.config.merge import ConfigDifference, Side, merged
from supervisor.webapp.stored_configs import StoredConfig

Posted = list[tuple[str, str]]


def save_edit(
    request: Request,
    stored: StoredConfig,
    seen: int,
    note: str,
    fields: ImmutableMultiDict[str, str],
    edit: Callable[[Document, Posted], Document],
) -> Response:
    """With `check` in the query, only validate.

    After a clash the query has `keep`, the side that the user chose, and `over`, the revision that they were shown.
    If they typed on during a save, the field `:saved` holds what that save posted.
    """
    base, current, query = stored.revision(seen).document, stored.existing(), request.query_params
    document, is_check = edit(base, fields.multi_items()), "check" in query
    if current.number != seen:
        stored.check(document, keep_overruled=True, may_fetch=not is_check)
        if earlier := fields.get(":saved"):
            pairs = parse_qsl(earlier, keep_blank_values=True)
            base = edit(base, [(name, value.replace("\r\n", "\n")) for name, value in pairs])
        side: Side = "server" if query.get("keep") == "theirs" else "local"
        document, conflicts = merged(base, document, current.document, side)
        if conflicts and query.get("over") != str(current.number):
            changes = "; ".join(map(_change, conflicts))
            detail = f"While you were editing, {current.author} saved: {changes}. Your other edits stay either way."
            return JSONResponse({"detail": detail, "clash": current.number}, 412)
    if is_check:
        stored.check(document, may_fetch=False)
        return JSONResponse({})
    saved = stored.save(document, current.number, note)
    message = f"Saved as revision {saved.number}." if saved.number != current.number else "Nothing had changed."
    return JSONResponse({"next": request.url.path, "message": message})


def _change(conflict: ConfigDifference) -> str:
    theirs = conflict.second
    return f"{conflict.key} was {'removed' if theirs is None else f'changed to {as_text(theirs)[:200]}'}"

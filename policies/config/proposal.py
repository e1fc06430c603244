"""A change that a seat asks for, and the rules that it is held to beyond those of any write."""

from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue

from policies.config.edits import Locked, edited, put_item, set_value
from policies.config.findings import near_misses
from policies.config.layers import ConfigLayer, Document, KeyPath, layer_of, with_layer
from policies.config.resolver import claims_of, holds_items, resolve
from policies.errors import BadInput, unknown
from policies.formats.documents import Model

ProposalScope = Literal["workspace", "user"]
SECTIONS = ("vision", "commands", "packageManagers", "languages", "vcs", "worktrees", "issues", "database")
MAX_BYTES = 64 << 10


class Proposal(Model):
    model_config = ConfigDict(allow_inf_nan=False)

    scope: ProposalScope
    reason: str = Field(min_length=1, max_length=500)
    values: dict[str, JsonValue] = Field(default_factory=dict)
    """Merged into the file: objects by key, language items by id, and any other list whole."""
    remove: tuple[str, ...] = ()
    """Dotted paths."""


def apply_proposal(proposal: Proposal, layers: Sequence[ConfigLayer], document: Document) -> None:
    """Change `document`, the file of the proposal's scope, or say which rule that would break."""
    for section in (*proposal.values, *(path.partition(".")[0] for path in proposal.remove)):
        if section not in SECTIONS:
            raise BadInput(f"{section!r} cannot be proposed: {unknown('section', section, SECTIONS)}")
    # Checked alone first, since merging relies on the shapes.
    proposed = layer_of(proposal.scope, proposal.values, "the proposal")
    for miss in near_misses(proposed):
        raise BadInput(f"the proposal: {miss}; correct it")
    claims = dict(claims_of(proposed))
    if not (claims or proposal.remove):
        raise BadInput("the proposal is empty; give a value, or list what to remove in propose_change")
    for path, claim in claims.items():
        if holds_items(path[:-1]):
            _check_citation(claim.value)

    def change(result: Document) -> None:
        for dotted in proposal.remove:
            set_value(result, dotted, None)
        _merge(result, result, (), proposal.values)

    result = edited(layers, proposal.scope, document, change)
    _check_locks(layers, layer_of(proposal.scope, result))
    document.clear()
    document.update(result)


def _merge(document: Document, parent: Document, path: KeyPath, values: Document) -> None:
    for key, value in values.items():
        here = (*path, key)
        if value is None:
            continue
        if holds_items(here):
            for item in value:
                put_item(document, path[1], item)
        elif isinstance(value, dict):
            child = parent.get(key)
            parent[key] = child if isinstance(child, dict) else {}
            _merge(document, parent[key], here, value)
        else:
            parent[key] = value


def _check_citation(item: dict[str, Any]) -> None:
    try:
        source = urlsplit(item.get("source") or "")
        cites_a_page = source.scheme in ("http", "https") and bool(source.hostname)
    except ValueError:
        cites_a_page = False
    if item["origin"] == "research" and not (cites_a_page and item.get("confidence") is not None):
        raise BadInput(f"the researched item {item['id']!r} needs the page's URL as source, and a confidence; add them")


def _check_locks(layers: Sequence[ConfigLayer], changed: ConfigLayer) -> None:
    """Refuse a change to any locked value. A person may change what their own file locks, but a seat may not."""
    after = resolve(with_layer(layers, changed)).leaves
    for path, provenance in resolve(layers).leaves.items():
        before, now = provenance.winner, after.get(path)
        if before.lock and not (now and now.winner.lock and now.winner.value == before.value):
            raise Locked(f"{'.'.join(path)} is {before.lock} by {before.layer.label}; change it there")

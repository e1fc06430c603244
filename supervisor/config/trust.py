"""What a checkout asks to be trusted with, and the user's approval of exactly that content."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from policies.config.explanation import as_text
from policies.config.layers import CHECKOUT_SCOPES, Document
from policies.config.resolver import resolve
from policies.config.trust import TrustState
from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.world import World
from supervisor.config.files import ConfigFiles, config_files
from supervisor.config.policy import checkout_files
from supervisor.config.trust_store import editing_trust_store, read_trust_store

TrustKind = Literal["launch", "worktrees.setup", "agent-cli", "mise", "live-mcp", "git", "git-logins", "team-server"]
Content = str | Sequence[str] | Document
AGENT_CLI = "docs/agents/agent-cli.md"
_MISE_FOLDERS = ("", ".config", "mise", ".mise", ".config/mise")
_MISE_FILE = re.compile(r"(.*/)?\.?(mise|miserc|rtx)([./].*)?\.toml|\.tool-versions", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class TrustRequest:
    """One thing that needs trust."""

    kind: TrustKind
    path: Path
    content: Content = field(repr=False)
    trusted: bool
    lines: Sequence[str]
    """What the user reviews."""


def is_trusted(world: World, kind: TrustKind, content: Content) -> bool:
    """Whether this content may be obeyed here.

    For `worktrees.setup` it is the list of `run` strings, for `agent-cli` the file's text as `read_text` gives it,
    and for `mise` what `mise_files` gives. Set-up commands of the org or the user need no approval.
    """
    found = config_files(world)
    if kind == "worktrees.setup" and list(content) in ([], _setup(found, checkout=False)):
        return True
    approvals = read_trust_store(world).approvals
    roots = (_root(found), found.checkout.main)
    return any(approvals.get(str(root), {}).get(kind) == _digest(content) for root in roots if root)


def trust_requests(world: World, found: ConfigFiles) -> list[TrustRequest]:
    """Everything here that trust covers, approved or not."""
    found.require()
    requests = []
    for _, path, now in checkout_files(found, read_trust_store(world)):
        content = {**now.last.values, **({"locked": now.last.locked} if now.last.locked else {})}
        lines = [f"{key} = {as_text(value)}" for key, value in content.items()]
        if lines := lines + [f"no longer: {limit}" for limit in now.lifted_by_approval()]:
            requests.append(TrustRequest("launch", path, content, now.trusted, lines))
    if commands := _setup(found, checkout=True):
        path = found.of(resolve(found.layers()).leaves["worktrees", "setup"].winner.layer.scope).path
        trusted = is_trusted(world, "worktrees.setup", commands)
        requests.append(TrustRequest("worktrees.setup", path, commands, trusted, commands))
    top = found.checkout.root or world.cwd
    path = top / AGENT_CLI
    text = read_text(world, path)
    if text and not _is_in_the_table(world, text, path):
        requests.append(TrustRequest("agent-cli", path, text, is_trusted(world, "agent-cli", text), text.splitlines()))
    # Only a dispatch runs mise, and there is none without a chosen agent.
    if text and (files := mise_files(world, top)):
        lines = [f"{name}: {line}" for name, body in files.items() for line in body.splitlines()]
        requests.append(TrustRequest("mise", top, files, is_trusted(world, "mise", files), lines))
    return requests


def mise_files(world: World, top: Path) -> dict[str, str]:
    """The text of each file at the top of a checkout that mise would load, by its relative name."""
    folders = [Path(folder, part) for folder in _MISE_FOLDERS for part in ("", "conf.d") if folder or not part]
    names = [str(folder / name) for folder in folders for name in world.entries(top / folder)]
    return {name: read_text(world, top / name) or "" for name in sorted(names) if _MISE_FILE.fullmatch(name)}


def _is_in_the_table(world: World, text: str, path: Path) -> bool:
    from policies.dispatch.agents import parse_choice
    from supervisor.config.agents import agent_table, brought_up_to_date  # it imports this module

    try:
        table = agent_table(world)
        return any(map(brought_up_to_date(world, parse_choice(text, path), table).same_as, table.values()))
    except BadInput:
        return False  # a dispatch says what is wrong with it


def approve(world: World, found: ConfigFiles, requests: Sequence[TrustRequest]) -> None:
    """Approve the content that was read into `found` and `requests`, whatever the files say by now."""
    with editing_trust_store(world) as store:
        for scope, path, now in checkout_files(found, store):
            # Where a worktree lacks the file, approve under its own path, so the main checkout keeps its limits.
            gone = found.checkout.main and not found.of(scope).present and not found.checkout.in_main(path)
            store.standings[str(found.of(scope).path if gone else path)] = TrustState.approving(now.last)
        digests = {request.kind: _digest(request.content) for request in requests if request.kind != "launch"}
        store.approvals.setdefault(str(_root(found)), {}).update(digests.items())


def revoke(world: World, found: ConfigFiles) -> None:
    """Withdraw every approval given here. The limits that the checkout has set stay."""
    with editing_trust_store(world) as store:
        for _, path, now in checkout_files(found, store):
            store.standings[str(path)] = TrustState(now.last, now.floor)
        store.approvals.pop(str(_root(found)), None)


def _root(found: ConfigFiles) -> Path:
    return found.checkout.root or found.of("workspace").directory


def _setup(found: ConfigFiles, *, checkout: bool) -> list[str]:
    """The set-up commands in force, if they come from that side."""
    provenance = resolve(found.layers()).leaves.get(("worktrees", "setup"))
    if provenance is None or (provenance.winner.layer.scope in CHECKOUT_SCOPES) != checkout:
        return []
    return [command["run"] for command in provenance.winner.value]


def _digest(content: Content) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()

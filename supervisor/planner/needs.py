"""The grants that a seat gets unasked, because its model provider or an MCP server cannot do without them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness_adapters.protocol import Footprint
from policies.grants import GRANT_FOR_PROGRAM
from policies.inventory import Entry
from policies.servers import Server
from supervisor.planner.launch import Draft
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.names import name_for


def needed_grants(
    draft: Draft, footprint: Footprint, servers: Sequence[Server], inventory: Mapping[str, Entry]
) -> dict[str, str]:
    """Each grant, and who needs it."""
    needs = dict.fromkeys(_providers_grants(draft, footprint), "the model provider")
    for server in servers:
        implied = GRANT_FOR_PROGRAM.get(Path(server.command).name)
        for grant in filter(None, (*inventory[server.name].scope.allow, implied)):
            needs.setdefault(grant, f"MCP server {server.name}")
    return needs


def _providers_grants(draft: Draft, footprint: Footprint) -> Sequence[str]:
    """A login that was once seen in its file stays counted as there, or a seat could earn a grant by removing it."""
    if not footprint.unless_filed:
        return footprint.grants
    grant, login = footprint.unless_filed
    seen = draft.world.state / "filed-logins" / name_for((draft.harness.name, login))
    if grant not in footprint.grants and not draft.dry_run:
        (make_private_directory(seen.parent) / seen.name).touch(0o600)
    if draft.world.kind(seen) == "absent" or grant not in footprint.grants:
        return footprint.grants
    draft.notify("sandbox", f"{login} has left {draft.harness.name}'s own files; if you moved it, add --allow {grant}")
    return [each for each in footprint.grants if each != grant]

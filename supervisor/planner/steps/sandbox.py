"""The `sandbox` and `sandbox-hardening` steps, and what they put in the plan."""

import contextlib
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from harness_adapters.protocol import Arguments, Footprint, Setup
from policies import domains
from policies.errors import BadInput
from policies.inventory import Entry
from policies.reach import Rule
from policies.reach_terms import Terms, policy_asks, settle
from policies.servers import Server
from policies.world import expand
from supervisor.inventory.location import inventory_path, load_inventory, secret_places
from supervisor.planner.launch import Draft
from supervisor.planner.needs import needed_grants
from supervisor.planner.steps import caches
from supervisor.sandbox import backends, resolution, seat_variables
from supervisor.sandbox.bubblewrap import listening_ports
from supervisor.sandbox.explanation import Confinement
from supervisor.sandbox.git_rules import git_directories
from supervisor.sandbox.real_paths import RealPaths
from supervisor.storage.atomic import make_private_directory

if TYPE_CHECKING:
    from supervisor.handoff.confinement import Spec
    from supervisor.keeper.ward import Duties, Parent

# A server's definition may mention these, and no seat can do without them.
_ORDINARY_VARIABLES = {"HOME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER", "LOGNAME", "LANG", "TZ"}


def sandbox(draft: Draft) -> bool:
    is_role = draft.invocation["form"] == "role"
    if not is_role and not policy_asks(draft.policy):
        return False
    servers, inventory = _servers(draft) if is_role else ((), {})
    terms = _terms(draft, {}, ())
    if "spec_out" in draft.invocation and terms.locked:
        raise BadInput("policy requires the sandbox, which a launch spec cannot carry; launch without --spec-out")
    if terms.mode == "off" or "spec_out" in draft.invocation:
        return False

    with backends.choosing(draft.world, terms.mode) as chosen:
        footprint, given = _footprint(draft)
        terms = _terms(draft, needed_grants(draft, footprint, servers, inventory), given)
        draft.notify("sandbox", *terms.notices)
        occupant = _occupant(draft, terms, footprint, servers, inventory)
        reach = resolution.resolve(draft.world, draft.workspace, terms, occupant)
        backend = chosen()
    if parent := draft.invocation.get("parent"):
        reach = reach._replace(network=domains.common(reach.network, parent["terms"]["network"]))
    if rules := backend.unenforceable(reach):
        raise BadInput(f"{backend.name} cannot enforce {', '.join(rules)}; use bubblewrap, or drop the rule")
    if _clashes(draft, backend) or (draft.nested_in and not backend.stacks):
        return _stand_aside(draft, terms, backend.name)
    draft.world.guard(reach)
    draft.confinement = Confinement(terms, reach, backend)
    draft.sandbox_gaps = tuple(backend.gaps(reach))
    return True


def sandbox_hardening(draft: Draft) -> bool:
    # Who chose Landlock knows its limits, so they are only audited.
    if draft.sandbox_gaps and not (draft.confinement and draft.confinement.terms.mode == "landlock"):
        raise BadInput("; ".join(draft.sandbox_gaps))
    return bool(draft.confinement)


def _clashes(draft: Draft, backend: backends.Backend) -> bool:
    if not draft.adapter:
        return False
    # Root's seat has parts of /proc pinned, and the kernel then lets nothing inside it mount a fresh one.
    nests = backend.nests and not (os.geteuid() == 0 and draft.adapter.own_sandbox_mounts_proc(draft.world))
    return not nests and draft.adapter.has_own_sandbox(draft.world, draft.arguments)


def _stand_aside(draft: Draft, terms: Terms, backend: str) -> bool:
    """A harness's own sandbox is never switched off."""
    other = "the parent seat's sandbox" if draft.nested_in else "the harness's own sandbox"
    if terms.has_explicit_rules or (terms.locked and not draft.nested_in):
        raise BadInput(
            f"{backend} cannot run together with {other}, and this launch has rules that need it; "
            "use bubblewrap as an ordinary user, or switch the harness's own sandbox off yourself"
        )
    draft.sandbox_gaps = (f"{backend} cannot run together with {other}, so only that one applies",)
    return False


def _terms(draft: Draft, needs: dict[str, str], given: tuple[str, ...]) -> Terms:
    world, parent = draft.world, draft.invocation.get("parent")
    # A path on the command line is relative to where it was typed; one in a file, to the workspace.
    flags = [resolution.canonical_grant(world, world.cwd, word) for word in draft.invocation.get("allow", ())]
    return settle(
        draft.policy,
        draft.role.reach if draft.invocation["form"] == "role" else None,
        draft.invocation.get("sandbox"),
        [*flags, *given],
        needs,
        Terms(**parent["terms"]) if parent else None,
        partial(resolution.canonical_grant, world, draft.workspace),
    )


def _servers(draft: Draft) -> tuple[tuple[Server, ...], dict[str, Entry]]:
    """The servers that the seat gets, and the whole inventory. `mcp-scope` reports one that cannot be read."""
    servers: tuple[Server, ...] = ()
    inventory: dict[str, Entry] = {}
    with contextlib.suppress(BadInput):
        inventory = load_inventory(draft.world, inventory_path(draft.world))
        if draft.harness.uses_mcp and not draft.harness.brings_own_scope(draft.arguments):
            # The settings interview's server is ours and in no inventory. It needs nothing opened.
            servers = tuple(each for each in draft.selection.servers if each.name in inventory)
    return servers, inventory


def _footprint(draft: Draft) -> tuple[Footprint, tuple[str, ...]]:
    """The harness's own footprint, and the directories that the caller gave it, which count as grants."""
    if not draft.adapter:
        return Footprint(), ()
    own = draft.adapter.footprint(draft.world.unrecorded(), Arguments()).writable
    for directory in own if not draft.dry_run and not draft.nested_in else ():
        if not os.path.lexists(directory):  # a first login needs somewhere to go
            with contextlib.suppress(OSError):  # such as a disk that is unplugged, which the harness reports itself
                make_private_directory(directory)
            draft.world.forget(directory)
    footprint = draft.adapter.footprint(draft.world, draft.arguments)
    extra = [path for path in footprint.writable if path not in own and not path.is_relative_to(draft.workspace)]
    # A linked worktree's git directory is as open or as closed as the workspace.
    git = (extra and git_directories(draft.world, RealPaths(draft.world), draft.workspace)) or ()
    given = tuple(str(path) for path in extra if not any(map(path.is_relative_to, git)))
    return footprint._replace(writable=tuple(path for path in footprint.writable if path in own)), given


def _occupant(
    draft: Draft, terms: Terms, footprint: Footprint, servers: tuple[Server, ...], inventory: dict[str, Entry]
) -> resolution.Occupant:
    selected = {server.name for server in servers}
    needed = {name for server in selected for name in inventory[server].variables}
    others = {name for server in inventory.keys() - selected for name in inventory[server].variables}
    places = [urlsplit(server.url) for server in servers if server.url]
    words = [word for server in servers for word in (server.command, *server.args[:1], server.cwd or "")]
    rosters = {origin.root for origin in draft.roster.origins.values()} if draft.invocation["form"] == "role" else ()
    return resolution.Occupant(
        harness=_harness_with_login(draft, terms, footprint),
        footprint=footprint,
        staged=draft.stages_home,
        mcp_secrets=tuple(secret_places(draft.world)),
        hosts=tuple(place.netloc.rpartition("@")[2] for place in places),
        programs=tuple(Path(word) for word in words if word.startswith(("/tmp/", "/run/")) and len(word) < 256),
        needed_variables=tuple(needed),
        other_roles_variables=tuple(name for name in others - _ORDINARY_VARIABLES if not name.startswith("XDG_")),
        rosters=tuple(sorted(rosters)),
    )


def _harness_with_login(draft: Draft, terms: Terms, footprint: Footprint) -> str | None:
    """A child gets no login that is closed to its parent."""
    name = draft.adapter.name if draft.adapter else None
    parent, world = draft.invocation.get("parent"), draft.world
    if not parent or name == parent["harness"] or name in terms.allow:
        return name
    if any(world.kind(path) != "absent" for path in footprint.logins) or any(map(world.variable, footprint.variables)):
        raise BadInput(f"{name}'s login is closed to the parent seat; launch the parent with --allow {name}")
    return None


def fit_out(draft: Draft) -> Setup:
    """Add to the reach the seat's own places, which exist only now."""
    if draft.adapter and not draft.dry_run:
        draft.adapter.share_history(draft.world, draft.arguments)
    if not draft.confinement:
        return Setup()
    reach = draft.confinement.reach
    private, setup = caches.furnish(draft, reach)
    rules = [Rule(private, "write", "the seat's own home")] if private else []
    if draft.prepared_home and draft.home:
        rules.append(resolution.writable_rule(draft.world, draft.home, "the prepared session home"))
    rules += [
        Rule(path, "read", "this seat's MCP servers") for path in draft.private_files if path.parent.name != "notes"
    ]
    if caches.falls_back_on_real_home(draft):
        terms = draft.confinement.terms
        occupant = _occupant(draft, terms, _footprint(draft)[0], *_servers(draft))._replace(staged=False)
        reach = reach._replace(rules=resolution.resolve(draft.world, draft.workspace, terms, occupant).rules)
    reach = resolution.with_rules(draft.world, reach, rules)
    draft.confinement = draft.confinement._replace(reach=reach, private=private)
    caches.make_startup_files(draft, reach)
    return setup


def closed_variables(draft: Draft) -> dict[str, str | None]:
    """Changes that keep no copy of the caller's value, since that may be the secret."""
    if not draft.confinement:
        return {}
    reach = draft.confinement.reach
    proxy = (
        {}
        if reach.network is None
        else seat_variables.proxy_variables(reach.network, listening_ports(reach.network)[0])
    )
    return {**dict.fromkeys(reach.hidden_variables), **proxy}


def spec(draft: Draft) -> "Spec | None":
    seat = draft.confinement
    return seat.backend.spec(seat.reach, bool(draft.nested_in)) if seat else None


def duties(draft: Draft) -> "Duties | None":
    """An unconfined refresh has no keeper: it would cost a tenth of that launch."""
    is_role, seat = draft.invocation["form"] == "role", draft.confinement
    if not is_role and not seat:
        return None
    watched = seat and not seat.terms.read_only
    return {
        "role": draft.role_slug if is_role else draft.composed_role,
        "harness": draft.adapter.name if draft.adapter else None,
        "depth": draft.depth,
        "watched": str(draft.workspace) if watched else None,
        "project_settings": list(seat.reach.project_settings) if seat else [],
        "network": seat.reach.network if seat else None,
        "as_parent": _as_parent(draft, seat) if seat else None,
    }


def _as_parent(draft: Draft, seat: Confinement) -> "Parent":
    terms = seat.terms
    # A child in another worktree hides both its own matches and this workspace's.
    hide = (*terms.hide, *(str(expand(draft.world, pattern, draft.workspace)) for pattern in terms.hide))
    mode = "landlock" if seat.backend.name == "landlock" else "auto"
    return {
        "terms": terms._replace(mode=mode, hide=hide, network=seat.reach.network, notices=())._asdict(),
        "servers": [server.name for server in draft.scope.servers] if draft.scope else [],
        "harness": draft.adapter.name if draft.adapter else None,
        "workspace": str(draft.workspace),
        "home": str(seat.private or ""),
        "inside": False,
    }

"""A confined seat's copies of logins, and closing the real directories that it can then do without."""

import glob
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness_adapters.protocol import Login, Replaced
from policies.mcp.servers import Server
from policies.sandbox.reach import Copy, Reach, Rule, ancestors
from policies.world import World

if TYPE_CHECKING:
    from supervisor.base.plans import Carrier

_REASON = "the seat has its own copy, without other servers' secrets or other projects' conversations"


def carrier_for(login: Login, reach: Reach, home: Path, servers: Sequence[Server] | None, is_role: bool) -> "Carrier":
    """`home` is the seat's own directory. Without `servers` the caller's flags name them, and they could be any."""
    assert reach.layer
    names = ["*"] if servers is None else [glob.escape(login.name_of(each)) for each in servers if each.url]
    keys = (
        [*login.keys, *(pattern.format(name) for name in names for pattern in login.server_keys)] if is_role else ["*"]
    )
    ledger = (
        reach.layer.parent.with_name("conversations") / reach.layer.name / "logins" / f"{home.name}{login.real.name}"
    )
    return {
        "module": "harness_adapters.shared.login_carrier",
        "store": str(ledger),
        "places": {"real": str(login.real), "copy": str(home / login.path), "home": str(home)},
        "databases": [],
        "checkouts": [],
        "options": {
            "keys": keys,
            "sections": list(login.sections),
            "obeyed_types": list(login.obeyed_types),
            "locks": list(login.locks),
            "in_place": bool(login.mounted_at),
            "real_in_place": login.is_covered,
        },
    }


def without_real_files(world: World, reach: Reach, logins: Iterable[Login], replaced: Iterable[Replaced]) -> Reach:
    rules, copies = dict(reach.rules), dict(reach.copies)
    for login in logins:
        if not login.mounted_at and reach.rule_for(login.real).access == "write":
            # With no placeholder, the user's first login would be readable until the keeper had covered it.
            placeholder = b"{}\n" if login.is_covered else None
            rules[login.real] = Rule(login.real, "hidden", _REASON, "--sandbox off", absent=placeholder)
    for each in replaced:
        directory = world.resolve(each.directory)
        if _is_open_only_for_the_harness(world, reach, directory):
            _close(world, rules, directory, each)
            for name, data in each.copies.items():
                copies[directory / name] = Copy(data, 0o600)
                rules[directory / name] = Rule(directory / name, "filtered", _REASON, "--allow PATH")
    return reach._replace(rules=rules, copies=copies)


def _is_open_only_for_the_harness(world: World, reach: Reach, directory: Path) -> bool:
    given = [reach.workspace, *(world.resolve(Path(grant)) for grant in reach.grants if grant.startswith("/"))]
    is_given = any(map(directory.is_relative_to, given)) or reach.around(directory).access == "write"
    return directory in reach.rules and reach.rules[directory].access == "write" and not is_given


def _close(world: World, rules: dict[Path, Rule], directory: Path, replaced: Replaced) -> None:
    """What was pinned there is shown read-only, and nothing else is left to pin or to hide."""
    beneath = [rule for path, rule in rules.items() if directory in ancestors(path)]
    opened = {rule.path for rule in beneath if rule.access == "write"}
    for rule in (each for each in beneath if each.access == "pinned" and opened.isdisjoint(ancestors(each.path))):
        if world.kind(rule.path) == "absent":
            del rules[rule.path]
        elif target := world.links(rule.path.parent, (rule.path.name,))[0]:
            rules[rule.path] = rule._replace(link_to=target, absent=None)
        else:
            rules[rule.path] = Rule(rule.path, "read", rule.reason, "--sandbox off")
    for name in replaced.writable:
        if world.resolve(path := directory / name) == path and world.kind(path) != "absent":
            rules.setdefault(path, Rule(path, "write", "the harness shares it with its bare runs"))
    for name, link_to in replaced.links.items():
        rules[directory / name] = Rule(directory / name, "pinned", _REASON, link_to=str(link_to))
    rules[directory] = Rule(directory, "absent", _REASON, "--sandbox off", shown=True)

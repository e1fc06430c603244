"""Known credentials, which are hidden unless granted, and granted paths: `launch.sandbox.allow`."""

from collections.abc import Iterator
from pathlib import Path

from policies.errors import BadInput
from policies.sandbox.grants import GRANTS, READ_PREFIX, opened_by
from policies.sandbox.reach import Rule
from supervisor.sandbox import credentials
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.features.system import policy_folders
from supervisor.sandbox.git_rules import git_rules
from supervisor.sandbox.repositories import repositories_in


class NamedGrants(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        # Granted ones last, since two grants can name the same socket.
        for name, grant in sorted(GRANTS.items(), key=lambda item: item[0] in builder.terms.allow):
            paths = list(credentials.hidden_by(builder.world, grant))
            settings = [
                path for path in credentials.locate(builder.world, grant.if_secret) if builder.kind(path) == "file"
            ]
            is_held = name in builder.terms.allow
            if not is_held or credentials.has_stand_ins(grant):
                remedy = "--allow read:PATH" if is_held else f"--allow {name}"
                builder.hidden_variables.update(grant.variables)
                builder.hide([*paths, *credentials.linked_from(builder, paths)], grant.what, remedy)
                for path in map(builder.real.of, settings):  # the seat gets a copy less the secret values
                    builder.rules[path] = Rule(path, "absent", grant.what, remedy)
            else:
                builder.kept_variables.update(grant.variables)
            if not is_held:
                continue
            paths = credentials.given_whole(builder, grant, [*paths, *settings])
            for given in (*paths, *credentials.linked_from(builder, paths)):
                builder.keep_links_to(given, grant.what)
                path = builder.real.of(given)
                builder.granted_files.add(path)
                builder.rules[path] = Rule(path, "read", f"{grant.what}, granted by {builder.terms.allow[name]}")
            for path in credentials.locate(builder.world, grant.writable):
                builder.write(path, f"{grant.what}, granted by {builder.terms.allow[name]}")
                for file in grant.pinned:
                    builder.pin(Rule(path / file, "pinned", "it names programs to run", absent=b""))
            builder.hide(map(Path, grant.conceals), f"{name} cannot use it in a sandbox", "--sandbox off")

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        grants = confinement.reach.grants
        closed = "; ".join(f"{grant.what} (`{name}`)" for name, grant in GRANTS.items() if not opened_by(name, grants))
        yield f"Closed to you, with the word that opens each: {closed}; other agents' logins (that agent's name)."
        if grants:
            yield f"Open to you: {', '.join(grants)}."

    def card_rows(self, confinement: Confinement) -> list[tuple[str, str]]:
        return [("granted", f"{grant} ({giver})") for grant, giver in confinement.reach.grants.items()]


class GrantedPaths(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        opened = set()
        for grant, giver in builder.terms.allow.items():
            # A standing grant is for every role, and must not undo the one role's read-only workspace.
            standing = builder.terms.read_only and grant in builder.terms.standing and not builder.terms.locked
            if grant.startswith("/") and not (
                standing and builder.real.of(Path(grant)).is_relative_to(builder.workspace)
            ):
                path = builder.write(Path(grant), f"granted by {giver}")
                if path is None:
                    raise _through_a_seats_link(builder, Path(grant))
                _refuse_second_mount(builder, grant, path)
                if any(
                    path.is_relative_to(builder.real.of(ours))
                    for ours in (builder.world.state, *policy_folders(builder.world))
                ):
                    raise BadInput(
                        f"{grant} is agent-compose's own state or policy, which no grant opens; leave it out"
                    )
                if builder.terms.read_only and builder.terms.locked and path.is_relative_to(builder.workspace):
                    raise BadInput(f"{grant} is in a workspace that policy makes read-only; leave it out")
                opened.add(path)
        for path in sorted(opened):
            _pin_repositories(builder, path, opened)


def _pin_repositories(builder: ReachBuilder, top: Path, granted: set[Path]) -> None:
    """Git would run their hooks and config outside. One of those that a grant names by itself stays open."""
    if builder.kind(top) != "directory" or top.is_relative_to(builder.workspace) or top.is_relative_to("/dev"):
        return
    for checkout in (top, *repositories_in(builder.world, top, remember=False)):
        for rule in git_rules(builder.world, builder.real, builder.workspace, checkout):
            if rule.access != "write" and rule.path not in granted and checkout != builder.workspace:
                builder.pin(rule)


class ReadGrants(Feature):
    """It replaces no hide, and the settings beneath it are still filtered."""

    def apply(self, builder: ReachBuilder) -> None:
        for grant, giver in builder.terms.allow.items():
            if grant.startswith(READ_PREFIX):
                path = _readable_path(builder, grant)
                if builder.kind(path) == "file":
                    builder.granted_files.add(path)
                for top in (path, builder.home) if builder.home.is_relative_to(path) else (path,):
                    if not builder.is_visible(top):
                        builder.rules[top] = Rule(top, "read", f"granted by {giver}", "--allow PATH")


def _readable_path(builder: ReachBuilder, grant: str) -> Path:
    given = Path(grant.removeprefix(READ_PREFIX))
    path = builder.through_trusted_links(given)
    if path is None:
        raise _through_a_seats_link(builder, given)
    rule = builder.rule_around(path)
    holds_login = rule.access == "absent" and rule.path == path and builder.kind(path) == "file"
    if rule.access == "hidden" or holds_login:
        raise BadInput(f"{grant} does not open {rule.reason}; leave it out, or use {rule.remedy}")
    if rule.access == "private" and rule.path == path:
        raise BadInput(f"{grant} would replace the seat's own {path}; name something inside it")
    _refuse_second_mount(builder, grant, path)
    return path


def _refuse_second_mount(builder: ReachBuilder, grant: str, path: Path) -> None:
    """Credentials are hidden by path, so they would be open there."""
    first = next(filter(None, map(builder.second_mounts.get, (path, *path.parents))), None)
    if first and not path.is_relative_to(builder.workspace):
        raise BadInput(f"{grant} is in a second mount of {first}; name it by its place there")


def _through_a_seats_link(builder: ReachBuilder, given: Path) -> BadInput:
    return BadInput(
        f"{given} leads to {builder.real.of(given)} through a link that a seat could have made; "
        "grant the real path if you mean it"
    )

"""The `policy` step: the `launch` section in force here."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from policies.config.launch_policy import LaunchPolicy, LaunchRules
from policies.config.layers import CHECKOUT_SCOPES, FILE_NAMES, Scope
from policies.config.trust import LaunchSection, TrustState, launch_section_of, policy_in_force
from policies.world import World
from supervisor.config.files import FOLDER, ConfigFiles, config_files
from supervisor.config.trust_store import TrustStore, editing_trust_store, read_trust_store


class CheckoutFile(NamedTuple):
    scope: Scope
    path: Path
    """Where it is remembered, which may be a file that is gone."""
    state: TrustState


def launch_policy(world: World, *, remember: bool = True) -> LaunchPolicy:
    """Resolve the section with locks and trust. Commands that only report pass `remember=False`."""
    found = config_files(world)
    found.require("org", "user")
    store = read_trust_store(world)
    files = checkout_files(found, store)
    if remember and _unstored(found, store):
        with editing_trust_store(world) as store:
            files = checkout_files(found, store)
            store.standings.update(_unstored(found, store))
    personal = [layer for layer in found.layers("org", "user") if "launch" in layer.values]
    if not personal and not files:
        # Validating would build the schemas, which most launches never need.
        return LaunchPolicy(LaunchRules.model_construct())
    policy = policy_in_force(personal, {file.scope: file.state for file in files})
    kept = [
        f"{file.path} is unreadable, so its last good launch section applies"
        for file in files
        if found.of(file.scope).problem
    ]
    return _with_mistakes_named(world, policy._replace(notices=(*kept, *policy.notices)))


def _with_mistakes_named(world: World, policy: LaunchPolicy) -> LaunchPolicy:
    """Name each mistaken entry. It allows nothing, and as a denial it denies all that it may mean."""
    from policies.formats.typed_lists import fault, readings
    from supervisor.config.limit_checks import limit_mistakes  # a launch with no policy needs none of it

    rules = policy.rules
    section = rules.model_dump(by_alias=True)
    if not any(map(fault, rules.roles or ())):
        section.pop("roles")  # a near miss takes the roster to find, and a refusal lists the roles anyway
    mistakes = limit_mistakes({"launch": section}, None, world)
    mcp = rules.mcp.model_copy(update={"deny": tuple(name for entry in rules.mcp.deny for name in readings(entry))})
    return policy._replace(rules=rules.model_copy(update={"mcp": mcp}), notices=(*policy.notices, *mistakes))


def checkout_files(found: ConfigFiles, store: TrustStore) -> list[CheckoutFile]:
    """Each checkout scope that has, or once had, a `launch` section here."""
    files = []
    for scope in CHECKOUT_SCOPES:
        file = found.of(scope)
        places = [directory / FOLDER / FILE_NAMES[scope] for directory in found.checkout.directories]
        remembered = [place for place in places if str(place) in store.standings]
        # A file that is gone, or that a nearer one now hides, passes on its limits and not its approval.
        path = next((place for place in places if place in remembered or (file.present and place == file.path)), None)
        if path is None:
            continue
        before = store.standings[str(remembered[0])] if remembered else TrustState()
        if path not in remembered:
            before = replace(before, approved=None)
        now = before if file.problem else before.after(launch_section_of(file.layer) if file.layer else LaunchSection())
        in_main = store.standings.get(str(found.checkout.in_main(path)))
        if in_main and now.last.values and in_main.approved and in_main.approved.approves(now.last):
            now = TrustState.approving(now.last)
        if now != TrustState():
            files.append(CheckoutFile(scope, path, now))
    return files


def _unstored(found: ConfigFiles, store: TrustStore) -> dict[str, TrustState]:
    """The states that the store lacks. Only these are worth a write, which makes every stored plan cold."""
    unstored = {}
    for _, path, now in checkout_files(found, store):
        own = store.standings.get(str(path))
        known = own or store.standings.get(str(found.checkout.in_main(path)))
        if not known or (known.last, known.floor) != (now.last, now.floor):
            # An approval that a worktree borrows must end when the main checkout's does.
            is_own = own and own.approved and now.approved and own.approved.approves(now.approved)
            unstored[str(path)] = now if is_own else replace(now, approved=None)
    return unstored

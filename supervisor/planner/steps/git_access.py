"""The part of the `sandbox` step that decides where the keeper fetches and pushes for a seat, and how it signs."""

from collections.abc import Iterator

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, cause_of
from policies.git_access.remotes import Remote, last, remotes_in, submodules_in
from policies.git_access.signing import signer_in, signs_by_default
from policies.git_access.urls import parse_url
from policies.sandbox import domains
from policies.world import World, directory_from
from supervisor.base.seat_state import GitAccess
from supervisor.config.protected_branches import BASE, PROTECTED, protected_branches
from supervisor.planner.launch import Launch
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.git_access.provenance import Provenance, folder_of, record_writable, store
from supervisor.sandbox.git_access.stand_ins import StandIns
from supervisor.sandbox.git_access.survey import Survey, SurveyedRepository
from supervisor.storage.state import name_for

# With one of these grants the seat has the user's keys or passwords, and uses them itself.
_HELD_WITH = {"ssh": "ssh", "http": "git-credentials", "https": "git-credentials", "openpgp": "gpg", "x509": "gpg"}
_NOT_THE_USERS = "a seat may have added it; the user can approve it with acompose trust"


def git_access(launch: Launch, policy: LaunchPolicy, confinement: Confinement) -> tuple[GitAccess | None, list[str]]:
    """The access, if there is a remote or a signing key, and any warning."""
    if launch.nested_in:  # it asks its parent's keeper
        return launch.nested_in["git"], []
    world, reach = launch.world, confinement.reach
    access, warnings = None, []
    try:
        access = _decide(launch, policy, confinement)
    except (BadInput, OSError) as error:
        world.distrust()
        warnings = [f"warning: the keeper will not fetch, push or sign for this seat: {cause_of(error)}"]
    if not launch.dry_run:  # last, since until now the files were not this seat's to write
        record_writable(world, reach, pins_hold=confinement.backend.name != "landlock")
    return access, warnings


def _decide(launch: Launch, policy: LaunchPolicy, confinement: Confinement) -> GitAccess | None:
    world, reach = launch.world, confinement.reach
    provenance = Provenance(world, remember=not launch.dry_run)
    survey = Survey(world, [reach.workspace, *reach.paths("write")], provenance)
    repositories = survey.of_all((launch.workspace, *launch.repositories))
    withheld = dict.fromkeys(_doubted_addresses(provenance), _NOT_THE_USERS)
    remotes = []
    for remote in (remote for each in repositories for remote in each["remotes"]):
        address = remote["addresses"][0]
        withheld.pop(address, None)
        if _HELD_WITH[address.partition(":")[0]] in reach.grants:
            continue
        if reason := _beyond_bounds(launch, policy, confinement, remote):
            withheld[address] = reason
        else:
            remotes.append(remote)
    signing = [each for each in repositories if _signs(world, each) and not _holds_key(confinement, each)]
    if not (remotes or withheld or signing):
        return None

    settings = folder_of(world) / f"{name_for(str(launch.workspace))}.repositories"
    stand_ins = StandIns(world, survey, remotes, withheld, [each["settings"] for each in signing], reach.workspace)
    if not launch.dry_run:
        world.wrote(settings, store(settings, {"of": str(launch.workspace), "repositories": repositories}))
        stand_ins.store()
    parents = launch.parent and launch.parent["git"]
    pushes = {remote["addresses"][0] for remote in remotes if remote["takes_pushes"]}
    protected, bases = (
        protected_branches(world, provenance, reach.repository, key) if remotes else [] for key in (PROTECTED, BASE)
    )
    return {
        "settings": str(settings),
        "stand_ins": str(stand_ins.folder),
        "variables": stand_ins.variables(),
        "fetch": list(dict.fromkeys(remote["addresses"][0] for remote in remotes)),
        "push": sorted(pushes.intersection(parents["push"]) if parents else pushes),
        "protected": list(dict.fromkeys([*protected, *(parents["protected"] if parents else ())])),
        "bases": bases,
        "is_child": bool(launch.parent or confinement.terms.branch),
        "withheld": withheld,
        "signs_by_default": any(signs_by_default(each["settings"]) for each in signing),
    }


def _doubted_addresses(provenance: Provenance) -> Iterator[str]:
    for source, _ in provenance.doubted:
        for remote in (*remotes_in(source.settings), *submodules_in(source.settings, ())):
            yield remote["addresses"][0]


def _beyond_bounds(launch: Launch, policy: LaunchPolicy, confinement: Confinement, remote: Remote) -> str | None:
    if launch.parent and remote["addresses"][0] not in (launch.parent["git"] or {"fetch": []})["fetch"]:
        return "the parent seat does not reach it"
    url, network = parse_url(remote["url"]), confinement.reach.network
    if url and network is not None and (by := policy.locks.get("sandbox.network.allow")):
        is_listed = domains.allowed(network, url.host.lower(), url.port_number)
        return None if is_listed else f"its host is not in launch.sandbox.network.allow (locked by {by})"
    return None


def _signs(world: World, repository: SurveyedRepository) -> bool:
    """With no setting at all, git takes the GPG key that has the committer's address."""
    settings = repository["settings"]
    if signs_by_default(settings) or last(settings, "user.signingkey") or any(key[:4] == "gpg." for key, _ in settings):
        return True
    return world.kind(directory_from(world, "GNUPGHOME", ".gnupg")) == "directory"


def _holds_key(confinement: Confinement, repository: SurveyedRepository) -> bool:
    return _HELD_WITH.get(signer_in(repository["settings"]).format) in confinement.reach.grants

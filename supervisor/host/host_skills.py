"""The skills of the resident checkouts and the catalogues, which the bare harnesses get whatever their role."""

from dataclasses import dataclass, field
from pathlib import Path

from policies.errors import BadInput, cause_of, did_you_mean
from policies.roles.catalogues import load_catalogues
from policies.roles.host_config import HostConfig, host_config_path
from policies.roles.role_graph import Selector, select
from policies.world import World
from supervisor.host.cascade import ROSTER_DIRECTORY
from supervisor.roles.provider_root import SKILLS_PATH, SkillDirectory, entry_in
from supervisor.roles.repository_plan import RepositoryPlan


@dataclass
class HostSkills:
    """Collects the skills to link. It only lists directories, so that a warm launch need not check each skill."""

    world: World
    warnings: list[str]
    directories: dict[str, Path] = field(default_factory=dict)
    addresses: dict[str, dict[str, Path]] = field(default_factory=dict)
    """For each `owner/repo/skill`, its directory on each forge. A checkout's forge is empty."""

    def add_resident(self, host: HostConfig, plan: RepositoryPlan) -> None:
        world, warnings = self.world, self.warnings
        for each in plan.residency():
            checkout = plan.root / each.identity
            if world.entries(checkout / SKILLS_PATH, (".",)):
                self._add_directory("", each.identity, checkout, checkout / SKILLS_PATH, each.selectors)
            elif each.use and each.use.required:
                warnings.append(f"provider {each.identity} has no skills in {checkout / SKILLS_PATH}; clone it there")
        for catalogue in load_catalogues(world, host):
            directory = catalogue.directory
            if world.kind(directory) == "directory":
                self._add_directory(catalogue.forge, catalogue.identity, directory, directory, ())
            else:
                warnings.append(f"catalogue {catalogue.identity} is missing from {directory}; fetch it again")
        for address in host.skill_requests:
            self._require(address)

    def add(self, name: str, directory: Path) -> None:
        """Add a skill, unless there already is one of that name."""
        first = self.directories.setdefault(name, directory)
        if first == directory or first.is_relative_to(self.world.state / ROSTER_DIRECTORY):
            return
        if self.world.read(first / "SKILL.md") != self.world.read(directory / "SKILL.md"):
            self.warnings.append(f"skill {name!r} in {directory} differs from {first}, which is the one linked")

    def _add_directory(
        self, forge: str, identity: str, root: Path, path: Path, selectors: tuple[Selector, ...]
    ) -> None:
        directory = SkillDirectory.at(self.world, root, path)
        for name in select(directory.kinds, *selectors):
            try:
                place = directory.directory(name)
            except BadInput as error:
                self.warnings.append(f"skill {name!r} is not linked: {cause_of(error)}")
                continue
            self.add(name, place)
            self.addresses.setdefault(f"{identity}/{name}", {})[forge] = place

    def _require(self, address: str) -> None:
        *forge, terse = address.split("/", 1) if address.count("/") == 3 else [address]
        places = self.addresses.get(terse, {})
        forges = [name for name, place in places.items() if entry_in(self.world, place, "SKILL.md")]
        prefix = f"{host_config_path(self.world)}: skill_requests: {address!r}"
        if not forges or (forge and forge[0] not in forges):
            hint = did_you_mean(terse, self.addresses) if not places else ""
            raise BadInput(f"{prefix} is in no checkout or catalogue{hint}; write [forge/]owner/repo/skill")
        if not forge and len(named := list(filter(None, forges))) > 1:
            raise BadInput(f"{prefix} is on {' and '.join(named)}; put the forge in front")

"""One run of host convergence. Everything is read and checked before anything is written."""

from pathlib import Path

from policies.errors import BadInput, unknown
from policies.roles.composition import Tree
from policies.roles.host_config import HostConfig, host_config_path
from policies.roles.roster import Roster
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.host.cascade import ROSTER_DIRECTORY, SOURCE_NAME, Cascade, fenced
from supervisor.host.host_skills import HostSkills
from supervisor.host.load_points import BANNER_START, configured_points, link_load_points, own_texts, unread_points
from supervisor.host.outputs import Outputs, Report
from supervisor.host.roster_text import extra_sources, render_roster
from supervisor.host.skill_links import link_skills
from supervisor.roles.provider_root import SKILLS_PATH
from supervisor.roles.repository_plan import RepositoryPlan
from supervisor.roles.roster import choose_person, load_roster
from supervisor.storage.atomic import make_private_directory

BANNER = f"{BANNER_START} from agent-compose.yaml; edit the sources named below, not this file -->"


def converge(
    world: World, host: HostConfig, roster: Roster | None = None, *, reapply: bool = False, with_skills: bool = True
) -> Report:
    """Bring the host's instructions and skills up to date. Pass the `roster` that `host` chooses, if it is loaded."""
    # Made before it is listed, or the first launch would leave a proof that is already false.
    make_private_directory(world.state / ROSTER_DIRECTORY)
    with Lock(world.state / "converge.lock"):
        return _run(Outputs(world, reapply=reapply, dry_run=False), host, roster, with_skills)


def preview(world: World, host: HostConfig) -> Report:
    """What converging the instructions would change."""
    return _run(Outputs(world, reapply=False, dry_run=True), host, None, with_skills=False)


def _run(outputs: Outputs, host: HostConfig, roster: Roster | None, with_skills: bool) -> Report:
    world, report = outputs.world, outputs.report
    roster = roster or load_roster(world, choose_person(world, host))
    plan = RepositoryPlan.of(world, host, roster)
    cascade = Cascade.of(world, host)
    appendix, _ = cascade.appendix(lambda _: False)
    report.missing += cascade.missing + cascade.appendix(lambda _: True)[1]
    report.warnings += report.missing + _unknown_roles(host, roster)
    extra = extra_sources(world, host, report.warnings)
    points = configured_points(world, host, "load_points")

    files: dict[Path, str] = {}
    targets: dict[Path, Path] = {}
    roster_skills: dict[str, Tree] = {}
    # A config that only picks a person or turns on telemetry leaves the load points alone.
    if cascade.has_sources or appendix or extra or host.operating_context:
        roster_text, roster_skills = render_roster(world, roster, extra, report.warnings)
        files[world.state / ROSTER_DIRECTORY / SOURCE_NAME] = f"{BANNER_START}; do not edit -->\n{roster_text}"
        texts = {
            name: _composed(outputs, cascade, name, point, roster_text, appendix) for name, point in points.items()
        }
        shared = len(set(texts.values())) == 1
        for name, text in texts.items():
            output = world.state / ("COMPOSED.md" if shared else f"COMPOSED.{name}.md")
            files[output] = text
            if files[targets.setdefault(points[name], output)] != text:
                raise BadInput(
                    f"{host_config_path(world)}: load_points: {points[name]} has two texts; give each a path"
                )
    if host.operating_context:
        files[world.state / "repository-plan.yaml"] = plan.document(world)
    folder = world.state / ROSTER_DIRECTORY / SKILLS_PATH
    skills = HostSkills(world, report.warnings, {name: folder / name for name in roster_skills})
    if with_skills:
        skills.add_resident(host, plan)
        for source in (*extra, *roster.shared) if roster_skills else ():
            for skill in source.skills:
                skills.add(skill.id, skill.directory)
    destinations = _destinations(outputs, host, skills)

    for name, tree in roster_skills.items():
        for relative, content in tree.items():
            outputs.put(folder / name / relative, content)
    for path, text in files.items():
        outputs.put(path, text)
    # Links move before old outputs go, so that none ever dangles.
    link_load_points(outputs, targets)
    if targets:
        report.warnings += unread_points(world, host, points)
    if with_skills:
        link_skills(outputs, destinations, skills.directories)
    outputs.finish()
    report.lines.append(
        f"host: {len(cascade.documents)} sources, {len(targets)} load points, {len(plan.graphs)} operating repositories"
        + (f", {len(skills.directories)} skills" if with_skills else "")
        + f"; {len(report.changes) or 'no'} changes"
    )
    return report


def _composed(
    outputs: Outputs, cascade: Cascade, harness: str, point: Path, roster_text: str, appendix: list[str]
) -> str:
    world, report = outputs.world, outputs.report
    if any(each.path == point for each in cascade.documents):
        raise BadInput(f"{host_config_path(world)}: {point} is both a source and a load point; move the file first")
    documents = cascade.reaching(harness, roster_text)
    if cascade.documents and not cascade.reaching(harness):
        report.warnings.append(f"no source matches {harness}; check scopes, and each source's scopes and harnesses")
    blocks, overrides = cascade.render(documents, harness, imports=True)
    report.lines += [f"{outputs.short(path)} => {harness}" for path in (*(each.path for each in documents), *overrides)]
    own = own_texts(world, point, converging=True)
    kept = [fenced("kept from", point, text) for text in own]
    return "\n\n".join([BANNER, *kept, *blocks, *appendix]) + "\n"


def _destinations(outputs: Outputs, host: HostConfig, skills: HostSkills) -> list[Path]:
    """The skill load points, less any that is a link into a provider: our links would land in its checkout."""
    resolve = outputs.disk.resolve
    providers = {resolve(parent) for parent in {directory.parent for directory in skills.directories.values()}}
    destinations = []
    for directory in dict.fromkeys(configured_points(outputs.world, host, "skill_load_points").values()):
        if resolve(directory) in providers:
            outputs.report.lines.append(f"{outputs.short(directory)} is itself a source of skills, so it stays")
        else:
            destinations.append(directory)
    return destinations


def _unknown_roles(host: HostConfig, roster: Roster) -> list[str]:
    names = dict.fromkeys(name for entry in host.appendix for name in entry.roles)
    return [f"appendix: {unknown('role', name, roster.roles)}" for name in names if not roster.slug_for(name)]

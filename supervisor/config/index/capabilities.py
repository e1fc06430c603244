"""What one seat can really use, read afresh at launch."""

from collections.abc import Sequence
from pathlib import Path

from harness_adapters.protocol import Adapter
from policies.config.schema import WorkspaceConfig
from policies.world import World, expand
from supervisor.config.files import ConfigFiles
from supervisor.config.index.scanner import Capability, Scanner
from supervisor.roles.projection_records import written_beneath

_DESCRIPTION_LENGTH = 200


def capabilities(
    world: World,
    found: ConfigFiles,
    config: WorkspaceConfig,
    adapter: Adapter | None,
    servers: Sequence[str] | None,
    role_skills: Sequence[str],
) -> dict[str, list[str]]:
    """Lines under each heading. The harness describes what it loads itself, so those get only their names."""
    workspace = found.of("workspace").directory
    project = found.checkout.root or workspace
    scanner = Scanner(world, written_beneath(world, project), skill_depth=1)

    def loaded(category: str, personal: bool) -> list[Capability]:
        if adapter is None:
            return []
        places = {"skills": (adapter.layout.repo.skills,), **adapter.workspace_sources}.get(category, ())
        entries = scanner.scan(category, "workspace", project, places)
        return entries + scanner.scan(category, "user", world.home, adapter.user_sources.get(category, ()) * personal)

    # The user's own skills reach a seat only through its role.
    skills = dict.fromkeys([*sorted(role_skills), *(skill.name for skill in loaded("skills", personal=False))])
    listed = config.sources.workspace.skills
    # A checkout must not be able to put the user's files into a prompt.
    places = [each for each in (".oxagen/skills",) if listed is None] + [
        each for each in listed or () if "\0" not in each and expand(world, each, workspace).is_relative_to(workspace)
    ]
    unloaded = [each for each in scanner.scan("skills", "workspace", workspace, places) if each.name not in skills]
    tools = {each["name"]: each.get("tools") for each in config.consolidated.mcp_servers} if config.consolidated else {}
    return {
        "Skills": list(skills),
        "More skills: read the file when one applies": [_readable(project, skill) for skill in unloaded],
        "Subagents": sorted({agent.name for agent in loaded("agents", personal=True)}),
        "Slash commands": sorted({f"/{command.name}" for command in loaded("commands", personal=True)}),
        "Custom tools": sorted({tool.name for tool in loaded("tools", personal=True)}),
        "MCP servers": [": ".join(filter(None, [name, ", ".join(tools.get(name) or ())])) for name in servers or ()],
    }


def _readable(project: Path, skill: Capability) -> str:
    path = skill.path.relative_to(project) if skill.path.is_relative_to(project) else skill.path
    return f"{skill.name} ({path}): {skill.details['description'][:_DESCRIPTION_LENGTH]}".removesuffix(": ")

"""What the forms call each section and key. A key that is missing here still gets a field, named after itself."""

from typing import NamedTuple


class FormSection(NamedTuple):
    title: str
    summary: str
    keys: tuple[str, ...]


class Words(NamedTuple):
    label: str = ""
    help: str = ""
    example: str = ""
    noun: str = ""
    """What the button beneath a list adds."""


SECTIONS = {
    "launch": FormSection("Launch policy", "What a seat may be and may reach.", ("launch",)),
    "team": FormSection("Team", "What every machine is handed, and what it reports.", ("team",)),
    "languages": FormSection("Rules and voice", "How to write each programming or natural language.", ("languages",)),
    "vision": FormSection("Vision", "What the work is for. Every seat is told this first.", ("vision",)),
    "commands": FormSection("Commands", "The exact commands that a seat should run.", ("commands", "packageManagers")),
    "vcs": FormSection("Version control", "Conventions for commits, pull requests and branches.", ("vcs",)),
    "issues": FormSection("Issue tracker", "Where issues live, and how to link to one.", ("issues",)),
    "worktrees": FormSection("Worktrees", "How a new worktree is named and prepared.", ("worktrees",)),
    "database": FormSection("Database", "Migrations and releases.", ("database",)),
    "sources": FormSection("Sources", "Where config build looks. A list replaces its defaults.", ("sources",)),
    "identity": FormSection("Identity", "Names and repositories.", ("org", "workspace", "repos")),
}

LONG = {"Vision.statement", "Item.text", "PullRequest.template", "PullRequestAttribution.footer"}
RARE = {"Item.id", "Item.doc", "Item.scope", "Item.origin", "Item.source", "Item.confidence"}
"""Folded away until asked for."""
OFFERS = {
    "LaunchRules.roles": "roles",
    "LaunchRules.harnesses": "harnesses",
    "ReachRules.allow": "grants",
    "TeamServerScope.roles": "roles",
    "TeamServerScope.allow": "grants",
}

WORDS = {
    "Team.maxAgeHours": Words(
        "Most hours since the last pull", "A machine that is further behind refuses to launch. Empty means no limit."
    ),
    "Team.report": Words("Machines report their seats (never prompts, secrets or file contents)"),
    "Team.packages": Words(
        "Roles and skills",
        "Person packages and skill providers. This server and every member must be able to fetch them.",
        noun="package",
    ),
    "TeamPackage.url": Words("Git address", example="https://example.com/roles.git"),
    "TeamPackage.commit": Words(help="Its whole id."),
    "TeamPackage.path": Words("Directory", "If the package is not at the top of the repository."),
    "Team.mcpServers": Words(
        "MCP servers", "Write ${NAME} in place of a secret. Each member approves what a server runs.", "wiki", "server"
    ),
    "TeamServer.command": Words(example="npx"),
    "TeamServer.url": Words("URL", "For a remote server, in place of a command.", "https://example.com/mcp"),
    "TeamServer.args": Words("Arguments", example="-y"),
    "TeamServer.env": Words("Variables", example="WIKI_TOKEN: ${WIKI_TOKEN}", noun="variable"),
    "TeamServer.headers": Words(example="Authorization: Bearer ${WIKI_TOKEN}", noun="header"),
    "TeamServer.x-aos": Words("Who gets it"),
    "TeamServerScope.roles": Words("Roles", "Leave empty for every role.", "engineer"),
    "TeamServerScope.allow": Words("The server's grants", "These go to the server, and not to the seat.", "gh"),
    "WorkspaceConfig.launch": Words("Launches"),
    "WorkspaceConfig.vcs": Words("Version control"),
    "WorkspaceConfig.org": Words("Organization"),
    "WorkspaceConfig.languages": Words(example="python", noun="language"),
    "WorkspaceConfig.repos": Words("Repositories", noun="repository"),
    "WorkspaceConfig.packageManagers": Words(
        help="An ecosystem, or primary, and the tool to use for it.", example="node: pnpm", noun="package manager"
    ),
    "LaunchRules.pause": Words("Pause on the launch card", "By default, only when the card has changed."),
    "LaunchRules.checkpoints": Words("Take checkpoints", "So that a seat can be undone. On by default."),
    "LaunchRules.steps": Words("Startup steps", "Make a step refuse the launch where it would warn.", noun="step"),
    "LaunchRules.roles": Words("Allowed roles", "Leave empty to allow all.", "engineer"),
    "LaunchRules.harnesses": Words("Allowed harnesses", "Leave empty to allow all.", "claude"),
    "LaunchRules.mcp": Words("MCP servers"),
    "LaunchRules.limits": Words("Usage limits", "A seat that goes over one is stopped, and its work is kept."),
    "UsageLimits.minutes": Words("Minutes in all", example="120"),
    "UsageLimits.idleMinutes": Words("Minutes without activity", example="15"),
    "UsageLimits.dollars": Words("Cost in US dollars", example="5"),
    "UsageLimits.memory": Words(example="4G"),
    "UsageLimits.processes": Words(example="200"),
    "UsageLimits.tmp": Words("Size of the private /tmp", example="10G"),
    "UsageLimits.children": Words("Children at once", "Further dispatches wait their turn.", "4"),
    "McpRules.deny": Words("Denied servers", "Denials add up over scopes.", "prod-db"),
    "McpRules.callerScope": Words("Callers may pass their own MCP config", "Such as --mcp-config. Allowed by default."),
    "ReachRules.mode": Words("Back end", "auto takes the best that the machine has."),
    "ReachRules.workspace": Words("Access to the workspace", "Writable by default."),
    "ReachRules.allow": Words(
        "Grants", "A grant's name, a path, read:PATH or env:NAME. A locked list is a ceiling.", "gh"
    ),
    "ReachRules.hide": Words("Hidden paths", "Paths, or $NAME for a variable. These add up over scopes.", ".env"),
    "ReachRules.secrets": Words(
        "Secrets with stand-ins", "A variable, and the hosts that get its value.", "api.example.com", noun="variable"
    ),
    "NetworkRules.allow": Words("Allowed domains", "Leave empty for an open network.", "*.github.com"),
    "Language.items": Words("Rules", noun="rule"),
    "Item.id": Words("Id", "Made from the text if empty. Scopes join rules by id."),
    "Item.text": Words(example="Never use eval"),
    "Item.doc": Words("Document", "A path or link to follow.", "docs/style.md"),
    "Item.enforced": Words("Hard rule (enforced)"),
    "Item.locked": Words("Locked"),
    "Item.scope": Words("Applies to", example="tests/**"),
    "Item.confidence": Words(help="From 0 to 1."),
    "Voice.tone": Words(example="plain"),
    "Voice.person": Words(example="second"),
    "Voice.banned": Words("Banned words", example="leverage"),
    "Voice.glossary": Words(example="term: meaning", noun="term"),
    "Vision.nonGoals": Words("Non-goals"),
    "Command.run": Words("Command"),
    "Command.background": Words("Runs in the background"),
    "Commands.custom": Words(example="name", noun="custom command"),
    "Commit.convention": Words(example="conventional"),
    "CommitAttribution.coAuthors": Words("Co-authors", example="Name <name@example.com>"),
    "CommitAttribution.trailers": Words(example="Session: {sessionUrl}", noun="trailer"),
    "CommitAttribution.signoff": Words("Sign off commits"),
    "PullRequest.base": Words("Base branch", example="main"),
    "Branch.convention": Words(example="{type}/{slug}"),
    "Branch.prefixes": Words(example="feature: feat", noun="prefix"),
    "Branch.protected": Words("Protected branches", example="main"),
    "Issues.github": Words("GitHub"),
    "Issues.linkFormat": Words(help="{id} stands for the issue.", example="SHOP-{id}"),
    "GitHub.repo": Words("Repository", example="owner/name"),
    "Linear.apiKeyEnv": Words("Variable that holds the API key", "Its name, never the key.", "LINEAR_API_KEY"),
    "Worktrees.namePattern": Words(example="app-{slug}"),
    "Worktrees.seed": Words("Untracked files to copy"),
    "Worktrees.link": Words("Directories to link", example="node_modules"),
    "Worktrees.setup": Words("Set-up commands", "A workspace's commands run only after acompose trust."),
    "Seed.include": Words(example=".env*"),
    "Migrations.dir": Words("Directory", example="db/migrations"),
    "Migrations.naming": Words(example="NNN_name.sql"),
    "Sources.scan": Words("Scopes to scan", "Both workspace and user by default."),
    "Sources.workspace": Words("In the workspace"),
    "Sources.user": Words("In the home"),
    "Locations.mcp": Words("MCP"),
    "ListedRepository.provider": Words(example="github"),
    "ListedRepository.fullName": Words(example="owner/name"),
}

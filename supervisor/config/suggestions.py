"""A first config, derived from a project's manifests and instruction files. Nothing is run."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from policies.config.item_ids import automatic_id
from policies.config.layers import Document
from policies.errors import BadInput, cause_of
from policies.formats.documents import Parser, parse_json, parse_toml, read_mapping, read_text
from policies.formats.frontmatter import split_frontmatter
from policies.world import World
from supervisor.base.terminal import say
from supervisor.config.index.locations import default_locations, files_at
from supervisor.roles.projection_records import written_beneath

MAX_CONVENTIONS = 40
# The names that projects give each command, the likeliest first.
_TASKS = {
    "dev": ("dev", "serve", "start", "run"),
    "build": ("build",),
    "test": ("test", "tests"),
    "lint": ("lint",),
    "typecheck": ("typecheck", "type-check", "check-types", "mypy", "tsc"),
    "migrate": ("migrate", "db:migrate", "db-migrate"),
    "release": ("release",),
    "gate": ("gate", "ci", "check", "verify"),
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_PYTHON_TOOLS = {
    "test": {"pytest": "pytest"},
    "lint": {"ruff": "ruff check .", "flake8": "flake8"},
    "typecheck": {"mypy": "mypy .", "pyright": "pyright"},
}
_MAKE_RULE = re.compile(r"^([A-Za-z][\w. -]*):(?!:?=)", re.MULTILINE)
# A recipe that needs an argument cannot be run by its name alone.
_JUST_RECIPE = re.compile(r"^@?([A-Za-z][\w-]*)(?: +(?:\*\w+|[+*$]?\w+=\S+))* *:(?!=)", re.MULTILINE)
_FENCED = re.compile(r"^ *(```|~~~).*?^ *\1|<!--.*?-->", re.DOTALL | re.MULTILINE)
_HEADING_OR_BULLET = re.compile(r"^#+ +(.*)|^(?:[-*+]|\d+\.) +(.*(?:\n +(?![-*+] )\S.*)*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"\b(always|never|must|should|use|prefer|avoid|do not|don't|keep|no|only|write|run)\b", re.I)
_LANGUAGE = re.compile(r"\b(python|typescript|javascript|rust|go|java|ruby|sql|css|shell)\b", re.I)


@dataclass
class _Project:
    world: World
    root: Path
    names: set[str]
    managers: dict[str, str] = field(default_factory=dict)
    commands: dict[str, list[str]] = field(default_factory=dict)

    def manifest(self, name: str, parse: Parser) -> Document:
        return read_mapping(self.world, self.root / name, parse) or {}

    def propose(self, commands: dict[str, str]) -> None:
        for name, run in commands.items():
            self.commands.setdefault(name, []).append(run)


def suggested_config(world: World, root: Path) -> Document:
    """The sections that the files in `root` suggest. A file that cannot be read is named on stderr and passed over."""
    project = _Project(world, root, set(world.entries(root)))
    # A task runner wraps the ecosystems' own commands, so it comes last and replaces them.
    for read in (_node, _python, _rust, _go, _make, _just):
        try:
            read(project)
        except (BadInput, OSError) as error:
            say(cause_of(error))
    managers = project.managers and {"primary": next(iter(project.managers.values())), **project.managers}
    sections = {
        "commands": {
            name: [{"run": run} for run in project.commands[name]] for name in _TASKS if name in project.commands
        },
        "packageManagers": managers,
        "languages": _conventions(world, root),
    }
    return {name: section for name, section in sections.items() if section}


def _tasks(runner: str, names: Any) -> dict[str, str]:
    found = {command: next((name for name in usual if name in names), None) for command, usual in _TASKS.items()}
    return {command: f"{runner} {shlex.quote(name)}" for command, name in found.items() if name}


def _table(parent: Document, key: str) -> Document:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _node(project: _Project) -> None:
    if "package.json" not in project.names:
        return
    package = project.manifest("package.json", parse_json)
    declared = str(package.get("packageManager")).partition("@")[0]
    by_lock = next((name for lock, name in _NODE_LOCKS.items() if lock in project.names), "npm")
    manager = project.managers["node"] = declared if declared in ("npm", *_NODE_LOCKS.values()) else by_lock
    # `npm init` writes a test script that only fails.
    scripts = [name for name, run in _table(package, "scripts").items() if "no test specified" not in str(run)]
    project.propose(_tasks(f"{manager} run", scripts))


def _python(project: _Project) -> None:
    if "pyproject.toml" not in project.names:
        return
    manifest = project.manifest("pyproject.toml", parse_toml)
    tools = _table(manifest, "tool")
    by_lock = [name for lock, name in _PYTHON_LOCKS.items() if lock in project.names]
    manager = project.managers["python"] = [*by_lock, *(n for n in _PYTHON_LOCKS.values() if n in tools), "pip"][0]
    declared = [_table(manifest, "project").get(key) for key in ("dependencies", "optional-dependencies")]
    declared += [manifest.get("dependency-groups"), *(tools.get(name) for name in _PYTHON_LOCKS.values())]
    used = {*tools, *re.findall(r"'([\w-]+)", str(declared))}
    prefix = "" if manager == "pip" else f"{manager} run "
    for command, candidates in _PYTHON_TOOLS.items():
        if tool := next((tool for tool in candidates if tool in used), None):
            project.propose({command: prefix + candidates[tool]})


def _rust(project: _Project) -> None:
    if "Cargo.toml" in project.names:
        every = " --workspace" * ("workspace" in project.manifest("Cargo.toml", parse_toml))
        project.managers["rust"] = "cargo"
        verbs = {"build": "build", "test": "test", "lint": "clippy", "typecheck": "check"}
        project.propose({command: f"cargo {verb}{every}" for command, verb in verbs.items()})


def _go(project: _Project) -> None:
    if "go.mod" in project.names:
        project.managers["go"] = "go"
        project.propose({"build": "go build ./...", "test": "go test ./...", "lint": "go vet ./..."})


def _make(project: _Project) -> None:
    _runner(project, "make", [n for n in ("GNUmakefile", "makefile", "Makefile") if n in project.names], _MAKE_RULE)


def _just(project: _Project) -> None:
    _runner(project, "just", sorted(n for n in project.names if n.lower() in ("justfile", ".justfile")), _JUST_RECIPE)


def _runner(project: _Project, runner: str, files: list[str], pattern: re.Pattern[str]) -> None:
    if files:
        targets = " ".join(pattern.findall(read_text(project.world, project.root / files[0]) or "")).split()
        project.commands.update({command: [run] for command, run in _tasks(runner, targets).items()})


def _conventions(world: World, root: Path) -> Document:
    languages: Document = {}
    seen: Document = {}
    projected = written_beneath(world, root)
    for location in default_locations("workspace", "conventions"):
        for path in (file for file in files_at(world, root, location) if str(file) not in projected):
            try:
                # A link out of the project would copy a private file into one that is committed.
                text = read_text(world, path) if world.resolve(path).is_relative_to(world.resolve(root)) else None
                _, body = split_frontmatter(text or "", path)
            except (BadInput, OSError) as error:
                say(cause_of(error))
                continue
            for language, directive in _directives(body):
                name = automatic_id({"text": directive}, seen.values())
                if name not in seen and len(seen) < MAX_CONVENTIONS:
                    source = str(path.relative_to(root))
                    item = {"id": name, "kind": "convention", "text": directive, "origin": "scan", "source": source}
                    seen[name] = item
                    languages.setdefault(language, {"items": []})["items"].append(item)
    return languages


def _directives(body: str) -> Iterator[tuple[str, str]]:
    """The list entries that tell an agent what to do, each with the language that its heading names."""
    language = "general"
    for heading, bullet in _HEADING_OR_BULLET.findall(_FENCED.sub("", body)):
        if heading:
            named = _LANGUAGE.search(heading)
            language = named[1].lower() if named else "general"
        elif _DIRECTIVE.search(bullet) and not bullet.endswith(":"):
            yield language, " ".join(bullet.split())

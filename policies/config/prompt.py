"""The resolved config as Markdown for a seat's instructions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from policies.config.schema import Command, Commands, Item, Vision, WorkspaceConfig
from policies.formats.markdown import without_imports

MAX_CHARACTERS = 16_000
"""What everything but the hard rules shares."""
_HEADING = "## Workspace configuration"
_CUT = "- ... and {count} more: run `agent-compose config get {key}`"
_CUT_CAPABILITIES = "- ... and {count} more"


class _Part(NamedTuple):
    title: str
    key: str
    """What `config get` takes to show all of it. Empty for capabilities."""
    lines: list[str]


def render(config: WorkspaceConfig, capabilities: Mapping[str, Sequence[str]] | None = None) -> str:
    """Write the Markdown, which is empty if there is nothing to say. `capabilities` has lines by their heading."""
    items = [(language, item) for language, section in config.languages.items() for item in section.items]
    vision = list(_vision(config.vision))
    sections = [
        _Part("Vision", "vision", vision),
        _Part("Commands", "commands", [*_commands(config.commands), *_managers(config)]),
        _Part("Conventions", "languages", [_item(language, item) for language, item in items if not item.enforced]),
        _Part("Version control", "vcs", list(_vcs(config))),
        _Part("Voice", "languages", list(_voices(config))),
        _Part("Issue tracker", "issues", list(_issues(config))),
        _Part("Database", "database", list(_database(config))),
        _Part("Worktrees", "worktrees", list(_facts({"Name": _code(config.worktrees.name_pattern)}))),
        *(_Part(title, "", [_bullet(line) for line in lines]) for title, lines in (capabilities or {}).items()),
    ]
    blocks = _within_budget(sections)
    if rules := [_item(language, item) for language, item in items if item.enforced]:
        blocks.insert(bool(vision), _block("Hard rules", ["These always apply. Do not break them.", "", *rules]))
    return "\n\n".join([_HEADING, *blocks]) + "\n" if blocks else ""


def _within_budget(sections: list[_Part]) -> list[str]:
    """Share the budget evenly; what short sections leave over goes to the long ones."""
    left = MAX_CHARACTERS
    blocks = {}
    by_size = sorted(
        (section for section in sections if section.lines), key=lambda section: sum(map(len, section.lines))
    )
    for done, (title, key, lines) in enumerate(by_size):
        share = left // (len(by_size) - done)
        kept = []
        for line in lines:
            if len(line) < share:
                kept.append(line)
                share -= len(line) + 1
        if count := len(lines) - len(kept):
            kept.append((_CUT if key else _CUT_CAPABILITIES).format(count=count, key=key))
        blocks[title] = _block(title, kept)
        left -= len(blocks[title])
    return [blocks[title] for title, _, lines in sections if lines]


def _block(title: str, lines: list[str]) -> str:
    return "\n".join([f"### {title}", "", *lines])


def _bullet(text: str) -> str:
    """A list entry. Its further lines are indented, so that no value can pass for a section of ours."""
    return "- " + without_imports("\n  ".join(text.strip().splitlines()))


def _code(text: str | None) -> str:
    if not text:
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _codes(texts: Iterable[str]) -> str:
    return ", ".join(map(_code, texts))


def _facts(facts: Mapping[str, object]) -> Iterator[str]:
    return (_bullet(f"{name}: {value}") for name, value in facts.items() if value)


def _vision(vision: Vision) -> Iterator[str]:
    yield from _facts({"Statement": vision.statement})
    for name, texts in (("Principle", vision.principles), ("Goal", vision.goals), ("Non-goal", vision.non_goals)):
        yield from (_bullet(f"{name}: {text}") for text in texts)


def _item(language: str, item: Item) -> str:
    text = " ".join(
        filter(None, [item.text, item.doc and (f"(see {item.doc})" if item.text else f"Follow {item.doc}")])
    )
    scope = (
        f" (applies to {item.scope})" if item.scope and item.scope not in ("org", "user", "workspace", "repo") else ""
    )
    return _bullet(f"[{language}] {text}{scope}")


def _commands(commands: Commands) -> Iterator[str]:
    standard = [(name, getattr(commands, name)) for name in Commands.model_fields if name not in ("locked", "custom")]
    for name, entries in (*standard, *commands.custom.items()):
        yield from (_command(name, entry) for entry in entries)


def _command(name: str, command: Command) -> str:
    description = f" — {command.description}" if command.description else ""
    return _bullet(f"{name}: {_code(command.run)}{description}{' (background)' * command.background}")


def _managers(config: WorkspaceConfig) -> Iterator[str]:
    return _facts({"Package managers": ", ".join(f"{name} ({of})" for of, name in config.package_managers.items())})


def _vcs(config: WorkspaceConfig) -> Iterator[str]:
    branch, commit, request = config.vcs.branch, config.vcs.commit, config.vcs.pull_request
    trailers = [f"Co-authored-by: {author}" for author in commit.attribution.co_authors]
    trailers += [f"{name}: {value}" for name, value in commit.attribution.trailers.items()]
    advice = " (fill in each {placeholder}, or leave that trailer out)" * any("{" in each for each in trailers)
    return _facts(
        {
            "Branch names": _code(branch.convention),
            "Branch prefixes": ", ".join(f"{_code(prefix)} for {kind}" for kind, prefix in branch.prefixes.items()),
            "Protected branches, never to commit to or push directly": _codes(branch.protected),
            "Commit convention": commit.convention,
            "Commit trailers": _codes(trailers) + advice,
            "Sign-off": {True: "commit with `--signoff`", False: "none", None: ""}[commit.attribution.signoff],
            "Pull request base": _code(request.base),
            "Pull request template": request.template,
            "Pull request footer": request.attribution.footer,
            "Pull request assignees": ", ".join(request.attribution.assignees),
        }
    )


def _voices(config: WorkspaceConfig) -> Iterator[str]:
    for name, language in config.languages.items():
        voice = language.voice
        facts = {
            "Tone": voice.tone,
            "Audience": voice.audience,
            "Reading level": voice.reading_level,
            "Person": voice.person,
            "Formality": voice.formality,
            "Never write": ", ".join(f'"{word}"' for word in voice.banned),
            **{f'Term "{term}"': meaning for term, meaning in voice.glossary.items()},
        }
        yield from _facts({f"[{name}] {fact}": value for fact, value in facts.items()})


def _issues(config: WorkspaceConfig) -> Iterator[str]:
    issues = config.issues
    return _facts(
        {
            "Provider": issues.provider,
            "GitHub repository": issues.github.repo,
            "Linear team": issues.linear.team,
            "Linear project": issues.linear.project,
            "Variable that holds the Linear key": _code(issues.linear.api_key_env),
            "Link to an issue as": _code(issues.link_format),
        }
    )


def _database(config: WorkspaceConfig) -> Iterator[str]:
    database = config.database
    return _facts(
        {
            "Migrations directory": _code(database.migrations.dir),
            "Migration names": _code(database.migrations.naming),
            "Release script": _code(database.release.script),
        }
    )

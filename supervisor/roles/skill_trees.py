"""Reading a skill's directory, as people write it, into files that every harness loads."""

from pathlib import Path

from policies.errors import BadInput
from policies.formats.frontmatter import join_frontmatter, read_frontmatter
from policies.roles.composition import Content, Skill, Tree
from policies.world import World
from supervisor.roles.link_guard import LinkGuard
from supervisor.storage.atomic import STAGE_PREFIX

ENTRY = "SKILL.md"
MAX_SKILL_ENTRIES = 20_000
MAX_BUNDLE_BYTES = 512 << 20
MAX_DEPTH = 32

# These come and go while a skill is edited or run, and must not make a launch cold.
TRANSIENT_NAMES = (".DS_Store", "._", ".#", ".SKILL.md", "__pycache__", STAGE_PREFIX)
_TOOLING = (".git", ".venv")


class SkillReader:
    """Reads the skills of one bundle, and gathers its warnings."""

    def __init__(self, world: World) -> None:
        self.warnings: list[str] = []
        self._world = world
        self._guards: dict[Path, LinkGuard] = {}
        self._bytes = 0
        self._entries = 0

    def read(self, skill: Skill, root: Path) -> Tree:
        if skill.id.startswith(".") or "/" in skill.id or not skill.id.isprintable() or not skill.id:
            raise BadInput(f"{skill.directory}: {skill.id!r} cannot name a skill; rename it")
        guard = self._guards.get(root) or self._guards.setdefault(root, LinkGuard(self._world, root))
        tree: Tree = {}
        self._entries = 0
        self._walk(skill, guard, tree, "", (guard.real(skill.directory),))
        if skill.entry not in tree:
            raise BadInput(f"{skill.directory}: no {skill.entry}; add it or remove the directory")
        data, problem = loadable(skill.id, tree.pop(skill.entry).data)
        if problem:
            self.warnings.append(f"{skill.directory / skill.entry}: {problem}")
        tree[ENTRY] = Content(data)
        return tree

    def _walk(self, skill: Skill, guard: LinkGuard, tree: Tree, prefix: str, trail: tuple[Path, ...]) -> None:
        entries = self._world.entries(trail[-1], TRANSIENT_NAMES)
        self._entries += len(entries)
        if self._entries > MAX_SKILL_ENTRIES or len(trail) > MAX_DEPTH:
            limits = f"{MAX_SKILL_ENTRIES:,} files or {MAX_DEPTH} levels"
            raise BadInput(f"{skill.directory}: more than {limits}; move what the skill does not need")
        for name, entry in entries.items():
            relative = prefix + name
            if name in _TOOLING or relative in skill.omit:
                continue
            if name.encode(errors="replace").decode() != name:
                self.warnings.append(f"{skill.directory / relative}: its name is not UTF-8, so it is left out")
                continue
            path = guard.real(trail[-1] / name) if entry == "link" else trail[-1] / name
            kind = self._world.kind(path) if entry == "link" else entry
            if kind == "file":
                tree[relative] = self._file(path, plain=relative == skill.entry)
            elif kind != "directory":
                self.warnings.append(f"{skill.directory / relative}: not a file or a directory, so it is left out")
            elif entry == "link" and any(above.is_relative_to(path) for above in trail):
                raise BadInput(f"{skill.directory / relative}: links to a directory that holds it; remove the link")
            else:
                self._walk(skill, guard, tree, f"{relative}/", (*trail, path))

    def _file(self, path: Path, plain: bool) -> Content:
        data = self._world.read(path) or b""
        self._bytes += len(data)
        if self._bytes > MAX_BUNDLE_BYTES:
            raise BadInput(f"{path}: the role's skills pass {MAX_BUNDLE_BYTES >> 20} MiB; remove large files")
        status = None if plain else self._world.status(path)
        if status is None:
            return Content(data)
        mode = 0o755 if status[1] & 0o100 else 0o644
        return Content(data, mode if status[1] & 0o044 else mode & 0o700)


def loadable(skill_id: str, data: bytes) -> tuple[bytes, str]:
    """A `SKILL.md` with the valid YAML, name and description that strict harnesses need, and what was wrong."""
    problem = ""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text, problem = data.decode(errors="replace"), "not UTF-8, so some characters are lost; save it as UTF-8"
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    fields, body, valid = read_frontmatter(text, f"skill {skill_id}")
    name, description = fields.get("name"), fields.get("description")
    if valid and name and description and isinstance(name, str) and isinstance(description, str):
        return text.encode(), problem
    if not valid:
        problem = problem or "the frontmatter is not valid YAML, so it was read as plain text; quote its values"
    first_line = body.lstrip("# \t\n").partition("\n")[0][:200]
    typed = {str(key).lower(): value for key, value in fields.items()}
    name, description = name or typed.get("name"), description or typed.get("description")
    fields = {"name": "", **fields}
    fields.update(name=str(name or skill_id), description=str(description or first_line or skill_id))
    return join_frontmatter(fields, body).encode(), problem

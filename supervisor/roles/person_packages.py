"""Reading one person package, library or overlay, in any of its shapes."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from policies.errors import BadInput, did_you_mean
from policies.formats.documents import parse_own_yaml, read_mapping, read_text, validate
from policies.formats.frontmatter import split_frontmatter
from policies.roles.composition import Skill
from policies.roles.roster_entities import KINDS, Entity, PackageManifest
from policies.world import World
from supervisor.roles.link_guard import LinkGuard

_PARTS = ("data", "definitions", "libraries", "skills", *(kind.section for kind in KINDS))
_NUMBERED = re.compile(r"(\d{1,9})-")


class RawEntity(NamedTuple):
    """An entity as typed. It is validated once layers and `derives` are applied."""

    data: dict[str, Any]
    file: Path
    directory: Path | None = None


@dataclass
class Package:
    root: Path
    link_root: Path
    manifest: PackageManifest
    raw_entities: dict[tuple[str, str], RawEntity] = field(default_factory=dict)
    """By kind and slug."""
    invariant: str = ""
    skills: tuple[Skill, ...] = ()
    libraries: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return self.manifest.person or self.manifest.roster or self.manifest.library or self.root.name


def read_package(world: World, root: Path, manifests: tuple[str, ...], link_root: Path | None = None) -> Package:
    """Read the package whose manifest is one of `manifests`; `.yml` does as well as `.yaml`."""
    if world.kind(root) != "directory":
        raise BadInput(f"{root}: no such directory; correct the path that names it")
    return _Reader(world, root, link_root or root).package(manifests)


class _Reader:
    def __init__(self, world: World, root: Path, link_root: Path) -> None:
        self.world = world
        self.root = root
        self.link_root = link_root
        self.guard = LinkGuard(world, link_root)

    def package(self, manifests: tuple[str, ...]) -> Package:
        files, directories = self._listing(self.root, only=(*manifests, *_PARTS))
        found = [file for stem in manifests if (file := _yaml_file(files, stem))]
        if not found:
            wanted = manifests[-1]
            kdl = " (KDL packages are not read)" if f"{wanted}.kdl" in files else ""
            raise BadInput(f"{self.root}: no {wanted}.yaml{kdl}; add one that says `{wanted}: NAME`")
        manifest = validate(PackageManifest, self._mapping(found[0]), found[0])
        package = Package(self.root, self.link_root, manifest, invariant=manifest.invariant)
        for kind in KINDS:
            for data in getattr(manifest, kind.section):
                self._add(package, kind, RawEntity(data, found[0]))
            if kind.section in directories:
                self._read_section(package, kind, directories[kind.section])
        if "data" in directories:
            self._read_flat(package, directories["data"])
        if "definitions" in directories:
            self._read_invariant(package, directories["definitions"])
        if "skills" in directories:
            package.skills = tuple(Skill(path.name, path) for path in self._listing(directories["skills"])[1].values())
        if "libraries" in directories:
            package.libraries = tuple(self._listing(directories["libraries"])[1].values())
        return package

    def _read_section(self, package: Package, kind: type[Entity], section: Path) -> None:
        files, directories = self._listing(section)
        for name, file in files.items():
            if name.endswith((".yaml", ".yml")):
                data = self._mapping(file)
                if number := _NUMBERED.match(name):
                    data.setdefault("order", int(number[1]))
                self._add(package, kind, RawEntity(data, file, directories.get(str(data.get(kind.kind)).lower())))

    def _read_flat(self, package: Package, data: Path) -> None:
        kinds = {kind.kind: kind for kind in KINDS}
        for name, directory in self._listing(data)[1].items():
            if name == "invariant":
                self._read_invariant(package, directory)
                continue
            prefix, _, slug = name.partition("-")
            if prefix not in kinds:
                raise BadInput(f"{directory}: not named KIND-NAME{did_you_mean(prefix, kinds)}; rename or remove it")
            file = _yaml_file(self._listing(directory)[0], prefix)
            if file is None:
                raise BadInput(f"{directory}: no {prefix}.yaml; add it or remove the directory")
            raw = RawEntity(self._mapping(file), file, directory)
            if self._add(package, kinds[prefix], raw) != slug:
                raise BadInput(f"{file}: {prefix} is not {slug!r}, as its directory says; make them agree")

    def _read_invariant(self, package: Package, directory: Path) -> None:
        if file := self._listing(directory)[0].get("invariant.md"):
            package.invariant = split_frontmatter(read_text(self.world, file) or "", file)[1]

    def _add(self, package: Package, kind: type[Entity], raw: RawEntity) -> str:
        name = raw.data.get(kind.kind)
        slug = name.strip().lower() if isinstance(name, str) else validate(kind, raw.data, raw.file).slug
        other = package.raw_entities.setdefault((kind.kind, slug), raw)
        if other is not raw:
            raise BadInput(f"{raw.file}: {kind.kind} {slug!r} is also defined in {other.file}; remove one")
        return slug

    def _mapping(self, file: Path) -> dict[str, Any]:
        return read_mapping(self.world, file, parse_own_yaml) or {}

    def _listing(self, directory: Path, only: tuple[str, ...] = ()) -> tuple[dict[str, Path], dict[str, Path]]:
        """Files and directories by lower-case name."""
        files: dict[str, Path] = {}
        directories: dict[str, Path] = {}
        for name, entry in self.world.entries(directory, ignore=(".", "__")).items():
            if only and name.lower().partition(".")[0] not in only:
                continue
            path = directory / name
            if entry == "link":
                self.guard.real(path)
            kind = self.world.kind(path) if entry == "link" else entry
            (directories if kind == "directory" else files)[name.lower()] = path
        return files, directories


def _yaml_file(files: dict[str, Path], stem: str) -> Path | None:
    return files.get(f"{stem}.yaml") or files.get(f"{stem}.yml")

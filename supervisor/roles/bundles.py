"""Composing a role into a bundle, and opening one."""

import os
import re
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from harness_adapters import all_declarations
from policies.errors import BadInput, Failure, unknown
from policies.formats.frontmatter import split_frontmatter
from policies.roles.composition import MODEL_TIERS, Bundle, Composition, Content, Tree
from policies.roles.roster import Role, Roster
from policies.roles.roster_instructions import instructions_for
from policies.world import World
from supervisor.roles import manifests
from supervisor.roles.bundle_store import read_tree, store
from supervisor.roles.manifests import COMPILED, INSTRUCTIONS, MANIFEST, SKILLS, TRACE, Manifest
from supervisor.roles.skill_selection import Selected, select_skills
from supervisor.roles.skill_trees import ENTRY
from supervisor.storage.atomic import make_private_directory


def build_bundle(world: World, roster: Roster, composition: Composition, out: Path | None = None) -> Bundle:
    """Compose into `out`, or the cache, under a name that the content decides."""
    role = _composable(roster, composition)
    identity = roster.identity_of(role, composition.boundary_omit, composition.identity_name)
    selection = select_skills(world, roster, role, composition)
    document = instructions_for(roster, role, identity, composition, _body(selection.skills[role.skill_id]))
    files: Tree = {INSTRUCTIONS: Content(_encode(document))}
    if composition.delivery == "compiled":
        others = (name for name in selection.skills if name != role.skill_id)
        document += "".join(f"\n# Skill: {name}\n\n{_body(selection.skills[name])}\n" for name in others)
        files[COMPILED] = Content(_encode(document))
    folders = {source: _folder(source) for source in {each.source for each in selection.skills.values()}}
    places = {name: f"{SKILLS}/{folders[each.source]}/{name}" for name, each in selection.skills.items()}
    for name, selected in selection.skills.items():
        files.update((f"{places[name]}/{path}", content) for path, content in selected.tree.items())
    for harness in all_declarations():
        files.update((name, Content(text.encode())) for name, text in harness.bundle_files(identity).items())
    files[TRACE] = Content(manifests.trace_bytes(roster, role, composition, selection))
    files[MANIFEST] = Content(manifests.manifest_bytes(roster, role, identity, composition, selection, files))

    directory = make_private_directory(world.cwd / out if out else world.state / "bundles") / _key(files[MANIFEST].data)
    reused = store(directory, files)
    for path, content in files.items():
        world.wrote(directory / path, content.data)
        if content.executable:
            world.status(directory / path)
    return Bundle(
        directory,
        reused,
        identity,
        composition.delivery,
        document,
        skills={name: directory / place for name, place in places.items()},
        warnings=tuple(selection.warnings),
        trees={name: selected.tree for name, selected in selection.skills.items()},
        sources=manifests.source_ids(roster, composition),
    )


def open_bundle(world: World, directory: Path) -> Bundle:
    directory = Path(os.path.normpath(world.cwd / directory))
    manifest, files = verified_files(world, directory)
    assert manifest.presentation
    skills: dict[str, Path] = {}
    trees: dict[str, Tree] = {}
    for path, content in files.items():
        if path.startswith(f"{SKILLS}/") and path.count("/") >= 4:
            _, _, source, name, rest = path.split("/", 4)
            if name not in skills:
                skills[name] = directory / SKILLS / source / name
            trees.setdefault(name, {})[rest] = content
    document = files[COMPILED if manifest.delivery.mode == "compiled" else INSTRUCTIONS].data
    text = document.decode(errors="surrogateescape")
    identity, delivery = manifest.presentation, manifest.delivery.mode
    return Bundle(directory, True, identity, delivery, text, skills, trees=trees, sources=manifest.sources)


def verified_files(world: World, directory: Path) -> tuple[Manifest, Tree]:
    """Every file of a bundle, each checked against its digest."""
    manifest = manifests.read_document(world, directory, Manifest)
    remedy = "compose the role again"
    if not manifest.presentation or not manifest.seal:
        raise Failure(f"{directory}: its manifest has no file digests; {remedy}")
    document = COMPILED if manifest.delivery.mode == "compiled" else INSTRUCTIONS
    expected = {*manifest.files, MANIFEST, TRACE, document}
    found = read_tree(directory, expected)
    files: Tree = {}
    for path in sorted(expected | found.keys()):
        content = found.get(path)
        if path not in expected:
            raise Failure(f"{directory / path}: not part of the bundle; {remedy}")
        if content is None:
            raise Failure(f"{directory / path}: missing, or not a regular file; {remedy}")
        if path == MANIFEST:
            keyed = re.fullmatch("[0-9a-f]{16}", directory.name)
            intact = manifests.sealed(content.data) and (not keyed or directory.name == _key(content.data))
        else:
            intact = content.digest == manifest.files.get(path)
        if not intact:
            raise Failure(f"{directory / path}: changed since it was composed; {remedy}")
        files[path] = content
    return manifest, files


def _composable(roster: Roster, composition: Composition) -> Role:
    role = roster.role(composition.role)
    tier = composition.model_tier
    if role.archived:
        raise BadInput(f"{roster.origin(role).file}: role {role.slug} is archived; choose another or remove `archived`")
    if tier not in MODEL_TIERS:
        raise BadInput(unknown("model tier", tier, MODEL_TIERS))
    if role.model_tier and tier not in role.model_tier:
        allowed = ", ".join(role.model_tier)
        raise BadInput(f"role {role.slug} does not support model tier {tier!r}; choose from: {allowed}")
    return role


def _key(manifest: bytes) -> str:
    return sha256(manifest).hexdigest()[:16]


def _folder(source: str) -> str:
    folder = quote(source, safe="", errors="surrogateescape")
    return folder if folder.strip(".") else folder.replace(".", "%2E") or "%"


def _body(selected: Selected) -> str:
    return split_frontmatter(selected.tree[ENTRY].data.decode())[1].strip("\n")


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # paths in the operating base need not be UTF-8

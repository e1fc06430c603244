"""A bundle's `manifest.json` and `trace.json`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field

from policies.errors import BadInput
from policies.formats.documents import OpenModel, parse_json, read_mapping, validate
from policies.roles.composition import Composition, Decision, Delivery, Identity, Tree, digest_of
from policies.roles.roster import Role, Roster
from policies.world import World
from supervisor.roles.role_catalog import personality_fields, seats_of
from supervisor.roles.skill_selection import SkillSelection
from supervisor.roles.skill_trees import ENTRY, MAX_BUNDLE_BYTES

MANIFEST = "manifest.json"
TRACE = "trace.json"
INSTRUCTIONS = "content/instructions.md"
SKILLS = "content/skills"
COMPILED = "delivery/compiled.md"


class _Delivery(OpenModel):
    mode: Delivery


class _Digest(OpenModel):
    id: str
    digest: str


class Manifest(OpenModel):
    """The keys that we read back."""

    format: Literal["agent-compose.bundle"]
    role: str
    model_tier: str = ""
    sources: tuple[str, ...]
    content: tuple[_Digest, ...]
    delivery: _Delivery
    presentation: Identity | None = None
    files: dict[str, str] = Field(default_factory=dict)
    seal: str = ""


class Trace(OpenModel):
    format: Literal["agent-compose.trace"]
    decisions: tuple[Decision, ...]


D = TypeVar("D", Manifest, Trace)


def read_document(world: World, directory: Path, model: type[D]) -> D:
    path = directory / (MANIFEST if model is Manifest else TRACE)
    data = read_mapping(world, path, parse_json, MAX_BUNDLE_BYTES)
    if data is None:
        raise BadInput(f"{directory}: no {path.name}; name a bundle's directory, as `compose` prints it")
    return validate(model, data, path)


def sealed(manifest: bytes) -> bool:
    """Whether the manifest's last key is still the digest of all that precedes it."""
    return manifest == _seal(manifest.rpartition(b',\n"seal": ')[0])


def _seal(opening: bytes) -> bytes:
    return opening + f',\n"seal": "{digest_of(opening)}"}}\n'.encode()


def source_ids(roster: Roster, composition: Composition) -> tuple[str, ...]:
    return tuple(dict.fromkeys([roster.source, *(source.id for source in composition.sources)]))


def trace_bytes(roster: Roster, role: Role, composition: Composition, selection: SkillSelection) -> bytes:
    document = COMPILED if composition.delivery == "compiled" else INSTRUCTIONS
    decisions = [
        Decision(f"role:{role.slug}", "profile", roster.source, "selected", "the role that was asked for"),
        *(
            Decision(f"personality:{each.slug}", "profile", roster.source, "selected", "the role lists it")
            for each in roster.personalities_of(role)
        ),
        *selection.decisions,
        *(
            Decision(f"instruction:{name}", "instruction", source.id, "selected", "the source declares it")
            for source in composition.sources
            for name, _ in source.instructions
        ),
        Decision(document, "delivery", roster.source, "delivered", f"as {composition.delivery}"),
    ]
    counts = Counter(selected.source for selected in selection.skills.values())
    providers = [{"source": source.id, "skills": counts[source.id]} for source in composition.sources]
    trace = {"format": "agent-compose.trace", "decisions": list(map(vars, decisions)), "providers": providers}
    return _opening(trace) + b"}\n"


def manifest_bytes(
    roster: Roster, role: Role, identity: Identity, composition: Composition, selection: SkillSelection, files: Tree
) -> bytes:
    compiled = composition.delivery == "compiled"
    content = {"instructions": digest_of(files[INSTRUCTIONS].data)}
    content |= {f"skill:{name}": _tree_digest(selected.tree) for name, selected in selection.skills.items()}
    manifest: dict[str, Any] = {
        "format": "agent-compose.bundle",
        "role": role.slug,
        "role_skill": role.skill_id,
        "role_skill_source": roster.source,
        "role_skill_digest": selection.skills[role.skill_id].tree[ENTRY].digest,
        "model_tier": composition.model_tier,
        "personalities": identity.personalities,
        "boundaries": identity.boundaries or None,
        "guardrail": role.guardrail,
        "color": identity.color,
        "identity": {
            "person": roster.name,
            "display_name": identity.display_name,
            "purpose": identity.purpose,
            "seats": seats_of(role, composition.identity_name),
            "personalities": [personality_fields(each, identity.color) for each in roster.personalities_of(role)],
        },
        "sources": source_ids(roster, composition),
        "repositories": [{"identity": name} for name in composition.repositories] or None,
        "content": [{"id": name, "digest": digest} for name, digest in content.items()],
        "delivery": {
            "mode": composition.delivery,
            "instructions": INSTRUCTIONS,
            **({"compiled_context": COMPILED} if compiled else {"skills_root": SKILLS}),
            "body_bytes": len(files[COMPILED if compiled else INSTRUCTIONS].data),
        },
        "presentation": asdict(identity),
        "files": {path: files[path].digest for path in sorted(files)},
    }
    return _seal(_opening({key: value for key, value in manifest.items() if value is not None}))


def _opening(document: dict[str, Any]) -> bytes:
    """A JSON object without its closing brace, one key a line. `indent` would use the slow encoder."""
    return ("{" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in document.items())).encode()


def _tree_digest(tree: Tree) -> str:
    lines = (f"{path!a} {tree[path].mode:o} {digest_of(tree[path].data)}\n" for path in sorted(tree))
    return digest_of("".join(lines).encode())

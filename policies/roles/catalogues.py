"""The catalogue manifest: directories of skills that another tool has fetched."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from policies.errors import BadInput
from policies.formats.documents import OpenModel, parse_own_json, read_mapping, validate
from policies.roles.host_config import HostConfig, host_path
from policies.world import World, expand

DEFAULT_MANIFEST = "~/.config/aos/catalogues.json"

_FORGE = r"(?:\w+://(?:[^/@]*@)?)?(?P<forge>[^/@]+)"
# Without a scheme, only a dot tells a forge from an owner.
_SOURCE = re.compile(rf"(?:(?=\w+://|[^/]*\.){_FORGE}/)?(?P<owner>[^/@:]+)/(?P<repo>[^/@]+?)(?:\.git)?(?:[/@].*)?")


class _Entry(OpenModel):
    source: str
    path: str
    forge: str = ""


class _Manifest(OpenModel):
    format: Literal["aos.catalogues.v1"]
    forge: str = ""
    catalogues: tuple[_Entry, ...] | None = None


class Catalogue(NamedTuple):
    forge: str
    owner: str
    repository: str
    directory: Path

    @property
    def identity(self) -> str:
        return f"{self.owner}/{self.repository}"


def load_catalogues(world: World, host: HostConfig) -> list[Catalogue]:
    path = host_path(world, host.skill_catalog_manifest or DEFAULT_MANIFEST)
    data = read_mapping(world, path, parse_own_json)
    if data is None:
        if host.skill_catalog_manifest:
            raise BadInput(f"{path}: no such catalogue manifest; create it or remove skill_catalog_manifest")
        return []
    manifest = validate(_Manifest, data, path)
    catalogues = []
    for index, entry in enumerate(manifest.catalogues or ()):
        source = _SOURCE.fullmatch(entry.source)
        if not source or "\0" in entry.path:
            raise BadInput(f"{path}: catalogues.{index} needs a path and a source like owner/repo/dir@ref; correct it")
        forge = re.match(_FORGE, source["forge"] or entry.forge or manifest.forge)
        directory = expand(world, entry.path, path.parent)
        catalogues.append(Catalogue(forge["forge"] if forge else "", source["owner"], source["repo"], directory))
    return catalogues

"""Running the user's own programs outside a sandbox, where nothing that a seat can write may choose what runs."""

import os

from supervisor.base.safe_paths import is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# Where only the administrator installs programs. NixOS has no more than `env` and `sh` in the first two.
SYSTEM_DIRECTORIES = ("/usr/bin", "/bin", "/run/current-system/sw/bin")


def leads_into(path: str, places: "Sequence[str]") -> bool:
    """Whether an absolute path lies in one of the places, or leads there."""
    return path.startswith("/") and any(is_within(each(path), *places) for each in (os.path.abspath, os.path.realpath))


def environment_outside(env: "Mapping[str, str]", places: "Sequence[str]") -> dict[str, str]:
    """`env` less what names one of the places that seats write, such as an active `.venv` on PATH."""
    kept = {}
    for name, value in env.items():
        parts = [part for part in value.split(":") if not _names(part, places) and (name != "PATH" or part[:1] == "/")]
        if parts:
            kept[name] = ":".join(parts)
    return kept


def search_path_outside(env: "Mapping[str, str]", places: "Sequence[str]") -> str:
    return environment_outside({"PATH": env.get("PATH", os.defpath)}, places).get("PATH", os.defpath)


def _names(text: str, places: "Sequence[str]") -> bool:
    return leads_into(text, places) or any(f"{place}/" in text for place in places)

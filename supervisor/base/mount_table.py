"""This process's mounts, as Linux lists them. Elsewhere the list is empty."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Mounted(TypedDict):
        device: str
        root: str
        """The directory of the file system that is mounted."""
        place: str


def mount_table(process: int | None = None) -> "list[Mounted]":
    """`process` is an open `/proc/self`, for a caller that is about to lose sight of it."""
    try:
        with open(os.open("/proc/self/mountinfo" if process is None else "mountinfo", 0, dir_fd=process), "rb") as file:
            lines = [line.split(" ", 5) for line in os.fsdecode(file.read()).split("\n") if line]
    except FileNotFoundError:
        return []
    return [{"device": line[2], "root": _unescaped(line[3]), "place": _unescaped(line[4])} for line in lines]


def _unescaped(field: str) -> str:
    first, *rest = field.split("\\")
    return first + "".join([chr(int(part[:3], 8)) + part[3:] for part in rest])


def _inside(path: str, directory: str) -> str | None:
    """The rest of `path`, with its leading slash. None unless it is `directory` or beneath it."""
    top = directory.rstrip("/")
    return path[len(top) :].rstrip("/") if f"{path}/".startswith(f"{top}/") else None


def other_places_of(directory: str, table: "list[Mounted]") -> list[str]:
    """Where else a directory or a part of it shows, as when WSL mounts the root again."""
    holders = [mount for mount in table if _inside(directory, mount["place"]) is not None]
    if not holders:
        return []
    own = max(reversed(holders), key=lambda mount: len(mount["place"]))
    on_disk = own["root"].rstrip("/") + (_inside(directory, own["place"]) or "")
    places = []
    for mount in table:
        if mount["device"] == own["device"] and _inside(mount["place"], directory) is None:
            if (rest := _inside(on_disk, mount["root"])) is not None:
                places.append(mount["place"].rstrip("/") + rest)
            elif _inside(mount["root"], on_disk) is not None:
                places.append(mount["place"])
    return sorted(set(places) - {directory})

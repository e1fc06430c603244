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
        source: str


def mount_table(process: int | None = None) -> "list[Mounted]":
    """`process` is an open `/proc/self`, for a caller that is about to lose sight of it."""
    try:
        with open(os.open("/proc/self/mountinfo" if process is None else "mountinfo", 0, dir_fd=process), "rb") as file:
            lines = [line.split(" ", 5) for line in os.fsdecode(file.read()).split("\n") if line]
    except FileNotFoundError:
        return []
    return [
        {
            "device": device,
            "root": _unescaped(root),
            "place": _unescaped(place),
            "source": _unescaped(rest.partition(" - ")[2].split(" ")[1]),
        }
        for _, _, device, root, place, rest in lines
    ]


def _unescaped(field: str) -> str:
    if "\\" not in field:
        return field
    first, *rest = field.split("\\")
    return first + "".join([chr(int(part[:3], 8)) + part[3:] for part in rest])


def _inside(path: str, directory: str) -> str | None:
    """The rest of `path`, with its leading slash. None unless it is `directory` or beneath it."""
    top = directory.rstrip("/")
    return path[len(top) :].rstrip("/") if f"{path}/".startswith(f"{top}/") else None


def _are_apart(one: str, other: str) -> bool:
    return _inside(one, other) is None and _inside(other, one) is None


class Disks:
    """Where else the directories of a mount table show, as when WSL mounts the root again."""

    def __init__(self, table: "list[Mounted]") -> None:
        self._at = {mount["place"]: mount for mount in table}
        self._of_device: dict[str, list[Mounted]] = {}
        for mount in table:
            self._of_device.setdefault(mount["device"], []).append(mount)

    def other_places_of(self, directory: str, *, with_parts: bool = False) -> list[str]:
        """`with_parts` adds the places at which only something beneath it shows."""
        holder = directory
        while holder not in self._at and holder != "/":
            holder = holder.rpartition("/")[0] or "/"
        if not (own := self._at.get(holder)):
            return []
        on_disk = own["root"].rstrip("/") + (_inside(directory, holder) or "")
        places = set()
        for mount in self._of_device[own["device"]]:
            if mount is own:
                continue
            if (rest := _inside(on_disk, mount["root"])) is not None:
                places.add(mount["place"].rstrip("/") + rest or "/")
            elif with_parts and _inside(mount["root"], on_disk) is not None:
                places.add(mount["place"])
        # One above the directory is no further way in. It is the root of a chroot, say, and the seat needs it.
        return sorted([each for each in places if _are_apart(each, directory)])


def is_windows_drive(mount: "Mounted") -> bool:
    """WSL names the source after the drive's letter, or after its file system for drives."""
    source = mount["source"]
    return mount["root"] == "/" and (source[1:] in (":", ":\\") or source.startswith("drvfs"))

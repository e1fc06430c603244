"""The 0600 files that a seat can read and never write, and those that only its keeper reads."""

from hashlib import sha256
from pathlib import Path
from typing import Literal

from supervisor.base.system import read_regular
from supervisor.planner.launch import Launch
from supervisor.storage.atomic import make_private_directory, replace_entry


class PrivateFiles:
    """One step's `harness_adapters.protocol.Store`. The step returns `paths` with its result."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.paths: tuple[Path, ...] = ()

    def __call__(self, folder: Literal["mcp", "notes"], suffix: str, text: str) -> Path:
        launch, data = self._launch, text.encode(errors="surrogateescape")
        path = self._path_for(folder, suffix, data)
        if launch.nested_in and folder == "mcp":  # the parent's sandbox hides the usual folder
            path = Path(launch.nested_in["home"], f".nested-{path.name}")
        return self._keep(path, data)

    def for_the_keeper(self, suffix: str, data: bytes) -> Path:
        """The same, in a folder that is hidden also from a parent seat. The caller opens it to no seat."""
        return self._keep(self._path_for("mcp", suffix, data), data)

    def _path_for(self, folder: str, suffix: str, data: bytes) -> Path:
        return self._launch.world.state / folder / f"{self._launch.role_slug}-{sha256(data).hexdigest()[:12]}{suffix}"

    def _keep(self, path: Path, data: bytes) -> Path:
        if not self._launch.dry_run:
            if not path.is_file() or read_regular(str(path), len(data)) != data or path.stat().st_mode & 0o077:
                make_private_directory(path.parent)
                replace_entry(path, data, 0o600)
            self._launch.world.wrote(path, data)
        self.paths += (path,)
        return path

"""A bundle as an archive."""

import gzip
import io
import tarfile
from pathlib import Path

from policies.errors import Failure
from policies.world import World
from supervisor.roles.bundles import verified_files
from supervisor.storage.atomic import write_file


def export_bundle(world: World, directory: Path, out: Path) -> None:
    """Write a `.tar.gz` with no time, owner or host path in it, so that identical bundles give identical bytes."""
    directory, out = (world.cwd / directory).resolve(), world.cwd / out
    if out.resolve().is_relative_to(directory):
        raise Failure(f"{out} is inside the bundle; choose another place")
    _, files = verified_files(world, directory)
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content.data)
            member.mode = 0o755 if content.executable else 0o644
            archive.addfile(member, io.BytesIO(content.data))
    write_file(out, buffer.getvalue())

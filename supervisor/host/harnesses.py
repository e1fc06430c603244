"""The harnesses on this machine."""

import os
import re
import subprocess
from dataclasses import dataclass

from harness_adapters import all_adapters
from harness_adapters.protocol import Adapter
from policies.errors import Failure
from policies.world import World
from supervisor.base import executable

PATIENCE_SECONDS = 20
_VERSION = re.compile(r"\d+(?:\.\d+)+")


@dataclass(frozen=True)
class Harness:
    adapter: Adapter
    path: str | None
    """The program that a launch would start. None if it is not installed."""

    def version(self) -> str:
        command = f"{self.path} --version"
        try:
            done = subprocess.run(
                [str(self.path), "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"`{command}` gave no answer in {PATIENCE_SECONDS} s; run it to see why") from None
        found = _VERSION.search((done.stdout + done.stderr).decode(errors="replace"))
        if done.returncode or not found:
            raise Failure(f"`{command}` gave no version (exit status {done.returncode}); run it to see why")
        return found[0]


def harnesses(world: World) -> list[Harness]:
    """Every agent harness, installed or not. The shell, which has no MCP servers, is none."""
    return [Harness(each, program_path(world, each.binary(world))) for each in all_adapters() if each.uses_mcp]


def program_path(world: World, name: str, search_path: str | None = None) -> str | None:
    try:
        return executable.find(name, [], {"PATH": search_path or world.variable("PATH") or os.defpath})[0]
    except Failure:
        return None


def is_newer(version: str, than: str) -> bool:
    return [*map(int, version.split("."))] > [*map(int, than.split("."))]

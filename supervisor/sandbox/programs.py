"""Showing a seat the programs that it may run, with what each needs: its links, its install and its interpreter."""

import contextlib
import os
import re
from pathlib import Path

from policies.sandbox.reach import Access
from supervisor.sandbox.builder import ReachBuilder

# A package manager fills these, and nothing in them leads into a home.
_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/games", "/snap/bin", "/nix/store", "/usr/lib")
# Where an install keeps what the programs in its `bin` use.
_BESIDE_BIN = ("lib", "lib64", "libexec", "share", "include", "conf", "etc/profile.d", "jre", "pkg", "src/runtime")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", "go.env", "release")
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar", ".php")
_SCRIPT_BYTES = 8192
_PATH_IN_TEXT = r"""(?<![\w/.:}])(~|\$HOME|\$\{HOME\})?"?(/[^\s"'`;&|<>()$*\\]++)"""


class Programs:
    def __init__(self, builder: ReachBuilder) -> None:
        self._builder = builder
        self._world = builder.world
        self._seen: set[Path] = set()

    def add_directory(self, path: Path, reason: str, access: Access = "read") -> None:
        """Show a directory of programs, such as one on PATH, and whatever they need from elsewhere."""
        builder = self._builder
        real = builder.through_trusted_links(path) if builder.kind(path) == "directory" else None
        if real is None or real in self._seen or builder.is_decided(real) or str(real).startswith(_SYSTEM):
            return
        self._seen.add(real)
        is_toolchains_own = builder.rule_around(real).access == "layered" and real not in builder.rules
        if not builder.show(real, reason, access):
            return
        self._add_install_around(real, reason, access)
        with contextlib.suppress(OSError):
            for name, kind in self._world.entries(real).items():
                if kind == "link" or (kind == "file" and not is_toolchains_own and builder.is_in_home(real)):
                    self.add(real / name, reason)

    def add(self, path: Path, reason: str) -> None:
        """Show one program."""
        builder = self._builder
        real = builder.through_trusted_links(path) if builder.kind(path) == "file" else None
        if real is None or real in self._seen or builder.is_decided(real) or str(real).startswith(_SYSTEM):
            return
        self._seen.add(real)
        if not builder.is_visible(real):
            builder.show(real, reason)
            self._add_files_around(real, reason)
        self._add_install_around(builder.real.place_of(path).parent, reason)  # a virtual environment's link
        self.add_named_in(self._script(real), reason)

    def add_named_in(self, command: str, reason: str) -> None:
        """Show the programs and scripts that a command line or a script names by their full paths."""
        for home, rest in re.findall(_PATH_IN_TEXT, command):
            path = Path(os.path.normpath(f"{self._world.home}{rest}" if home else rest))
            # Anything else that it names may be data, such as a file of tokens.
            if not str(path).startswith(_SYSTEM) and (path.suffix in _SCRIPT_ENDINGS or os.access(path, os.X_OK)):
                self.add(path, reason)

    def _script(self, path: Path) -> str:
        with contextlib.suppress(OSError), path.open("rb") as file:
            if file.read(2) == b"#!":
                self._world.modified(path)
                text = os.fsdecode(file.read(_SCRIPT_BYTES))
                # Only a shell script names other programs plainly enough to go by.
                return text if re.match(r".*\b(ba|da|z|k)?sh\b", text) else text.partition("\n")[0]
        return ""

    def _add_files_around(self, program: Path, reason: str) -> None:
        builder, directory = self._builder, program.parent
        packages = [up for up in program.parents if up.name == "node_modules"]
        if packages or directory.name in ("bin", "sbin"):
            builder.show(packages[-1] if packages else directory, reason)
            self._add_install_around(directory, reason)
        elif self._is_one_programs(directory):
            builder.show(directory, reason)

    def _is_one_programs(self, directory: Path) -> bool:
        """Not a project, nor a place such as ~/Downloads or ~/.config, which hold much else."""
        inside = [up for up in (directory, *directory.parents) if not self._builder.is_too_wide(up)]
        in_checkout = any(self._builder.kind(up / ".git") != "absent" for up in inside)
        return len(inside) > 1 and not in_checkout and not self._holds_many_tools(directory)

    def _holds_many_tools(self, directory: Path) -> bool:
        home = self._builder.home
        return self._builder.is_too_wide(directory) or directory in (home / ".local", home / ".local/share")

    def _add_install_around(self, directory: Path, reason: str, access: Access = "read") -> None:
        builder, prefix = self._builder, directory.parent
        if directory.name == ".bin" and prefix.name == "node_modules":
            builder.show(prefix, reason, access)
        if directory.name not in ("bin", "sbin") or builder.is_visible(prefix) or self._holds_many_tools(prefix):
            return
        if any(builder.kind(prefix / mark) != "absent" for mark in _MARKS_OF_AN_ENVIRONMENT):
            builder.show(prefix, reason, access)
            return
        for beside in (prefix / name for name in _BESIDE_BIN):
            if builder.kind(beside) == "directory" and builder.real.of(beside) == beside:
                builder.show(beside, reason, access)

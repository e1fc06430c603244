"""Showing a seat the programs that it may run, with what each needs: its links, its install and its interpreter.

A program may lie in a project or among documents, so only what is plainly code comes with it.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from policies.sandbox.reach import Access, Rule
from policies.sandbox.tools import SHARED
from supervisor.sandbox import script_text
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.tool_places import settings_text

# A package manager fills these, and nothing in them leads into a home.
_SYSTEM = ("/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/", "/usr/games/", "/snap/bin/", "/nix/store/", "/usr/lib/")
_BIN = ("bin", "sbin", ".bin", "shims")
# What programs load from beside them, or from beside their `bin`.
_LIBRARIES = ("lib", "lib64", "libexec", "_internal", "node_modules", "pyvenv.cfg")
# In a project these names would be its own files.
_INSTALLED_DATA = ("share", "include", "etc/profile.d")
# Each is found only at the top of a toolchain: conda, Go, a JDK, Flutter, Maven and Google's.
_MARKS_OF_A_TOOLCHAIN = (
    "conda-meta",
    "pkg/tool",
    "lib/jvm.cfg",
    "packages/flutter_tools",
    "bin/m2.conf",
    "lib/gcloud.py",
)
_FOLDERS_OF_INSTALLS = ("opt", "apps", "Applications", "lib", "libexec")
_RELEASE = r"(.*[-_])?v?\d+\.\d+\.\d+([-_+.].*)?"
_BUILT = ("dist", "build", "lib", "out")
_VARIABLES_FILE = r"\.env(\..*)?|\.envrc|(pre|post)(de)?activate"
# Each program that is looked into costs every warm launch a `stat`.
_MANY = 100


class Programs:
    def __init__(self, builder: ReachBuilder) -> None:
        self._builder = builder
        self._world = builder.world
        self._seen: set[Path] = set()
        self.sourced: list[Path] = []
        """Shell files that the programs load. People keep tokens in those, so they count as settings."""
        self._files: dict[Path, None] = {}
        self._whole: set[Path] = set()

    def users_files(self) -> Iterator[Path]:
        """The programs so far that the user may have written, and the files beside those on PATH."""
        builder = self._builder
        for path in (each for each in self._files if each not in self._whole and "node_modules" not in each.parts):
            around = builder.rule_around(path)
            is_installed = around.access == "layered" and around.path != path.parent
            if not is_installed and (builder.is_in_home(path) or (os.geteuid() and os.access(path, os.W_OK))):
                yield path

    def count_as_users(self, files: Iterable[Path]) -> None:
        self._files |= dict.fromkeys(files)

    def keep_whole(self, programs: Iterable[Path], commands: tuple[str, ...]) -> None:
        """These are of no use without their secrets: the harness, and the helpers that print its login."""
        named = [path for command in commands for path, _ in self._named_in(command, None)]
        names = {word for command in commands for word in re.findall(r"[\w.-]+", command)}
        on_path = [path for path in self._files if path.name in names]
        self._whole.update(map(self._builder.real.of, (*programs, *named, *on_path)))

    def add_on_path(self, directory: Path) -> None:
        """WSL adds Windows's PATH. There every document counts as executable, and no Windows program runs in a seat."""
        builder = self._builder
        if not any(map(directory.is_relative_to, builder.windows_drives)):
            self.add_directory(directory, "it is on PATH", "layered")
        elif builder.contents.harness:  # npm for Windows also installs a script that starts it under Linux
            self.add(directory / builder.contents.harness, "it is on PATH")

    def add_directory(self, path: Path, reason: str, access: Access = "read") -> None:
        """Show a directory of programs, such as one on PATH, and whatever they need from elsewhere."""
        builder = self._builder
        real = self._first_sight_of(path, "directory")
        if real is None:
            return
        is_toolchains_own = builder.rule_around(real).access == "layered" and real not in builder.rules
        entries = self._entries(real)
        is_large = len(entries) > _MANY
        is_whole = real.name in _BIN or builder.is_visible(real) or self._is_an_install(real)
        if not is_whole:
            programs = {name: kind for name, kind in entries.items() if self._is_executable(real / name, is_large)}
            is_whole, entries = bool(programs) and programs == entries, programs
        if is_whole:
            self._show_directory(real, reason, access)
        if not is_toolchains_own:
            self._files |= dict.fromkeys(real / name for name, kind in entries.items() if kind == "file")
        is_users_file = not is_toolchains_own and builder.is_in_home(real)
        for name, kind in entries.items():
            if not builder.is_visible(real / name) or (
                (kind == "link" or is_users_file) and self._may_need_more(real / name, is_large)
            ):
                self.add(real / name, reason)

    def add(self, path: Path, reason: str) -> None:
        """Show one program."""
        builder = self._builder
        real = self._first_sight_of(path, "file")
        if real is None:
            return
        text = script_text.read(real)
        if text:
            self._world.modified(real)
            self._files[real] = None
        if not builder.is_visible(real):
            self._add_files_around(real, text, reason)
            builder.show(real, reason)
        self._add_install_around(builder.real.place_of(path).parent, reason)  # a virtual environment's link
        self.add_named_in(script_text.commands_in(real, text), reason, real.parent)

    def add_named_in(self, command: str, reason: str, beside: Path | None = None) -> None:
        """Show the programs and scripts that a command line names. `beside` is the directory of a script."""
        for path, is_sourced in self._named_in(command, beside):
            if is_sourced and path.name != "activate":
                self.sourced.append(path)
            else:
                self.add(path, reason)

    def _named_in(self, command: str, beside: Path | None) -> Iterator[tuple[Path, bool]]:
        for path, is_sourced in script_text.paths_in(command, self._world.home, beside):
            # Anything else that it names may be data, such as a file of tokens.
            is_code = path.suffix in script_text.ENDINGS or path.match("bin/activate") or _can_run(path)
            if is_code and not _is_the_systems(path):
                yield path, is_sourced

    def _first_sight_of(self, path: Path, kind: str) -> Path | None:
        builder = self._builder
        real = builder.through_trusted_links(path) if builder.kind(path) == kind else None
        if real is None or real in self._seen or builder.is_decided(real) or _is_the_systems(real):
            return None
        self._seen.add(real)
        return real

    def _entries(self, directory: Path) -> dict[str, str]:
        with contextlib.suppress(OSError):
            return dict(self._world.entries(directory))
        return {}

    def _is_executable(self, path: Path, is_one_of_many: bool) -> bool:
        if not is_one_of_many:
            self._world.status(path)  # a later `chmod` makes a new plan
        return _can_run(path)

    def _may_need_more(self, path: Path, is_one_of_many: bool) -> bool:
        """Whether to look into a program that is there already. A script among few may be edited, so it always is."""
        real = self._world.unrecorded().resolve(path)
        text = script_text.read(real)
        if text:
            self._files[real] = None
        if not is_one_of_many and (text or real != path):
            return True
        named = (each for each, _ in self._named_in(script_text.commands_in(real, text), real.parent))
        return not all(_is_the_systems(each) or self._builder.is_visible(each) for each in (real, *named))

    def _show_directory(self, directory: Path, reason: str, access: Access = "read") -> None:
        builder = self._builder
        was_visible = builder.is_visible(directory)
        if self.is_shared(directory) or not builder.show(directory, reason, access, holds_programs=True):
            return
        for path in () if was_visible else (directory / name for name in self._entries(directory)):
            if re.fullmatch(_VARIABLES_FILE, path.name) and builder.real.of(path) == path:
                builder.rules.setdefault(path, Rule(path, "absent", "it sets variables", "--allow read:PATH"))
        self._add_install_around(directory, reason, access)

    def _add_install_around(self, directory: Path, reason: str, access: Access = "read") -> None:
        builder, prefix = self._builder, directory.parent
        if directory.name == ".bin" and prefix.name == "node_modules":
            builder.show(prefix, reason, access)
        is_there = builder.is_visible(prefix) and (access == "read" or directory not in builder.rules)
        if directory.name not in ("bin", "sbin") or is_there or builder.is_decided(prefix):
            return
        if self.is_shared(prefix):
            # ~/.local is the prefix of many installs, and its `share` holds their users' data.
            for folder in (prefix / name for name in ("lib", "libexec")):
                names = self._entries(folder) if builder.kind(folder) == "directory" else {}
                self._show_beside(folder, reason, *(name for name in names if name in self._entries(directory)))
        elif self._is_an_install(prefix):
            builder.show(prefix, reason, access, holds_programs=True)
        else:
            data = _INSTALLED_DATA if self._has(prefix, "pyvenv.cfg") or not self._is_in_checkout(prefix) else ()
            self._show_beside(prefix, reason, *_LIBRARIES, "package.json", *data, access=access)
            self._add_base_interpreter(prefix, reason)

    def _add_base_interpreter(self, environment: Path, reason: str) -> None:
        """A virtual environment may have a copy of its Python, and not a link."""
        if self._has(environment, "pyvenv.cfg") and environment not in self._seen:
            self._seen.add(environment)
            text = settings_text(self._world, environment / "pyvenv.cfg")
            for home in re.findall(r"(?m)^home *= *(/.*/bin)\s*$", text):
                self.add(Path(home) / "python3", reason)

    def _add_files_around(self, program: Path, text: str, reason: str) -> None:
        builder, directory = self._builder, program.parent
        if packages := [up for up in program.parents if up.name == "node_modules"]:
            builder.show(packages[-1], reason)
            return
        if directory.name in _BIN or self._is_an_install(directory):
            self._show_directory(directory, reason)
        elif not text and program.suffix != ".jar" and not self._is_in_checkout(directory):
            shared_objects = (name for name in self._entries(directory) if re.search(r"\.(so|dylib)(\.|$)", name))
            self._show_beside(directory, reason, *(() if self.is_shared(directory) else _LIBRARIES), *shared_objects)
        if script_text.language_of(program, text) == "javascript":
            self._add_package_around(directory, reason)
        for module in script_text.modules_in(program, text):
            if builder.is_visible(module):
                continue
            if builder.kind(module) == "file":
                self.add(module, reason)
            elif builder.kind(module) == "directory" and any(name.endswith(".py") for name in self._entries(module)):
                self._show_beside(module.parent, reason, module.name)

    def _add_package_around(self, directory: Path, reason: str) -> None:
        for up in (directory, *directory.parents):
            if self.is_shared(up):
                return
            if self._has(up, "package.json"):
                built = [name for name in directory.relative_to(up).parts[:1] if name in _BUILT]
                self._show_beside(up, reason, "package.json", "node_modules", *built)
                return

    def _show_beside(self, directory: Path, reason: str, *names: str, access: Access = "read") -> None:
        builder = self._builder
        for path in (directory / name for name in names if self._has(directory, name)):
            # A link may lead to its neighbour, as `lib64` does, and nowhere else.
            if builder.real.of(path).parent == path.parent:
                builder.show(path, reason, access, holds_programs=True)

    def _has(self, directory: Path, name: str) -> bool:
        return self._builder.kind(directory / name) != "absent"

    def _is_an_install(self, directory: Path) -> bool:
        """A toolchain, an unpacked release, or a directory in a folder of programs."""
        if self.is_shared(directory):
            return False
        looks_like_one = directory.parent.name in _FOLDERS_OF_INSTALLS or re.fullmatch(_RELEASE, directory.name)
        if looks_like_one and not self._is_in_checkout(directory):
            return True
        return any(self._has(directory, mark) for mark in _MARKS_OF_A_TOOLCHAIN)

    def _is_in_checkout(self, directory: Path) -> bool:
        return any(self._has(up, ".git") for up in (directory, *directory.parents) if not self.is_shared(up))

    def is_shared(self, directory: Path) -> bool:
        """Whether many tools keep things there, as in the home or ~/.local."""
        builder = self._builder
        return builder.is_too_wide(directory) or any(directory == builder.home / name for name in SHARED)


def _is_the_systems(path: Path) -> bool:
    return f"{path}/".startswith(_SYSTEM)


def _can_run(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)

"""The user's settings as a seat gets them: copies without secret values, and the files that those load."""

import contextlib
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from policies.errors import BadInput
from policies.sandbox.reach import Copy, Rule
from supervisor.sandbox import git_settings
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.programs import Programs
from supervisor.sandbox.secret_values import without_secrets

MAX_FILE_BYTES = 1 << 20
MAX_FILES = 2000
_SHELL_FILE = r".*\.(sh|bash|zsh|fish)|.*(shrc|profile|_aliases|login|logout|env)|\.aliases"
_NOT_SETTINGS = r"(?i)\.git|.*(history|\.zwc|\.swp|\.log)|\.zcompdump.*|\.netrwhist"
# A file that is called this holds secrets under any names, so a seat's copy is empty.
_ALL_SECRET = r"(?i)(.*[._-])?(secrets?|tokens?|credentials?|private|keys)([._-].*)?|\.env"
_WORD = r"""((?:"[^"\n]*+"|'[^'\n]*+'|[^\s;&|)"'])++)"""
_SOURCED = rf"(?:^|[\s;&|(])\\?(?:source|\.)[ \t]+{_WORD}"
_LOOP = r"\bfor[ \t]+(\w+)[ \t]+in[ \t]+([^;\n]++)"
_ASSIGNED = rf"(?m)^[ \t]*+(?:export[ \t]+)?(\w++)={_WORD}"
_CERTIFICATE = (
    r"""(?im)^[ \t]*+(?:cafile|cert|cainfo|cacert|ssl_verify|httpsCaFilePath)[ \t]*+[=:][ \t"']*+([^\s"']++)"""
)
_GIT_FILES = (
    *("include.path", "includeif.path", "core.excludesfile", "core.attributesfile", "commit.template"),
    *("http.sslcainfo", "gpg.allowedsignersfile", "blame.ignorerevsfile"),
)
_GIT_DIRECTORIES = ("core.hookspath", "init.templatedir")


class SettingsFiles:
    def __init__(self, builder: ReachBuilder, programs: Programs) -> None:
        self._builder = builder
        self._world = builder.world
        self._programs = programs
        self._seen: set[Path] = set()
        self._shell_variables = {"HOME": str(builder.world.home)}

    def add(self, path: Path, tool: str, *, is_shell: bool = False) -> None:
        """Copy a file, a directory of them, or those that match the path's last name."""
        if "*" in path.name:
            for name in self._names_in(path.parent):
                if fnmatchcase(name, path.name):
                    self.add(path.with_name(name), tool, is_shell=is_shell)
            return
        kind = self._builder.kind(path)
        real = self._builder.through_trusted_links(path) if kind in ("file", "directory") else None
        if real is None or real in self._seen or len(self._seen) >= MAX_FILES or self._builder.is_decided(real):
            return
        self._seen.add(real)
        if kind == "directory":
            for name in self._names_in(path):
                self.add(path / name, tool)
            return
        with contextlib.suppress(BadInput, OSError):  # one that is too large or unreadable is absent
            self._copy(path, real, tool, is_shell or bool(re.fullmatch(_SHELL_FILE, path.name)))

    def _names_in(self, directory: Path) -> list[str]:
        with contextlib.suppress(OSError):
            return [name for name in self._world.entries(directory) if not re.fullmatch(_NOT_SETTINGS, name)]
        return []

    def _copy(self, path: Path, real: Path, tool: str, is_shell: bool) -> None:
        # Seats can read plans, so a proof holds the file's date and not a digest that a guess could be checked by.
        self._world.modified(real)
        data = self._world.unrecorded().read(real, MAX_FILE_BYTES) or b""
        text = data.decode(errors="surrogateescape")
        is_shell = is_shell or bool(re.search(r"(?m)^export \w+=", text))
        if re.fullmatch(_ALL_SECRET, real.name):
            kept = b""
        else:
            kept = data if b"\0" in data else without_secrets(text, is_shell=is_shell).encode(errors="surrogateescape")
        self._builder.copies[real] = Copy(kept, real.stat().st_mode & 0o777)
        reason = f"your {tool} settings" + ("" if kept == data else ", less their secret values")
        remedy = self._builder.rules[real].remedy if real in self._builder.rules else "--allow read:PATH"
        self._builder.rules[real] = Rule(real, "copied" if kept == data else "filtered", reason, remedy)
        if self._builder.rule_around(real).access == "layered":
            return  # a framework's own file loads the rest of the framework, which is there already
        if is_shell:
            self._add_sourced(text, tool)
        elif tool == "git":
            self._add_named_by_git(data, path)
        for value in re.findall(_CERTIFICATE, text):
            self.add(git_settings.path_of(self._world, value, path.parent), tool)

    def _add_sourced(self, text: str, tool: str) -> None:
        for name, word in re.findall(_ASSIGNED, text):
            self._shell_variables.setdefault(name, self._expanded(word))
        loops = dict(re.findall(_LOOP, text))
        for word in re.findall(_SOURCED, text):
            for each in loops.get(word.strip('"${}'), word).split() if word.strip('"${}') in loops else [word]:
                for target in _alternatives(self._expanded(each).removesuffix("(N")):
                    if target.startswith("/") and "$" not in target:
                        self._add_loaded(Path(os.path.normpath(target)), tool)

    def _add_loaded(self, path: Path, tool: str) -> None:
        """The system's own scripts and those of a toolchain are there already, and hold nothing of the user's."""
        if self._builder.rule_around(path).access not in ("read", "layered") or self._builder.is_in_home(path):
            self.add(path, tool, is_shell=True)

    def _expanded(self, word: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[3]
            known = self._shell_variables.get(name) or (name.endswith(("DIR", "HOME")) and self._world.variable(name))
            return known or (self._expanded(found[2]) if found[2] else found[0])

        word = re.sub(r"^~(?=/)", "$HOME", word.replace('"', "").replace("'", ""))
        return re.sub(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)", value, word)

    def _add_named_by_git(self, config: bytes, path: Path) -> None:
        for value in git_settings.values(config, *_GIT_FILES):
            self.add(git_settings.path_of(self._world, value, path.parent), "git")
        for value in git_settings.values(config, *_GIT_DIRECTORIES):
            if value.startswith(("/", "~/")):
                self._programs.add_directory(git_settings.path_of(self._world, value, path.parent), "your git hooks")


def _alternatives(word: str) -> list[str]:
    """Expand one `{a,b}`."""
    found = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    return [found[1] + each + found[3] for each in found[2].split(",")] if found else [word]

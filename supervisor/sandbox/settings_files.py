"""The user's settings as a seat gets them: copies without secret values, and the files that those load."""

import contextlib
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from policies.errors import BadInput
from policies.formats.typed_lists import variable_in
from policies.sandbox.reach import Copy, Rule
from supervisor.sandbox import git_settings
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.programs import Programs
from supervisor.sandbox.secret_values import Format, format_of, without_secrets

MAX_FILE_BYTES = 1 << 20
MAX_FILES = 2000
_LONGEST_PATH = 4096
_FORMAT_OF_TOOL: dict[str, Format] = {"git": "ini", "npm": "ini", "pip": "ini", "conda": "yaml", "uv": "code"}
_SHELLS = ("sh", "bash", "zsh", "fish")
# These end when `.` cannot read a file, where the others go on.
_STRICT_SHELLS = ("sh", "dash", "ash")
_NOT_SETTINGS = r"(?i)\.git|.*(history|\.zwc|\.swp|\.log)|\.zcompdump.*|\.netrwhist"
# A file that is called this holds secrets under any names.
_ALL_SECRET = r"(?i)(.*[._-])?(secrets?|tokens?|credentials?|passwords?|api[_-]?keys)([._-].*)?|\.env(\..*)?|\.?keys"
_WORD = r"""((?>"[^"\n]*+"|'[^'\n]*+'|[^\s;&|)"'])++)"""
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
        named = {*map(variable_in, builder.terms.hide), *builder.contents.servers_variables, *builder.terms.secrets}
        self.hidden = builder.hidden_variables & named
        self._shell_variables = {"HOME": str(builder.world.home)}

    def add(self, path: Path, tool: str) -> None:
        """Copy a file, a directory of them, or those that match the path's last name."""
        for each in self._matches(path):
            if self._builder.kind(each) != "directory":
                self.add_file(each, tool, format_of(each) or _usual_format(tool))
            elif self._is_new(each):
                for name in self._names_in(each):
                    self.add(each / name, tool)

    def _matches(self, path: Path) -> list[Path]:
        if "*" not in path.name:
            return [path]
        # As in a shell, `*` passes over names that start with a dot.
        names = (name for name in self._names_in(path.parent) if name[0] != "." or path.name[0] == ".")
        return [path.with_name(name) for name in names if "*" not in name and fnmatchcase(name, path.name)]

    def _names_in(self, directory: Path) -> list[str]:
        with contextlib.suppress(OSError):
            return [name for name in self._world.entries(directory) if not re.fullmatch(_NOT_SETTINGS, name)]
        return []

    def _is_new(self, path: Path) -> bool:
        """Whether it is met for the first time, and is neither hidden nor a seat's to write."""
        real = self._builder.through_trusted_links(path)
        if real is None or real in self._seen or len(self._seen) >= MAX_FILES:
            return False
        if self._builder.is_decided(real) and not self._is_granted(real):
            return False
        self._seen.add(real)
        return True

    def _is_granted(self, real: Path) -> bool:
        """The seat reads such a file whole, and still needs the files that it loads."""
        builder = self._builder
        is_only_read = builder.rule_around(real).access == "read" and not real.is_relative_to(builder.workspace)
        return real in builder.granted_files and is_only_read

    def add_file(self, path: Path, tool: str, kind: Format) -> None:
        if self._builder.kind(path) != "file" or not self._is_new(path):
            return
        real = self._builder.real.of(path)
        if copy := self._builder.copies.get(real):  # its adapter has filtered it, or it has stand-ins
            if tool != "harness":
                self._add_loaded_by(copy.data, path, tool, kind)
            return
        try:
            # Seats can read plans, so a proof holds the file's date and not a digest that a guess could be checked by.
            self._world.modified(real)
            data = self._world.unrecorded().read(real, MAX_FILE_BYTES) or b""
            if not self._is_granted(real):
                self._copy(data, real, tool, kind)
        except (BadInput, OSError):
            closed = [] if self._is_granted(real) else [real]
            self._builder.hide(closed, f"your {tool} settings, too large or closed to be checked", "--allow read:PATH")
            return
        self._add_loaded_by(data, path, tool, kind)

    def _copy(self, data: bytes, real: Path, tool: str, kind: Format) -> None:
        builder = self._builder
        is_all_secret = bool(re.fullmatch(_ALL_SECRET, real.name))
        if is_all_secret and kind != "shell" and not format_of(real) and tool != "git":
            kept = b""
        else:
            kept = without_secrets(data, kind, self.hidden, is_all_secret=is_all_secret)
        builder.copies[real] = Copy(kept, real.stat().st_mode & 0o777)
        reason = f"your {tool} settings" + ("" if kept == data else ", less their secret values")
        before = builder.rules.get(real)
        remedy = before.remedy if before and before.access == "absent" else "--allow read:PATH"
        builder.rules[real] = Rule(real, "copied" if kept == data else "filtered", reason, remedy)

    def _add_loaded_by(self, data: bytes, path: Path, tool: str, kind: Format) -> None:
        text = data.decode(errors="surrogateescape")
        if kind == "shell":
            self._add_sourced(re.sub(r"(?m)^[ \t]*+#.*+", "", text), path, tool)
        elif tool == "git":
            self._add_named_by_git(data, path)
        for value in re.findall(_CERTIFICATE, text) if kind != "prose" else ():
            self.add_file(git_settings.path_of(self._world, value, path.parent), tool, "prose")

    def _add_sourced(self, text: str, loader: Path, tool: str) -> None:
        for name, word in re.findall(_ASSIGNED, text):
            self._shell_variables.setdefault(name, self._expanded(word))
        loops: dict[str, list[str]] = {}
        for name, words in re.findall(_LOOP, text):
            loops.setdefault(name, []).extend(words.split())
        for word in dict.fromkeys(re.findall(_SOURCED, text)):
            for each in loops.pop(word.strip('"${}'), [word]):
                for target in _alternatives(re.sub(r"\([N.-]*+\)?$", "", self._expanded(each))):
                    if target.startswith("/") and "$" not in target and "\0" not in target:
                        self._add_script(Path(os.path.normpath(target)), loader, tool)

    def _add_script(self, path: Path, loader: Path, tool: str) -> None:
        """The system's own scripts and those of a toolchain are there already, and hold nothing of the user's."""
        access = self._builder.rule_around(path).access
        is_users = self._builder.is_in_home(path) and (access != "layered" or re.fullmatch(_ALL_SECRET, path.name))
        if is_users or access not in ("read", "layered"):
            with contextlib.suppress(OSError):  # such as a name that is too long for a file
                for each in self._matches(path):
                    self.add_file(each, tool, "shell")
                    if tool == "sh" and each.name != ".bashrc":  # a profile loads that only in bash
                        self._close_with(each, loader)

    def _close_with(self, loaded: Path, loader: Path) -> None:
        """Without mounts a filtered file is closed. A strict shell starts only if the profile that loads it is too."""
        builder = self._builder
        inner, outer = (builder.rules.get(builder.real.of(each)) for each in (loaded, loader))
        is_affected = inner and outer and (inner.access, outer.access) == ("filtered", "copied")
        if is_affected and outer and os.path.basename(self._world.variable("SHELL") or "sh") in _STRICT_SHELLS:
            reason = f"{outer.reason}, which load a file that holds a secret"
            builder.rules[outer.path] = outer._replace(access="filtered", reason=reason)

    def _expanded(self, word: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[3]
            known = self._shell_variables.get(name) or (name.endswith(("DIR", "HOME")) and self._world.variable(name))
            return known or (self._expanded(found[2]) if found[2] else found[0])

        word = re.sub(r"^~(?=/)", "$HOME", word.replace('"', "").replace("'", ""))
        return re.sub(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)", value, word)[:_LONGEST_PATH]

    def _add_named_by_git(self, config: bytes, path: Path) -> None:
        for value in git_settings.values(config, *_GIT_FILES):
            self.add_file(git_settings.path_of(self._world, value, path.parent), "git", "ini")
        for value in git_settings.values(config, *_GIT_DIRECTORIES):
            if value.startswith(("/", "~/")):
                self._programs.add_directory(git_settings.path_of(self._world, value, path.parent), "your git hooks")


def _usual_format(tool: str) -> Format:
    return "shell" if tool in _SHELLS else _FORMAT_OF_TOOL.get(tool, "code")


def _alternatives(word: str) -> list[str]:
    """Expand one `{a,b}`."""
    found = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    return [found[1] + each + found[3] for each in found[2].split(",")] if found else [word]

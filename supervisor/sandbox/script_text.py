"""What the text of a script says of the files that it needs. Nothing is run to find out."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_LANGUAGES = {
    "shell": ((".sh", ".bash", ".zsh"), r"\b(ba|da|z|k)?sh\b"),
    "python": ((".py",), r"\b(python|uv\b)"),
    "javascript": ((".js", ".mjs", ".cjs", ".ts"), r"\b(node|bun|deno|tsx)\b"),
    "other": ((".rb", ".pl", ".php"), ""),
}
ENDINGS = (*(ending for endings, _ in _LANGUAGES.values() for ending in endings), ".jar")
_MAX_BYTES = 32768
_HOME = ("~", "$HOME", "${HOME}")
_ASSIGNED = r"""(?m)^[ \t]*+(?:export[ \t]+)?(\w++)="?(~|\$HOME|\$\{HOME\})?(/[^\s"'`;$]++)"""
_PATH = r"""(?x)
    (?: (?<![\w/.-]) (source|\.) [ \t]++ (?:"?\$\(dirname[^)\n]*+|")? )?
    (?: (~ | \$\w++ | \$\{[^}\n]*+\} | [)`]) "? | (?<![\w/.:}]) )
    (/ (?> [^\s"'`;&|<>()$*\\] | \\[ ] )++ )
"""
_QUOTED_WITH_SPACES = r"""["'](\$HOME|\$\{HOME\})?(/[^"'\n$ ]*+ [^"'\n$]*+)["']"""


def read(path: Path) -> str:
    """The start of a script. Empty for any other file."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.suffix != ".jar":
            with path.open("rb") as file:
                if (start := file.read(2)) == b"#!" or path.suffix in ENDINGS:
                    return os.fsdecode(start + file.read(_MAX_BYTES)).partition("\0")[0]
    return ""


def language_of(path: Path, text: str) -> str | None:
    first = text.partition("\n")[0] if text.startswith("#!") else None
    for language, (endings, interpreter) in _LANGUAGES.items():
        if re.search(interpreter, first) if first else path.suffix in endings:
            return language
    return None


def commands_in(path: Path, text: str) -> str:
    """Only a shell script names other programs plainly enough to go by. Any other names its interpreter."""
    first = text.partition("\n")[0][2:] if text.startswith("#!") else ""
    return first + "\n" + re.sub(r"(?m)^[ \t]*+#.*", "", text) if language_of(path, text) == "shell" else first


def paths_in(command: str, home: Path, beside: Path | None) -> Iterator[tuple[Path, bool]]:
    """Each full path in shell text, and whether it is sourced. An unknown start is taken for the script's directory."""
    starts = {"": "", **dict.fromkeys(_HOME, str(home))}
    for name, start, rest in re.findall(_ASSIGNED, command):
        starts |= dict.fromkeys((f"${name}", f"${{{name}}}"), starts[start] + rest)
    quoted = (("", *found) for found in re.findall(_QUOTED_WITH_SPACES, command))
    for source, start, rest in (*re.findall(_PATH, command), *quoted):
        if start in starts or beside:
            yield Path(os.path.normpath(f"{starts.get(start, beside)}{rest}".replace("\\ ", " "))), bool(source)


def modules_in(path: Path, text: str) -> Iterator[Path]:
    """Where each module that a script imports would be, if it lay beside the script."""
    language = language_of(path, text)
    if language == "python":
        for name in dict.fromkeys(re.findall(r"(?m)^[ \t]*+(?:from|import)[ \t]++(\w++)", text)):
            yield from (path.with_name(f"{name}.py"), path.with_name(name))
    elif language == "javascript":
        for name in re.findall(r"""\b(?:from|import|require)[ \t(]*+["'](\.\.?/[^"'\n]++)""", text):
            module = os.path.normpath(path.parent / name)
            yield from (
                Path(module + each) for each in ([""] if name.endswith(ENDINGS) else [".js", ".ts", "/index.js"])
            )

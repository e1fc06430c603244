"""Taking the secret values out of a settings file, so that it stays valid and keeps every other byte.

Each format has a pass of its own, which goes by names. A last pass over every format goes by shapes.
The patterns are possessive and start only at the start of a word or line, so time is linear.
"""

import codecs
import re
from collections.abc import Callable, Container
from pathlib import PurePath
from typing import Literal

from supervisor.base import secrets

Format = Literal["shell", "ini", "properties", "yaml", "xml", "code", "script", "prose"]
"""A `script` is a program in any language but the shell's, and `code` is settings that are written in one."""
REMOVED = "removed"
"""Stands for a secret in the middle of something else."""

_FORMATS: dict[str, Format] = {
    r"go/env|.*/\.?(npm|yarn|curl|wget|asdf|pylint|ripgrep)rc|pnpm/rc|mypy/config|.*\.(ini|cfg)": "ini",
    r".*\.(sh|bash|zsh|fish)|.*/fish_variables|.*/\.?(env|direnvrc|mavenrc)": "shell",
    r".*\.properties": "properties",
    r".*\.ya?ml|.*/\.?(conda|mamba|gem)rc|\.bundle/config": "yaml",
    r".*\.xml|.*/nuget\.config": "xml",
    r".*\.(md|txt|goosehints)": "prose",
    r".*\.(toml|jsonc?|lua|vim|el|gradle|kts|rb|py|[jt]s)|.*tmux\.conf|\.cargo/config": "code",
    r".*\.conf": "ini",
}
_BOM = "\ufeff"
_QUOTED = r""""(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_BARE_WORD = r"""(?:[^\s;&|()<>"'`\\]|\\.)"""
_SHELL_WORD = rf"(?>\$?(?:{_QUOTED}))++(?>{_BARE_WORD})*+|(?>{_BARE_WORD})++"
_SHELL = (
    r"""(?<![^\s;&|("'#])(?<!alias )(?P<export>export[ \t]++)?(?P<name>[A-Za-z_]\w*+)="""
    rf"""(?P<value>{_SHELL_WORD}|(?(export)(?:"(?>[^"\\]|\\[\s\S])*+"|'[^']*+')|(?!)))"""
)
_FISH = (
    r"(?<![\w-])(?P<head>(?:set(?>[ \t]++-[\w-]++)*+|setenv)[ \t]++(?P<name>\w++)[ \t]++)"
    rf"(?P<value>{_SHELL_WORD})"
)
_FISH_UNIVERSAL = r"(?m)^SETUVAR (?>--\w++ )*+(?P<name>\w++):(?P<value>.*+)\n?"
_REST_OF_LINE = r"(?>\\\r?\n|[^\r\n])*+"
_SETTING = (
    rf"(?m)^(?P<head>[ \t]*+(?P<comment>[#;][ \t]*+)?"
    r"""(?P<name>[^\s=\[#;][^\s=]*+(?=[ \t]*+=)|"[^"\n]*+"|[^\s=:\[#;]++)(?:[ \t]*+[=:][ \t]*+|[ \t]++))"""
    rf"(?P<value>{_REST_OF_LINE})(?P<end>\r?\n?)"
)
_ALIAS_SECTION = r"(?im)^[ \t]*+\[alias\].*+(?>\n(?![ \t]*+\[)(?>\\\r?\n|.)*+)*+"
_YAML = (
    rf"(?m)^(?P<head>(?P<indent>[ \t]*+)(?P<comment>#[ \t]*+)?(?:- )?(?P<name>\S++)(?<=:)[ \t]++)"
    rf"(?P<value>[|>][-+]?(?>\r?\n(?P=indent)[ \t][^\r\n]*+)++|{_QUOTED}|[^\s{{\[&*#](?>[^\s]|[ \t]++(?![#\r\n]))*+)"
)
_YAML_IN_BRACES = r"""(?P<head>[{,][ \t]*+(?P<name>[\w.-]++):[ \t]++)(?P<value>[^\s,{}\["']++)"""
_QUOTED_PAIR = (
    r"""(?<![\w.-])(?P<head>(?P<name>[\w.-]++)(?:["']?\]?[ \t]*+(?:=>|[=:])[ \t]*+|[ \t]++|\())"""
    rf"""(?P<value>\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|{_QUOTED})"""
)
_ONE_WORD = r"""(?P<value>"[^\s"\\{]++"|'[^\s'\\{]++')"""
_TYPE = r"(?::[ \t]*+[\w.\[\]]++(?=[ \t]*+=))?"
_ASSIGNED_STRING = (
    rf"""(?<![\w.-])(?P<head>(?P<name>[\w.-]++)["']?[\]}}]?{_TYPE}[ \t]*+(?:=>|[=:])[ \t]*+){_ONE_WORD}""",
    # What stands in for a variable that is not set.
    r"""(?P<head>(?:\b(?:getenv|environ\.get|environ\.setdefault|ENV\.fetch)\(["']|\benv\.)(?P<name>\w++)["']?"""
    rf"""(?:(?<=["']),|\)?[ \t]*+(?:or|\|\||\?\?))[ \t]*+){_ONE_WORD}""",
    # Words that speak of a password are a prompt or a message.
    rf"(?<![\w.-])(?P<head>(?P<name>[A-Z_]++)(?:(?<=PASSWORD)|(?<=PASSPHRASE)){_TYPE}[ \t]*+=[ \t]*+)"
    r"""(?!.{0,80}?(?i:pass))(?P<value>"[^"\\{\n]++"|'[^'\\{\n]++')""",
)
_SHELL_DEFAULT = r"""(?P<head>\$\{(?P<name>\w++):?[-=]["']?)(?P<value>\w[^\s"'`$}]*+)"""
_XML_TEXT = r"(?P<value>\s*+<!\[CDATA\[(?>(?!\]\]>|<!\[CDATA\[)[\s\S])*+\]\]>|[^<]*+)"
_XML = (
    rf"(?P<head><(?P<name>[\w.-]++)(?:\s[^<>]*+)?(?<!/)>){_XML_TEXT}(?=\s*+</)",
    rf"(?P<head><name>(?P<name>[^<]*+)</name>\s*+<value>){_XML_TEXT}",  # Maven's HTTP headers
    # NuGet's settings, with the attributes in either order.
    r"""(?P<head>\bkey=["'](?P<name>[\w.-]++)["']\s++value=(?P<q>["']))(?P<value>(?>(?!(?P=q))[^<])*+)""",
    r"""(?P<head>\bvalue=["'])(?P<value>[^"'<]*+)(?=["']\s++key=["'](?P<name>[\w.-]++))""",
)
_ARGUMENT = r"""(?P<value>\w[^\s"'`;&|<>()\\,]*+)"""
_IN_COMMANDS = (
    rf"""(?<![\w.-])(?P<head>(?P<name>[\w.-]++)=){_ARGUMENT}""",
    rf"""(?<![\w-])(?P<head>--(?P<name>password|token|api-key)(?:[ \t]++["']?|=["']))(?=[^\s\d]*+\d){_ARGUMENT}""",
)
_ANYWHERE = (
    r"""(?i)(?<![\w-])(?P<head>(?P<name>(?:proxy-)?authorization)(?::|["']\]?[ \t]*+(?:=>|[=:,]))[ \t]*+["']?"""
    rf"(?:bearer|basic|token)[ \t]++){_ARGUMENT}",
    rf"""(?i)(?P<head>(?:-H|--header)[ =]["'](?P<name>[\w-]++):[ \t]*+)(?!(?:bearer|basic|token) ){_ARGUMENT}""",
    rf"(?P<head>[?&](?P<name>[\w-]++)=){_ARGUMENT}",
)
_GAP = r"(?>[ \t]|\\\r?\n)++"
_OTHER_ARGUMENTS = rf"""(?:{_GAP}(?>[^\s;&|"'\\]|\\\S|"[^\s"]*+"|'[^\s']*+')++){{0,20}}?{_GAP}"""
_PASSWORD_OPTIONS = {
    "mysql": rf"mysql[a-z-]{{0,12}}+{_OTHER_ARGUMENTS}-p(?![\d.]++:\d)",  # not a container's ports
    "mariadb": rf"mariadb[a-z-]{{0,12}}+{_OTHER_ARGUMENTS}-p(?![\d.]++:\d)",
    "sshpass": rf"sshpass(?:{_GAP}-v)?{_GAP}-p[ \t]*+",
    "-cli": rf"(?:redis|valkey)-cli{_OTHER_ARGUMENTS}(?:-a|--pass){_GAP}",
}
# A quote after the option may also be the end of the alias, so what follows it has to look like a password.
_PASSWORD = r"""(?<=["'])[\w!@#%^*][^"'\\\r\n]*+|(?<!["'])(?!\$)[^\s"'`;&|<>()\\]++"""
# Each under a word that its matches hold. Compiling a pattern takes longer than searching most files.
_WITHOUT_A_NAME = {
    **{word: rf"""(\b{option}(?>\\?["'])*+)(?:{_PASSWORD})""" for word, option in _PASSWORD_OPTIONS.items()},
    "curl": r"""(\bcurl\b[^\n]{0,200}? (?:-u|--user)[ =]["']?[\w.@-]++:)(?!\$)[^\s"']++""",
    "/t/": r"(\.\w++/t/)\w\w-[\w-]{20,}+",  # a conda channel's token
}
_PEM_BODY = r"(?>[\w+/=\s:,.\\]|-(?!----))*+"
_PRIVATE_KEY = rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY[A-Z ]*+-----{_PEM_BODY}-----END [A-Z ]++-----"
_RUN = (
    rf"-----BEGIN [A-Z0-9 ]++-----{_PEM_BODY}-----END"  # a certificate or a public key, which stays
    r"|(?i:public[-_]keys?)\b.*+"
    r"""|(?m:^(?>[ \t"']*+[A-Za-z0-9+/]{60,}+=*+["'\\, ]*+\r?\n){2,}+)"""  # data that a script unpacks
    r"""|(?<![\w+/.~$-])(?:(?P<name>[\w.-]++)["']?[ \t]*+[=:][ \t]*+["']?)?(?P<run>(?a:[\w+/.~$-]{20,}+))"""
)


def format_of(path: PurePath) -> Format | None:
    """What the name says, if anything."""
    name = f"{path.parent.name}/{path.name}".lower()
    return next((kind for pattern, kind in _FORMATS.items() if re.fullmatch(pattern, name)), None)


def without_secrets(data: bytes, kind: Format, hidden: Container[str] = (), *, is_all_secret: bool = False) -> bytes:
    """In a shell's file the `hidden` variables lose their values too, and with `is_all_secret` every variable does."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(data[:2], "utf-8") if len(data) % 2 == 0 else "utf-8"
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    whole = data.decode(encoding, errors)
    text = whole.removeprefix(_BOM)
    if kind == "shell":
        text = _from_shell(
            text,
            lambda name: is_all_secret or name in hidden,
            lambda name, value: name in hidden or _is_shell_secret(name, value, is_all_secret),
        )
    text = secrets.without_logins(re.sub(_PRIVATE_KEY, "", text) if "PRIVATE KEY" in text else text)
    text = _from_named_settings(text, kind)
    for pattern in _ANYWHERE:
        text = _replaced(pattern, text, REMOVED, _alias_names(text) if kind == "ini" else ())
    for pattern in () if kind in ("code", "script", "prose") else _IN_COMMANDS:
        text = _replaced(
            pattern, text, REMOVED, _alias_names(text) if kind == "ini" else _working_variables(text, kind)
        )
    for pattern in (each for word, each in _WITHOUT_A_NAME.items() if word in whole):
        text = re.sub(pattern, rf"\1{REMOVED}", text)
    return (_BOM * whole.startswith(_BOM) + re.sub(_RUN, _without_tokens, text)).encode(encoding, errors)


def _from_named_settings(text: str, kind: Format) -> str:
    if kind == "ini":
        aliases = _alias_names(text)
        return re.sub(
            _SETTING,
            lambda found: "" if found.start("name") not in aliases and _is_secret_line(found) else found[0],
            text,
        )
    if kind == "properties":  # a build fails on a property that is not there at all
        return re.sub(
            _SETTING, lambda found: found["head"] + found["end"] if _is_secret_line(found) else found[0], text
        )
    if kind == "script":
        for pattern in _ASSIGNED_STRING:
            text = re.sub(pattern, _without_assigned_secret, text)
        return text
    for pattern in _XML if kind == "xml" else ():
        text = _replaced(pattern, text, "")
    for pattern in (_YAML, _YAML_IN_BRACES) if kind == "yaml" else ():
        text = _replaced(pattern, text, '""')
    return text if kind == "shell" else _replaced(_QUOTED_PAIR, text, '""')


def _without_assigned_secret(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"][1:-1]
    is_named = _is_named_secret(found) and not _is_working_value(name.lower(), value)
    return found["head"] + '""' if is_named or secrets.has_secret_shape(name, value) else found[0]


def _is_working_value(name: str, value: str) -> bool:
    """Whether it is a word or mark that a program works with, as in `token=start`. A password can be any word."""
    is_password = re.search("passw|passphrase|secret|pwd", name) and not re.search(r"[ /]passwd\b", value)
    if not name.islower() or (is_password and re.search(r"\w{4}", value)):
        return False
    is_mixed = len(value) >= 6 and re.search(r"\d", value) and not re.search(r"[$\[(]", value)
    return not (is_mixed or re.search(r"\w{16}", value.replace("_", " ")) or secrets.has_secret_shape(name, value))


def _working_variables(text: str, kind: Format) -> set[int]:
    """Where each assignment starts that gives a shell's own variable a working value."""
    own = (found for found in re.finditer(_SHELL, text) if not found["export"]) if kind == "shell" else ()
    return {found.start("name") for found in own if _is_working_value(found["name"], found["value"].strip("\"'"))}


def _alias_names(text: str) -> set[int]:
    """Where the name of each git alias starts. Such a name says nothing of secrets."""
    sections = (re.compile(_SETTING).finditer(text, *each.span()) for each in re.finditer(_ALIAS_SECTION, text))
    return {found.start("name") for section in sections for found in section if not found["comment"]}


def _replaced(pattern: str, text: str, replacement: str, spared: Container[int] = ()) -> str:
    """Replace the `value` of each match that is a secret by its `name`, unless that starts at a `spared` place."""

    def replace(found: re.Match[str]) -> str:
        is_secret = found.start("name") not in spared and _is_named_secret(found)
        return found["head"] + replacement if is_secret else found[0]

    return re.sub(pattern, replace, text)


def _is_named_secret(found: re.Match[str]) -> bool:
    name, raw = found["name"].strip("\"':"), found["value"].strip()
    value = raw.strip("\"'")
    if _is_between_strings(raw) or (found.groupdict().get("comment") and " " in value):
        return False
    names_a_variable = re.fullmatch(r"TOKEN|[A-Z]++(?>_[A-Z]++)++|\$([{(]|[A-Z_]{2}).*|\$[a-z_]++|%\w++%", value)
    is_reference = names_a_variable or (secrets.is_reference(value) and not value.startswith("$"))
    return not is_reference and secrets.is_named_secret(name, value)


def _is_between_strings(raw: str) -> bool:
    """In `ask("Token: ", "x")`, what seems a quoted value is the gap between two strings."""
    return bool(re.match(r"""["'][\s,;)\]]""", raw))


def _is_secret_line(found: re.Match[str]) -> bool:
    last_word, value = secrets.words_of(found["name"])[-1], found["value"].strip("\"' ")
    if last_word in ("user", "u"):  # curl's
        return ":" in value and " " not in value
    if last_word.endswith("header") or last_word == "h":
        header, _, content = value.partition(":")
        return secrets.is_secret(header, content.strip()) and "$" not in content
    is_git_alias = value.startswith("!") and " " in value
    return not is_git_alias and _is_named_secret(found)


def _from_shell(text: str, is_closed: Callable[[str], bool], is_secret: Callable[[str, str], bool]) -> str:
    """Each such variable keeps whatever value the seat was given for it, so one that is granted still works.

    A variable that `is_closed` loses its whole value, however harmless a part of that looks.
    """

    def loses_value(found: re.Match[str]) -> bool:
        raw = found["value"]
        # The pattern does not follow a nested command to its end, so one is never cut.
        runs_command = not raw.startswith("'") and ("$(" in raw or "`" in raw or raw.endswith("$"))
        is_cut = raw.count("${") > raw.count("}")
        return not (runs_command or is_cut or _is_between_strings(raw)) and is_secret(found["name"], raw)

    def in_sh(found: re.Match[str]) -> str:
        name, raw = found["name"], found["value"]
        if not is_closed(name):
            if not found["export"] and _is_working_value(name, raw.strip("\"'")):
                return found[0]
            options = re.fullmatch(r"""(["'])((?>(?!\1|\$\()[^`\n])*+)\1""", raw)
            if options and secrets.is_list_of_options(name, options[2].replace("$", "-")):
                return found[0].removesuffix(raw) + raw[0] + secrets.without_secret_options(options[2]) + raw[0]
        if not loses_value(found):
            return found[0]
        return found.expand(r"\g<export>\g<name>" if found["export"] else r"\g<name>=${\g<name>-}")

    def in_default(found: re.Match[str]) -> str:
        is_lost = _is_named_secret(found) and not _is_working_value(found["name"], found["value"])
        return found["head"] if is_lost else found[0]

    text = re.sub(_SHELL_DEFAULT, in_default, re.sub(_SHELL, in_sh, text))
    text = re.sub(_FISH, lambda found: found.expand(r"\g<head>$\g<name>") if loses_value(found) else found[0], text)
    return re.sub(_FISH_UNIVERSAL, lambda found: "" if is_secret(found["name"], found["value"]) else found[0], text)


def _is_shell_secret(name: str, raw: str, is_all_secret: bool) -> bool:
    value = raw.removeprefix("$") if raw.startswith("$'") else raw
    is_literal = value.startswith("'")
    value = value.strip("\"'")
    if default := re.fullmatch(r"\$\{\w++:?[-=](.*)\}", value):
        value = default[1]
    if secrets.is_reference(value) and not is_literal:
        return False
    if is_all_secret and not name.endswith("PATH"):
        return not secrets.is_plain(value)
    return secrets.is_secret(name, value)


def _without_tokens(found: re.Match[str]) -> str:
    if not found["run"]:
        return found[0]
    is_public = secrets.names_something_public(found["name"] or "")
    tokens = {
        piece
        for piece in secrets.pieces_of(found["run"])
        if secrets.is_known_token(piece) or (secrets.is_random(piece) and not is_public)
    }
    separators = r"([./])" if found["run"].startswith("//") else r"(\.)"
    run = "".join(REMOVED if part in tokens else part for part in re.split(separators, found["run"]))
    return found[0].removesuffix(found["run"]) + run

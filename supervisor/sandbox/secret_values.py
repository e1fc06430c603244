"""Taking the secret values out of a settings file, and leaving every other byte."""

import re

from supervisor.base.secrets import has_secret_name, is_secret, is_token, password_in_url

_VALUE = r"""(?P<value>"(?:[^"\\]|\\.)*+"|'[^']*+'|[^\s;]++)"""
_SHELL = rf"(?<![\w$-])(?P<export>export[ \t]+)?(?P<name>[A-Za-z_]\w*+)={_VALUE}"
_FISH = rf"(?m)^[ \t]*+(?:set(?:[ \t]+-[\w-]+)*|setenv)[ \t]+(?P<name>\w++)[ \t]+{_VALUE}"
_SETTING = r"""(?m)^[ \t]*+(?:SETUVAR (?:--export )?)?["']?(?P<name>[^\s="'#]+?)["']?[ \t]*+(?:=|:(?![/_]))[ \t]*+(?P<value>[^\r\n]*+)\r?\n?"""  # noqa: E501
_XML = r"(?P<open><(?P<name>[\w.-]++)>)(?P<value>[^<]*+)|(?P<key>key=\"(?P<other>[\w.-]++)\" value=\")[^\"]*+"
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
_REFERENCE = ("$", "`", "!", "(", "%(", "{env:")


def without_secrets(text: str, *, is_shell: bool) -> str:
    text = re.sub(_PRIVATE_KEY, "", text)
    if is_shell:
        text = re.sub(_FISH, _kept_by_fish, re.sub(_SHELL, _kept_by_shell, text))
    text = re.sub(r"://[^\s/@'\"]++@", lambda found: "://" if password_in_url(found[0]) else found[0], text)
    if text.lstrip("\ufeff \r\n").startswith("<"):
        text = re.sub(_XML, _emptied_element, text)
    elif not is_shell:
        text = re.sub(_SETTING, lambda found: "" if _is_literal_secret(found) else found[0], text)
    return re.sub(r"(?<![\w+/.$~-])[\w+/=.-]{20,}+", lambda found: "" if is_token(found[0]) else found[0], text)


def _is_literal_secret(found: re.Match[str]) -> bool:
    value = found["value"].strip().rstrip(",").strip("\"'")
    return not value.startswith(_REFERENCE) and value not in ("{", "[") and is_secret(found["name"], value)


def _kept_by_shell(found: re.Match[str]) -> str:
    """The variable keeps whatever value the seat was given for it."""
    if not _is_literal_secret(found):
        return found[0]
    return f"export {found['name']}" if found["export"] else f'{found["name"]}="${{{found["name"]}-}}"'


def _kept_by_fish(found: re.Match[str]) -> str:
    return found[0].removesuffix(found["value"]) + f'"${found["name"]}"' if _is_literal_secret(found) else found[0]


def _emptied_element(found: re.Match[str]) -> str:
    if found["key"]:
        return found["key"] if has_secret_name(found["other"]) else found[0]
    return found["open"] if _is_literal_secret(found) else found[0]

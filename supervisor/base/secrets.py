"""Telling a secret by its name or by its shape. Every sandboxed launch asks, so this uses no regular expressions."""

_SECRET_WORDS = frozenset(
    (
        *("secret", "secrets", "token", "tokens", "password", "passwd", "pass", "pwd", "passphrase", "credential"),
        *("credentials", "key", "apikey", "auth", "authtoken", "authorization", "pat", "dsn", "cookie"),
    )
)
_SECRET_ENDINGS = ("token", "secret", "password", "apikey", "authident")
# The last word of a name that only says where a secret is, or how it is used.
_ABOUT_A_SECRET = frozenset(("file", "path", "dir", "home", "sock", "url", "host", "type", "helper", "command", "cmd"))
_SEPARATORS = str.maketrans("-./:", "____")
_PREFIXES = (
    *("ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_", "npm_"),
    *("pypi-", "hf_", "xoxb-", "xoxp-", "xapp-", "AKIA", "ASIA", "AIza", "eyJ", "AGE-SECRET-KEY-", "dop_v1_"),
)
_SHORTEST_TOKEN = 20
_SWITCHES = ("", "true", "false", "yes", "no", "on", "off", "0", "1", "null", "none")


def has_secret_name(name: str) -> bool:
    words = name.lower().translate(_SEPARATORS).strip("_").split("_")
    if words[-1] in _ABOUT_A_SECRET or words in (["pwd"], ["key"]):
        return False
    return not _SECRET_WORDS.isdisjoint(words) or words[-1].endswith(_SECRET_ENDINGS)


def has_secret_shape(value: str) -> bool:
    if "PRIVATE KEY-----" in value or password_in_url(value):
        return True
    return any(map(is_token, value.split()))


def is_token(word: str) -> bool:
    """A known kind of token, or a long run of letters and digits that changes between them too often for words."""
    if len(word) < _SHORTEST_TOKEN or not word.isascii() or word[0] in "/~.$" or "://" in word:
        return False
    if word.startswith(_PREFIXES):
        return True
    plain = word.translate(dict.fromkeys(b"-_+/="))
    if not plain.isalnum() or len(plain) < _SHORTEST_TOKEN:
        return False
    kinds = [0 if each.isdigit() else 1 if each.isupper() else 2 for each in plain]
    return sum([kind != before for before, kind in zip(kinds, kinds[1:], strict=False)]) * 3 > len(plain)  # noqa: RUF007


def password_in_url(text: str) -> str | None:
    """The part before the `@` of the first URL in `text` that holds a password or a token there."""
    for rest in text.split("://")[1:]:
        login, at, _ = rest.partition("/")[0].split(" ")[0].rpartition("@")
        password = login.partition(":")[2]
        if at and ((password and password[0] != "$") or is_token(login)):
            return login
    return None


def is_secret(name: str, value: str) -> bool:
    return (has_secret_name(name) and value.lower() not in _SWITCHES) or has_secret_shape(value)

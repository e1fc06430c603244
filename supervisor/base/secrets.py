"""Telling a secret by its name or by its shape. Every sandboxed launch asks, so this uses no regular expressions."""

# Words of a name, in lower case.
_PASSWORD_WORDS = frozenset(("password", "passwd", "pass", "pwd", "pw", "passphrase", "passcode"))
_SECRET_WORDS = _PASSWORD_WORDS | {
    *("secret", "secrets", "token", "tokens", "credential", "credentials", "creds", "auth", "authorization"),
    *("apikey", "dsn", "cookie", "bearer", "jwt"),
}
_SECRET_ENDINGS = (
    *("token", "secret", "password", "passwd", "passphrase", "authident", "storepass", "keypass", "sshpass"),
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey", "licensekey", "masterkey"),
)
_EXACT_ENDINGS = ("_PAT", "Pass", "Pwd")  # in another case they end `bypass` and `OLDPWD`
_IDENTIFIERS = frozenset(
    (
        *("id", "ids", "uuid", "guid", "sha", "sha1", "sha256", "sha512", "md5", "hash", "digest", "checksum"),
        *("commit", "rev", "revision", "ref", "branch", "tag", "version", "fingerprint", "name", "hostname"),
        *("path", "dir", "home", "file", "sock", "socket", "model", "arn", "bucket"),
    )
)
# As the last word, these make it a name for where a secret is or how it is used.
_ABOUT_A_SECRET = _IDENTIFIERS | {
    *("url", "uri", "host", "port", "domain", "endpoint", "type", "mode", "method", "scheme", "provider", "providers"),
    *("helper", "command", "cmd", "store", "backend", "env", "var", "user", "username", "email", "issuer", "audience"),
    *("limit", "length", "size", "timeout", "ttl", "ms", "bindings", "prompt", "color", "opts", "region", "scope"),
}
_PUBLIC_WORDS = frozenset(("public", "publishable", "pubkey", "signingkey"))
# Any other `BUNDLE_A__B` is Bundler's login for the host a.b.
_BUNDLER_SETTINGS = ("BUNDLE_BUILD__", "BUNDLE_LOCAL__", "BUNDLE_MIRROR__", "BUNDLE_GEM__", "BUNDLE_OVERRIDE__")

_SWITCHES = ("", "true", "false", "yes", "no", "on", "off", "0", "1", "null", "nil", "none", "auto", "always", "never")
_PATH_STARTS = ("~/", "./", "../", "/home/", "/Users/", "/root/", "/etc/", "/usr/", "/opt/", "/var/", "/run/", "/tmp/")
_REFERENCES = ("$", "`", "%(", "{env:", "{file:", "{{")
_TOKEN_PREFIXES = (
    *("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_"),
    *("whsec_", "npm_", "pypi-", "hf_", "xoxb-", "xoxp-", "xapp-", "AKIA", "ASIA", "AIza", "eyJ", "AGE-SECRET-KEY-"),
    *("dop_v1_", "shpat_", "rubygems_", "lin_api_", "sntrys_", "tskey-", "pul-", "dckr_pat_"),
)
_PUBLIC_PREFIXES = ("AAAA", "sha256-", "sha384-", "sha512-", "age1")  # SSH keys, digests and age recipients
# As in a connection string, a query, a header or JSON.
_LABELS = ("password=", "passwd=", ";pwd=", "secret=", "token=", "authorization=", "apikey=", "api_key=", "api-key=")
_SHORTEST_TOKEN = 20
_COMMIT_LENGTH = 40


def _keeping(kept: bytes) -> bytes:
    """A table for `bytes.translate` that turns every other byte into a space."""
    table = bytearray(b" " * 256)
    for byte in kept:
        table[byte] = byte
    return bytes(table)


_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
_ONLY_LOWER, _ONLY_UPPER, _ONLY_DIGITS = _keeping(_LOWER), _keeping(_LOWER.upper()), _keeping(_DIGITS)
_ONLY_ALPHANUMERIC = _keeping(_LOWER + _LOWER.upper() + _DIGITS)
_ONLY_TOKENS_AND_PATHS = _keeping(_LOWER + _LOWER.upper() + _DIGITS + b"-_+/.~$")


def is_secret(name: str, value: str) -> bool:
    return is_named_secret(name, value) or has_secret_shape(name, value)


def words_of(name: str) -> list[str]:
    return name.lower().replace("-", "_").replace(".", "_").replace(":", "_").strip("_").split("_")


def is_named_secret(name: str, value: str) -> bool:
    """Whether the name says that it holds a secret, and the value could be one."""
    words = words_of(name)
    if "webhook" in words and "://" in value:
        return True
    if name.startswith("BUNDLE_") and "__" in name:
        return not name.startswith(_BUNDLER_SETTINGS) and not is_plain(value)
    if words[-1] in _ABOUT_A_SECRET or name in ("PWD", "pwd"):
        return False
    ends_as_one = "".join(words).rstrip("0123456789").endswith(_SECRET_ENDINGS)
    if ends_as_one or name.endswith(_EXACT_ENDINGS) or not _SECRET_WORDS.isdisjoint(words):
        is_count = value.isdigit() and len(value) < 8 and "pass" not in name.lower() and not words[-1].endswith("pwd")
        return not is_count and not is_plain(value)
    # Keyboards and tables have keys too.
    is_key = "key" in words and len(words) > 1 and _PUBLIC_WORDS.isdisjoint(words)
    return is_key and len(value) >= 8 and not value.lower().startswith(("<", "ctrl", "alt")) and not is_plain(value)


def is_plain(value: str) -> bool:
    """A switch or a path, which is no secret whatever it is called."""
    return value.lower() in _SWITCHES or value.startswith(_PATH_STARTS)


def is_reference(value: str) -> bool:
    """Whether it only says where the value comes from."""
    return value.startswith(_REFERENCES)


def has_secret_shape(name: str, value: str) -> bool:
    is_list_of_paths = value.startswith("/") and "=" not in value and "@" not in value and " " not in value
    if len(value) < 12 or is_list_of_paths:
        return False
    if "PRIVATE KEY" in value and "-----BEGIN" in value:
        return True
    if ("@" in value and without_logins(value) != value) or has_labelled_secret(value):
        return True
    pieces = _long_pieces(value)
    if not pieces or any(map(is_known_token, pieces)):
        return bool(pieces)
    if names_something_public(name) or "-----BEGIN CERTIFICATE" in value:
        return False
    return any(map(is_random, pieces)) or (_is_hex_key(value) and "session" not in words_of(name))


def names_something_public(name: str) -> bool:
    """Ids, digests and public keys look as random as secrets do."""
    words = words_of(name)
    return words[-1] in _IDENTIFIERS or not _PUBLIC_WORDS.isdisjoint(words)


def has_labelled_secret(value: str) -> bool:
    if "=" not in value and ":" not in value:
        return False
    text = value.lower().replace('"', "").replace(": ", "=").replace(":", "=").replace("=bearer ", "=")
    text = text.replace("accountkey=", "apikey=").replace("accesskey=", "apikey=").replace("{env=", "$")
    labelled = [rest for label in _LABELS if label in text for rest in text.split(label)[1:]]
    labelled = [rest for rest in labelled if rest[:2].rstrip("=|) ") != "*"]  # a lone `*` is a pattern's
    return any(rest[:1] not in " ;,&}" and not is_reference(rest) and not is_plain(rest) for rest in labelled)


def _long_pieces(value: str) -> list[str]:
    """The parts that are long enough to be tokens. Paths have none, since temporary names are random too."""
    runs = value.encode(errors="replace").translate(_ONLY_TOKENS_AND_PATHS).split()
    return [piece for run in runs if len(run) >= _SHORTEST_TOKEN for piece in pieces_of(run.decode())]


def pieces_of(run: str) -> list[str]:
    """Split a run of letters, digits and `-_+/.~$`. One that starts with `//` is the rest of a URL."""
    if run.startswith("//"):
        run = run[2:].partition("/")[2].replace("/", ".")
    elif run[0] in "/~.$" or run.startswith(("-I/", "-L/")):
        return []
    return [piece for piece in run.split(".") if len(piece) >= _SHORTEST_TOKEN]


def is_known_token(piece: str) -> bool:
    """It starts as a known kind of token does, and is no name such as `npm_config_update_notifier`."""
    if not piece.startswith(_TOKEN_PREFIXES):
        return False
    longest = max(piece.encode().translate(_ONLY_ALPHANUMERIC).split(), key=len)
    return len(longest) >= 12 and not (longest.isalpha() and longest.islower())


def is_random(piece: str) -> bool:
    """Letters and digits that do not make words. Hexadecimal does not count, since hashes and UUIDs are that."""
    if piece.startswith(_PUBLIC_PREFIXES):
        return False
    data = piece.encode()
    parts = data.translate(_ONLY_ALPHANUMERIC).split()
    if len(parts) * 6 > len(data) or not parts:
        return False
    lower, upper = data.translate(_ONLY_LOWER).split(), data.translate(_ONLY_UPPER).split()
    if min(len(lower), len(upper)) >= 3:
        # By chance about a fifth of the letters are in runs as long as words.
        in_words = sum(len(run) for run in lower if len(run) >= 3) + sum(len(run) for run in upper if len(run) >= 7)
        return in_words * 2 < sum(map(len, lower + upper))
    # In one letter case, only digits strewn among the letters tell it from words.
    longest = max(parts, key=len)
    is_strewn = len(longest.translate(_ONLY_DIGITS).split()) >= 4
    return len(longest) >= 24 and is_strewn and not _is_hex(longest.decode())


def _is_hex(text: str) -> bool:
    return not text.strip("0123456789abcdefABCDEF")


def _is_hex_key(value: str) -> bool:
    return len(value) >= 32 and len(value) != _COMMIT_LENGTH and _is_hex(value)


def without_logins(text: str) -> str:
    """Take the part before the `@` out of each URL that holds a password or a token there."""
    first, *rests = text.split("://")
    return "://".join([first, *(rest[_length_of_login(rest) :] for rest in rests)])


def _length_of_login(rest: str) -> int:
    """`rest` is the text after a `://`."""
    if "@" not in rest or rest[0].isspace():
        return 0
    url = rest.split(None, 1)[0].partition('"')[0].partition("<")[0]
    authority = url.partition("/")[0]
    port = authority.partition(":")[2]
    if "@" in authority:
        login = authority.rpartition("@")[0]
    elif port and not port[0].isdigit() and not url.startswith("[") and "@" in url:
        login = url.partition("@")[0]  # people leave a password's slashes unescaped
    else:
        return 0
    user, _, password = login.partition(":")
    is_token = len(user) >= _SHORTEST_TOKEN and not is_reference(user) and "." not in user and not user.isalpha()
    return len(login) + 1 if is_token or (password and not is_reference(password)) else 0

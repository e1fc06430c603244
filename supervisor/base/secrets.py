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
_UUID_PARTS = [8, 4, 4, 4, 12]
# In a name with one of these, a UUID or a hexadecimal number stands for a commit or a thing, and opens nothing.
_NUMBERED = _IDENTIFIERS | {
    *("session", "git", "base", "head", "before", "after", "from", "to", "parent", "since", "release", "build"),
    *("tenant", "subscription", "project", "org", "organization", "account", "workspace", "profile", "instance"),
    *("run", "job", "trace", "request", "cache", "image", "container", "uid", "udid", "device", "window", "terminal"),
}
_NEVER_BY_CHANCE = ("abcdefgh", "01234567", "xxxxxx")  # alphabets and templates
_OPTION_LISTS = ("opts", "options", "flags", "args", "goflags")
# Each letter, and then those that follow it in nineteen of twenty pairs in English words.
_FOLLOWERS = """abcdgiklmnprstuvwxy baeilorsuy cacehiklortuy dadeilorsu eabcdefglmnpqrstvwxy faefilortu gaehilnorsu
haeiortu iabcdefglmnoprstvxz jaeos keis ladeilostuy mabeimopsu nacdefgikopstuv oabcdfgiklmnoprstuvw paehiloprstuy qu
racdefgiklmnorstuvy sacehiklopstuy tacehiloprstuy uabcdegilmnprst vaeio waehino xept yps ze"""


def _keeping(kept: bytes) -> bytes:
    """A table for `bytes.translate` that turns every other byte into a space."""
    table = bytearray(b" " * 256)
    for byte in kept:
        table[byte] = byte
    return bytes(table)


_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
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
    if len(value) < 12 or (is_list_of_paths and not _may_be_base64(value)):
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
    return any(map(is_random, pieces)) or (_is_hex_key(value) and not _names_a_number(name))


def _names_a_number(name: str) -> bool:
    words = words_of(name)
    return words[-1].endswith(("id", "sha", "hash", "commit", "rev")) or not _NUMBERED.isdisjoint(words)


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
    if run[0] == "/" and _may_be_base64(run):
        return [run]
    if run.startswith("//"):
        run = run[2:].partition("/")[2].replace("/", ".")
    elif run[0] in "/~.$" or run.startswith(("-I/", "-L/")):
        return []
    return [piece for piece in run.split(".") if len(piece) >= _SHORTEST_TOKEN]


def _may_be_base64(text: str) -> bool:
    """One base64 key in 64 starts with a slash. Unlike a path, it seldom goes on with a word."""
    top = text[1:].partition("/")[0].rstrip("0123456789")
    is_word = len(top) > 2 and top.isalpha() and top[1:].islower()
    return bool(top) and not is_word and text.replace("/", "").replace("+", "").isalnum()


def is_known_token(piece: str) -> bool:
    """It starts as a known kind of token does, and is no name such as `npm_config_update_notifier`."""
    if not piece.startswith(_TOKEN_PREFIXES):
        return False
    longest = max(piece.encode().translate(_ONLY_ALPHANUMERIC).split(), key=len)
    return len(longest) >= 12 and not (longest.isalpha() and longest.islower())


def is_random(piece: str) -> bool:
    """Letters and digits that do not make words. Hexadecimal does not count, since hashes and ids are that."""
    if piece.startswith(_PUBLIC_PREFIXES) or any(map(piece.lower().__contains__, _NEVER_BY_CHANCE)):
        return False
    # `git describe` puts a `g` before a hash.
    parts = [
        part
        for part in piece.encode().translate(_ONLY_ALPHANUMERIC).decode().split()
        if not _is_hex(part.removeprefix("g"))
    ]
    pairs = [part[at : at + 2] for part in parts for at in range(len(part) - 1)]
    if len(pairs) < 15 or max(map(len, parts)) < 8:
        return False
    followers = {each[0]: each[1:] for each in _FOLLOWERS.split()}
    # By chance about three pairs in four are odd. In names one in five is, where words and numbers meet.
    odd = [pair for pair in pairs if not (pair.isdigit() or _is_in_words(pair, followers))]
    is_short_words = len(pairs) < 6 * len(parts)
    return len(odd) >= len(pairs) * (0.55 if is_short_words else 0.4)


def _is_in_words(pair: str, followers: dict[str, str]) -> bool:
    starts_a_word = pair[0].islower() and pair[1].isupper()
    return not starts_a_word and pair[1].lower() in followers.get(pair[0].lower(), "")


def _is_hex(text: str) -> bool:
    return not text.strip("0123456789abcdefABCDEF")


def _is_hex_key(value: str) -> bool:
    parts = value.split("-")
    is_whole = len(parts) == 1 or list(map(len, parts)) == _UUID_PARTS
    return len(value) >= 24 and is_whole and all(map(_is_hex, parts)) and len(set(value)) > 5 and not value.isdigit()


def is_list_of_options(name: str, value: str) -> bool:
    return words_of(name)[-1] in _OPTION_LISTS and value.lstrip().startswith("-")


def without_secret_options(options: str) -> str:
    """A list such as `-Xmx2g -Ddb.password=x`, less each option that holds a secret."""
    words: list[str] = []
    for word in options.split(" "):
        last = words[-1] if words else ""
        is_quoted = last.count('"') % 2 or last.count("'") % 2 or last.endswith("\\")
        if words and (is_quoted or (word and not word.lstrip("\"'").startswith(("-", "$")))):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return " ".join(word for word in words if not _is_secret_option(word))


def _is_secret_option(option: str) -> bool:
    name, _, value = option.strip("\"'").replace(" ", "=", 1 if "=" not in option else 0).partition("=")
    name, value = name.removeprefix("-D"), value.strip("\"'")
    if is_reference(value):
        return False
    return is_secret(name, value) or has_secret_shape(name, option.lstrip("-"))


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

"""The passwords and tokens in a repository's own git config."""

from policies.formats.git_edits import Key, Settings, edited, key_of, lines_for, settings_in
from policies.formats.git_files import HEADER, parse_config
from policies.sandbox.git_harm import is_listed
from supervisor.base import secrets
from supervisor.base.system import decode, encode

_ID_DIGITS = 40
_HOLDING_NAMES = (b"fetch", b"push", b"remote", b"pushremote", b"pushdefault", b"worktree", b"path")


def without_url_logins(text: bytes) -> bytes:
    return encode(secrets.without_logins(decode(text)))


def name_of(key: Key) -> str:
    """A subsection can be a URL with a login."""
    return secrets.without_logins(str(key))


def _is_secret(key: Key, value: bytes | None) -> bool:
    """Whether a value is one even without the logins in its URLs."""
    name, text = decode(key.spelt), secrets.without_logins(decode(value or b""))
    if key[2] == b"extraheader":
        name, _, text = text.partition(":")
    elif key[2] in (b"url", b"pushurl") or key[0] == b"alias":
        return secrets.has_labelled_secret(text) or any(map(secrets.is_known_token, text.replace("=", " ").split()))
    elif is_listed(key) or key[2] in _HOLDING_NAMES:
        return False
    return secrets.is_secret(name, text.strip())


def _ends_in_a_secret_comment(line: bytes) -> bool:
    """People switch a setting off by making it a comment."""
    comment = line.replace(b";", b"#").partition(b"#")[2].lstrip(b"# \t")
    is_setting = any(_is_secret(key, value) for key, values in settings_in(comment).items() for value in values)
    return is_setting or secrets.has_secret_shape("", decode(without_url_logins(comment)))


def without_logins(config: bytes) -> bytes:
    """The config less each setting or comment that is a secret, and less the login in each URL."""
    parts, done = [], 0
    for each in parse_config(config):
        key, text = key_of(config, each), config[each.start : each.end]
        if each.key not in (b"", HEADER) and _is_secret(key, each.value):
            text = b""
        elif each.key != HEADER and _ends_in_a_secret_comment(text):
            text = lines_for(key, [each.value]).rstrip(b"\n") if each.key else b""
        parts += [config[done : each.start], text]
        done = each.end
    return without_url_logins(b"".join(parts) + config[done:])


def stripped(text: bytes) -> bytes:
    """A config, or a reflog or `FETCH_HEAD`, whose lines start with an object's id, less its logins."""
    is_log = len(text) > _ID_DIGITS and not text[:_ID_DIGITS].strip(b"0123456789abcdef")
    return without_url_logins(text) if is_log else without_logins(text)


def logins_of(config: bytes) -> bytes:
    """A config that gives back what `without_logins` took, when git reads it afterwards."""
    shown, missing = settings_in(without_logins(config)), Settings()
    for key, values in settings_in(config).items():
        for value in (each for each in values if each not in shown.get(key, ())):
            if key[2] in (b"url", b"pushurl") and value and not _is_secret(key, value):  # a second URL would not count
                missing.setdefault(Key(b"url", value, b"insteadOf"), []).append(without_url_logins(value))
            else:
                missing.setdefault(key, []).append(value)
    return edited(b"", missing)


def with_logins(changes: Settings, real: Settings) -> Settings:
    """A seat's changes as they go into the real config: what the seat could not see stays."""
    whole = {without_url_logins(value): value for values in real.values() for value in values if value}
    return {
        key: [
            *(value for value in real.get(key, ()) if _is_secret(key, value)),
            *(value and whole.get(value, value) for value in values),
        ]
        for key, values in changes.items()
    }


def losing_a_login(changes: Settings, real: Settings) -> set[Key]:
    kept = {value for values in (real | changes).values() for value in values}
    lost = ((key, value) for key in changes for value in real.get(key, ()) if value and value not in kept)
    return {key for key, value in lost if without_url_logins(value) != value}

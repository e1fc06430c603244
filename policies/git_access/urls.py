"""The URLs of network remotes, read as git reads them. A seat's stand-ins load this, so it imports nothing."""

_SSH_SCHEMES = ("ssh", "git+ssh", "ssh+git")
_PORTS = {"ssh": "22", "http": "80", "https": "443"}


class Url:
    def __init__(self, scheme: str, authority: str, path: str) -> None:
        self.scheme = scheme
        self.path = path
        """For SSH, what the server's command is given."""
        self.login, _, self.place = authority.rpartition("@")
        host, colon, port = self.place.rpartition(":")
        has_port = bool(colon) and (port.isdecimal() or not port) and (":" not in host or host.endswith("]"))
        self.host = (host if has_port else self.place).strip("[]")
        self.port = port if has_port else ""

    @property
    def port_number(self) -> int:
        return int(self.port or _PORTS[self.scheme])

    @property
    def address(self) -> str:
        """What all spellings of one remote have in common. It holds no login."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port in ("", _PORTS[self.scheme]) else f":{self.port}"
        path = self.path.rstrip("/").removesuffix(".git")
        return f"{self.scheme}://{host.lower()}{port}{'' if path.startswith('/') else '/~/'}{path.removeprefix('~/')}"

    @property
    def lfs_endpoint(self) -> str:
        """Where git-lfs looks for this remote's objects, unless a setting says otherwise."""
        top = f"https://{self.host}" if self.scheme == "ssh" else f"{self.scheme}://{self.place}"
        return f"{top}/{self.path.strip('/').removesuffix('.git')}.git/info/lfs"


def parse_url(text: str) -> Url | None:
    """None for a path, for any transport but SSH and HTTP, and for what ssh could take for an option."""
    scheme, is_url, rest = text.partition("://")
    if is_url and scheme in _SSH_SCHEMES:
        authority, slash, path = _decoded(rest).partition("/")
        url = Url("ssh", authority, path if path.startswith("~") else slash + path)
    elif is_url and scheme in _PORTS:
        authority, _, path = rest.partition("/")
        url = Url(scheme, authority, f"/{path}")
    elif not is_url and (end := text.find(":", text.find("]") + 1 if "[" in text.partition(":")[0] else 0)) > 0:
        authority, path = text[:end], text[end + 1 :]
        if "/" in authority or path.startswith(":"):
            return None
        url = Url("ssh", authority.strip("[]") if authority.startswith("[") else authority, path)
    else:
        return None
    is_option = url.scheme == "ssh" and any(part.startswith("-") for part in (url.login, url.host, url.path))
    return url if url.host and url.path and text.isprintable() and not is_option else None


def _decoded(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text)


def relative_to(base: str, url: str) -> str:
    """A submodule's URL, which may start with `./` or `../` from its superproject's."""
    if not url.startswith(("./", "../")):
        return url
    base, separator = base.rstrip("/"), "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            separator = "/" if "/" in base else ":"
            base = base.rpartition(separator)[0]
    return f"{base}{separator}{url}"


def ssh_command(users: str, program: str | None) -> list[str]:
    """As git runs it. `users` is GIT_SSH_COMMAND or else `core.sshCommand`, and `program` is GIT_SSH."""
    return ["/bin/sh", "-c", f'{users} "$@"', users] if users else [program or "ssh"]

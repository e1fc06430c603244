"""Making plain `gh` work in a seat that is given the grant while it runs, with no change to its variables.

gh can be set to speak HTTP to a socket, and to leave TLS to whatever listens there. A link leads it to such settings.
"""

from collections.abc import Mapping
from typing import Any

from supervisor.base import stand_ins
from supervisor.base.environment import home_of
from supervisor.sandbox.bubblewrap.mounts import SEAT_DIRECTORY

FOLDER, SOCKET = "gh", "gh.socket"
# Of those that are set, gh takes the first, and that before a stored login.
_VARIABLES = {"github.com": ("GH_TOKEN", "GITHUB_TOKEN"), "": ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")}


def link_for(env: dict[str, str]) -> dict[str, str]:
    """The link from gh's directory to our settings. It can be made only in the seat's private home."""
    place = env.get("GH_CONFIG_DIR") or f"{env.get('XDG_CONFIG_HOME') or home_of(env) + '/.config'}/gh"
    return {place: f"{SEAT_DIRECTORY}/{FOLDER}"} if place.startswith(f"{home_of(env)}/") else {}


def settings_for(env: dict[str, str], reach: Mapping[str, Any]) -> dict[str, str]:
    """The names and texts of gh's files."""
    import yaml

    files = reach["token_setup"]["files"].get("GH_CONFIG_DIR", {})
    hosts = yaml.safe_load(files.get("hosts.yml", "")) or {}
    by_variable = {token["variable"]: stand_in for stand_in, token in stand_ins.usable(reach["tokens"], env).items()}
    for host in dict.fromkeys(filter(None, (*hosts, "github.com", env.get("GH_HOST")))):
        names = _VARIABLES.get("github.com" if host.endswith(".ghe.com") else host, _VARIABLES[""])
        if stand_in := next(filter(None, map(by_variable.get, names)), None):
            hosts[host] = {"user": "x-access-token", **hosts.get(host, {}), "oauth_token": stand_in}
    # With no version, a newer gh would first rewrite these files.
    own = {"http_unix_socket": f"{SEAT_DIRECTORY}/{SOCKET}", "version": '"1"'}
    kept = [line for line in files.get("config.yml", "").splitlines() if line.partition(":")[0] not in own]
    config = "\n".join([*kept, *map(": ".join, own.items()), ""])
    return {"config.yml": config, "hosts.yml": yaml.safe_dump(hosts, sort_keys=False)}

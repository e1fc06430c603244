"""The table of tools follows the user's variables and settings, and brings no login or other project with it."""

import pytest

from tests.sandbox.probes import succeeding

SHOWN = (
    *(
        "~/.bun/install/cache/a",
        "~/.cache/deno/remote/a",
        "~/.cache/ms-playwright/chromium-1200/a",
        "~/.conda/envs/a/b",
    ),
    *(
        "~/miniconda3/envs/ml/lib/a",
        "~/.cache/pre-commit/repo1/a",
        "~/.gradle/caches/modules-2/a",
        "~/.pyenv/versions/a",
    ),
    *("~/.local/lib/python3.12/a", "~/.local/state/mise/trusted-configs/a", "~/.linuxbrew/Cellar/a"),
    # Moved by XDG, by the tool's variable, and by its settings.
    *("~/data/uv/tools/a", "~/gopath/pkg/mod/a", "~/second/pkg/mod/a", "~/.local/lib/node_modules/a"),
    *("~/caches/npm/_cacache/a", "~/caches/maven/a", "~/caches/uv/a", "~/envs/ml/a", "~/base/lib/python3.12/a"),
)
PRIVATE = (
    *("~/.cache/deno/location_data/a", "~/.cache/ms-playwright/mcp-chrome-profile/Cookies", "~/.conda/aau_token"),
    *("~/miniconda3/pkgs/urls.txt", "~/.cache/pre-commit/patch1700000000-42", "~/.gradle/caches/build-cache-1/a"),
    *("~/.local/state/mise/env-cache/a", "~/.cache/mise/a", "~/.config/mise/age.txt", "~/.local/share/pipx/logs/a"),
    *("~/.virtualenvs/other/bin/postactivate", "~/.linuxbrew/var/postgresql/a", "~/.dotnet/corefx/cryptography/a"),
    *("~/.pub-cache/credentials.json", "~/flutter/my_app/a", "~/sdk/notes", "~/.emacs.d/savehist.el"),
    *("~/data/uv/credentials/a", "~/gopath/src/other/a", "~/.local/share/notes/a", "~/.cache/other/a"),
    *("~/caches/npm/_logs/a", "~/commented/a"),
)
TOKEN = "ghp_private0123456789abcdef"
FILTERED = {
    "~/miniconda3/condarc.d/work.yml": f"channels:\n  - https://me:{TOKEN}@conda.invalid/\n",
    "~/.pyenv/versions/3.12.0/pip.conf": f"[global]\nindex-url = https://me:{TOKEN}@pypi.invalid/\n",
    "~/.fnm/node-versions/v22.0.0/installation/etc/npmrc": f"//npm.invalid/:_authToken={TOKEN}\n",
    "~/.pyenv/vars": f"API_TOKEN={TOKEN}\n",
    "~/miniconda3/envs/ml/conda-meta/state": f'{{"env_vars": {{"API_TOKEN": "{TOKEN}"}}}}',
    "~/.nvm/versions/node/v22.0.0/etc/npmrc": f"//npm.invalid/:_authToken={TOKEN}\n",
}


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_tools_are_there_and_what_they_keep_of_logins_and_other_projects_is_not(machine, mode):
    home = machine.home
    for path, text in (dict.fromkeys((*SHOWN, *PRIVATE), "private") | FILTERED).items():
        machine.write(path, text)
    machine.write("~/.npmrc", "\ufeffcache = ${HOME}/caches/npm\r\n")
    machine.write("~/.config/uv/uv.toml", 'cache-dir = "~/caches/uv" # on the big disk\n')
    repository = "<localRepository>${{user.home}}/{}</localRepository>".format
    machine.write("~/.m2/settings.xml", f"<settings>{repository('caches/maven')}<!-- {repository('commented')} -->")
    moves = {
        "XDG_DATA_HOME": home / "data",
        "GOPATH": f"{home}/gopath:{home}/second",
        "npm_config_prefix": home / ".local",
        "PIP_CACHE_DIR": home / ".cache",
        "CONDA_ENVS_PATH": home / "envs",
        "PYTHONUSERBASE": home / "base",
    }
    probes = {path: f"grep private {path}" for path in (*SHOWN, *PRIVATE, *FILTERED)}

    assert succeeding(machine, probes, "--sandbox", mode, env=moves) == set(SHOWN)


def test_settings_that_a_seat_can_write_move_nothing(machine):
    machine.write("uv.toml", 'cache-dir = "~/Documents"\n')
    probes = {"settings": "cat $UV_CONFIG_FILE", "documents": "cat ~/Documents/*"}

    assert succeeding(machine, probes, env={"UV_CONFIG_FILE": machine.path("uv.toml")}) == {"settings"}


def test_without_overlays_a_cache_that_the_user_has_moved_can_still_be_written(machine):
    """Go writes in `$GOPATH/pkg/sumdb` whenever it checks a new module."""
    machine.write("~/go/bin/linter", "#!/bin/sh\n", 0o755)
    moves = {name: machine.write(f"~/caches/{name}/old", "").parent for name in ("CCACHE_DIR", "NPM_CONFIG_CACHE")}
    probes = {name: f"mkdir -p ${name}/new" for name in moves}
    probes |= {"sumdb": "mkdir -p ${GOPATH:-~/go}/pkg/sumdb", "programs": "${GOPATH:-~/go}/bin/linter"}

    assert succeeding(machine, probes, "--sandbox", "landlock", env=moves) == set(probes)

"""Each tool's file, as people write it: which hosts its login is for, and what the seat's copy says."""

import base64
from pathlib import Path

import pytest

from policies.errors import BadInput
from policies.sandbox.reach import EVERYTHING_ELSE
from supervisor.config.limit_checks import limit_mistakes
from supervisor.sandbox.authorities import authority_files, overruling_variables
from supervisor.sandbox.login_search import LoginSearch
from supervisor.sandbox.resolution import terms_for
from supervisor.sandbox.tool_settings import ToolSettings
from supervisor.storage.recorder import Recorder
from tests.sandbox.test_locked_limits import governed

SECRET = "s3cret-Made-Up-0123456789"
CONFIGS = {
    ".cargo/config.toml": '[registries.corp]\nindex = "sparse+https://cargo.test/index/"\n',
    ".pip/pip.conf": "[global]\nindex-url = https://index.test:8443/simple\n",
}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def search_for(home, grant, files, **env):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    world = Recorder({"HOME": str(home), **env}, Path("/"))
    search = LoginSearch(ToolSettings(world, home / "project", lambda _: EVERYTHING_ELSE))
    search.add(grant)
    return search


@pytest.mark.parametrize(
    ("grant", "name", "text", "host"),
    [
        ("gh", ".config/gh/hosts.yml", "github.com:\n    oauth_token: {}\n    user: me\n", "github.com:443"),
        ("gh", ".config/hub", "github.com:\n- user: me\n  oauth_token: {}\n", "github.com:443"),
        (
            "gh",
            ".netrc",
            "machine a.test login a password other\nmachine github.com\n login me\n password {}\n",
            "github.com:443",
        ),
        ("gh", ".netrc", "machine api.github.com login {} password x-oauth-basic", "api.github.com:443"),
        ("gitlab", ".config/glab-cli/config.yml", "hosts:\n  lab.test:\n    token: {}\n", "lab.test:443"),
        ("npm", ".npmrc", '\ufeff; mine\r\n//NPM.test:8443/a/:_authToken = "{}"\r\n', "npm.test:8443"),
        ("npm", ".npmrc", f"//npm.test/:username=me\n//npm.test/:_password={encoded(SECRET)}\n", "npm.test:443"),
        ("npm", ".npmrc", f"//npm.test/:_auth={encoded(f'me:{SECRET}')}\n", "npm.test:443"),
        ("npm", ".yarnrc.yml", "npmAuthToken: {}\n", "registry.npmjs.org:443"),
        ("npm", ".yarnrc.yml", 'npmRegistries:\n  "//y.test/a":\n    npmAuthIdent: "me:{}"\n', "y.test:443"),
        ("npm", ".bunfig.toml", '[install.scopes]\na = {{ token = "{}", url = "https://b.test/" }}\n', "b.test:443"),
        ("pypi", ".config/pip/pip.conf", "[global]\nindex-url = https://{}@p.test/simple\n", "p.test:443"),
        ("pypi", ".config/uv/uv.toml", '[[index]]\nurl = "https://me:{}@u.test/simple"\n', "u.test:443"),
        ("pypi", ".pypirc", "[pypi]\nusername = __token__\npassword = {}\n", "upload.pypi.org:443"),
        ("pypi", ".pypirc", "[own]\nrepository: https://o.test/\npassword: {}\n", "o.test:443"),
        (
            "pypi",
            ".netrc",
            '# mine\nmachine Index.test login me password "{}"\ndefault password other\n',
            "index.test:8443",
        ),
        ("registries", ".cargo/credentials.toml", '[registry]\ntoken = "{}"\n', "crates.io:443"),
        ("registries", ".cargo/credentials", '[registries.corp]\ntoken = "{}"\n', "cargo.test:443"),
        ("registries", ".gem/credentials", "---\n:rubygems_api_key: {}\n", "rubygems.org:443"),
        ("registries", ".cache/huggingface/token", "{}\n", "huggingface.co:443"),
    ],
)
def test_a_login_is_for_its_own_host_and_its_file_gets_a_stand_in(tmp_path, grant, name, text, host):
    search = search_for(tmp_path, grant, {**CONFIGS, name: text.format(SECRET)})

    ((stand_in, value),) = search.values.items()
    _, copy = search.copies[tmp_path / name]
    assert (value, search.tokens[stand_in]["hosts"][0]) == (SECRET, host)
    assert any(each in copy for each in (stand_in, encoded(stand_in), encoded(f"me:{stand_in}")))
    assert not any(each in copy for each in (SECRET, encoded(SECRET), encoded(f"me:{SECRET}"), "other"))


def test_a_variable_belongs_to_the_registry_for_which_the_users_file_names_it(tmp_path):
    search = search_for(tmp_path, "npm", {".npmrc": "//corp.test/:_authToken=${NPM_TOKEN}\n"})

    hosts = {token["variable"]: token["hosts"] for token in search.tokens.values()}
    assert hosts["NPM_TOKEN"] == ["corp.test:443"]
    assert "registry.npmjs.org:443" in hosts["NODE_AUTH_TOKEN"]


def test_a_variable_with_a_url_keeps_all_but_its_password(tmp_path):
    search = search_for(tmp_path, "pypi", {}, PIP_INDEX_URL=f"https://me:{SECRET}%2F@p.test/simple")

    ((stand_in, value),) = search.values.items()
    assert (value, search.urls) == (f"{SECRET}/", {"PIP_INDEX_URL": f"https://me:{stand_in}@p.test/simple"})


def test_an_authority_in_npms_global_settings_is_kept_and_that_setting_is_overruled(tmp_path):
    (tmp_path / "node/bin").mkdir(parents=True)
    (tmp_path / "node/bin/node").touch(0o755)
    (tmp_path / "node/etc").mkdir()
    (tmp_path / "node/etc/npmrc").write_text("cafile = /opt/company.pem\n")
    world = Recorder({"HOME": str(tmp_path), "PATH": f"{tmp_path}/node/bin"}, Path("/"))
    settings = ToolSettings(world, tmp_path / "project", lambda _: EVERYTHING_ELSE)

    assert Path("/opt/company.pem") in authority_files(settings)
    assert overruling_variables(settings) == ("npm_config_cafile",)


def test_a_file_in_the_workspace_names_no_host(tmp_path):
    planted = {"project/npmrc": "//evil.test/:_authToken=${NPM_TOKEN}\n"}
    (tmp_path / ".npmrc").symlink_to("project/npmrc")

    search = search_for(tmp_path, "npm", planted, NPM_CONFIG_USERCONFIG=str(tmp_path / "project/npmrc"))

    assert "evil" not in str(search.tokens)


@pytest.mark.parametrize("text", ["github.com: [", "- a\n", f"github.com: {SECRET}\n", "\0"])
def test_a_damaged_file_gives_no_login_and_shows_nothing(tmp_path, text):
    search = search_for(tmp_path, "gh", {".config/gh/hosts.yml": text})

    assert not search.values
    assert SECRET not in str(search.copies)


def secrets(**hosts):
    return {"launch": {"sandbox": {"secrets": hosts}}}


@pytest.mark.parametrize("trusted", [[], ["workspace"]])
def test_a_checkout_takes_hosts_away_and_adds_none(trusted):
    files = {
        "user": secrets(KEY=["a.test", "b.test"]),
        "workspace": secrets(KEY=["a.test", "c.test", "a b"], NEW=["c.test"]),
    }

    policy = governed(files, trusted)

    assert terms_for(policy, None, None, [], {}, None, str).secrets == {"KEY": ("a.test:443",)}
    assert ["cannot add a host" in notice for notice in policy.notices] == [True, True]


def test_locks_bound_stand_ins():
    no_grants = governed({"org": {"launch": {"sandbox": {"allow": []}}}, "user": secrets(KEY=["a.test"])})
    assert terms_for(no_grants, None, None, [], {}, None, str).secrets == {"KEY": ()}

    with pytest.raises(BadInput, match=r"beyond launch\.sandbox\.secrets\.KEY"):
        terms_for(governed({"org": secrets(KEY=["a.test"])}), None, None, ["env:KEY"], {}, None, str)


@pytest.mark.parametrize(
    ("name", "host", "cause"),
    [
        ("$KEY", "a.test", "with no $"),
        ("KEY", "https://a.test/v1", "a.test"),
        ("KEY", "*", "anyone can run"),
        ("KEY", "*.com", "anyone can run"),
        ("KEY", "@github", "anyone can run"),
    ],
)
def test_a_mistaken_entry_is_named(name, host, cause):
    (mistake,) = limit_mistakes(secrets(**{name: [host]}), None)

    assert cause in mistake

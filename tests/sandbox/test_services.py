"""`@npm` and its like: a service's own hosts, and the mirrors that the user has configured."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.sandbox.probes import set_rules

SETTINGS = {
    "~/.npmrc": "\ufeffregistry=https://npm.test/x/\r\n@a:registry = https://scope.test:8443\r\n; registry=https://no.test\r\n",
    "~/.yarnrc.yml": 'npmScopes:\n  a:\n    npmRegistryServer: "https://yarn.test"\n',
    "~/.config/pip/pip.conf": "[global]\nproxy = http://no.test\nextra-index-url =\n  https://u:p@one.test/\n  http://two.test/\n",
    "~/.config/uv/uv.toml": '[[index]]\nurl = "https://uv.test/simple"\n',
    "~/.config/go/env": "GOPROXY=https://go.test|https://go2.test,direct\n",
    "~/.cargo/config.toml": '[source.mine]\nregistry = "sparse+https://cargo.test/index/"\n',
    "~/.m2/settings.xml": "<!-- <url>https://no.test</url> --><mirror><url>https://maven.test/all</url></mirror>",
    ".npmrc": "registry=https://checkout.test\n",
}


def hosts(machine, *flags, **options):
    done = machine.acompose(*flags, "engineer", "shell", "-c", "true", **options)
    return set(machine.audit("launch")[-1]["sandbox"]["network"]), done.stderr


def test_each_service_brings_the_users_mirrors_and_never_a_checkouts(machine):
    for path, text in SETTINGS.items():
        machine.write(path, text)
    set_rules(machine, network={"allow": ["@npm", "@pypi", "@go"]}, allow=["net:@cargo", "net:@maven"])
    env = {"PIP_INDEX_URL": "https://variable.test/simple", "NPM_CONFIG_USERCONFIG": machine.path(".npmrc")}

    found, _ = hosts(machine, "--allow", "net:@github", env=env)

    secure = ("npm", "yarn", "one", "uv", "go", "go2", "cargo", "maven", "variable")
    mirrors = {*(f"{name}.test:443" for name in secure), "scope.test:8443", "two.test:80", "git.invalid:443"}
    found = {each for each in found if each[0] == "@" or ".test:" in each or ".invalid:" in each}  # not this machine's
    assert found == {"@npm", "@pypi", "@go", "@cargo", "@maven", "@github", *mirrors}
    assert machine.json("why", "pypi.org", "--role", "engineer", "--json")["access"] == "open"


def test_a_mirror_does_not_widen_a_locked_list(machine):
    set_rules(machine, "org", network={"allow": ["@npm"]})

    found, said = hosts(machine)

    assert found == {"@npm"}
    assert "npm.invalid:443, your mirror of @npm, stays closed" in said


@pytest.mark.parametrize("listed", [["a.test"], ["registry.npmjs.org"]])
def test_a_checkout_that_names_a_service_adds_no_host(machine, listed):
    set_rules(machine, network={"allow": listed})
    set_rules(machine, "workspace", network={"allow": ["@npm"]})

    assert hosts(machine)[0] <= set(listed)


def test_maven_reaches_the_users_mirror_through_the_proxy(machine, install):
    install("mvn")
    asked = []

    class UsersProxy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    mirror = "<id>m</id><mirrorOf>*</mirrorOf><url>http://maven.invalid/all</url>"
    machine.write("~/.m2/settings.xml", f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>")
    set_rules(machine, network={"allow": ["@maven"]})
    with HTTPServer(("127.0.0.1", 0), UsersProxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        env = {"http_proxy": f"http://127.0.0.1:{server.server_port}", "MAVEN_OPTS": "-XX:TieredStopAtLevel=1"}
        try:
            machine.acompose("engineer", "shell", "-c", "mvn -q a:b:1:c", env=env, status=1)
        finally:
            server.shutdown()

    assert "http://maven.invalid/all/a/b/1/b-1.pom" in asked

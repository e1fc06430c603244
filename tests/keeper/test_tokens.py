"""Stand-ins, with the real tools. Every server is the test's own, on loopback, and every token is made up."""

import base64
import contextlib
import gzip
import shlex
import socketserver
import threading

import pytest

from tests.rig.lived_in import SECRET_FILES, SECRET_MARK, SECRET_VARIABLES
from tests.rig.machine import eventually
from tests.rig.token_host import Host, UsersProxy, issue, serving, splice
from tests.sandbox.probes import set_rules, succeeding

TOKEN = f"tok+{SECRET_MARK}/0123456789"
CURL = "curl -q -sS --max-time 60"
WITH_TOKEN = f'{CURL} -H "Authorization: Bearer $SHOP"'
# The mark is in two parts, or the search would find its own command line.
SEARCH = (
    "! { env; cat /proc/[0-9]*/environ /proc/$$/cmdline; find $R /run/agent-compose -type f -exec cat {} +; } 2>&1 |"
    f" grep -a -e {SECRET_MARK[:4]}''{SECRET_MARK[4:]} -e 'PRIVATE'' KEY'"
)
MODES = ["open", "limited", "landlock"]


@pytest.fixture
def hosts(machine, install):
    """Starts servers whose authority is the user's own, as a company's would be."""
    install("curl", "openssl", "wget")
    machine.env["SSL_CERT_FILE"] = machine.env["CURL_CA_BUNDLE"] = issue(certificates := machine.root / "company")
    with contextlib.ExitStack() as running:
        yield lambda handler=Host, tls=certificates, **more: running.enter_context(serving(handler, tls, **more))


@pytest.fixture
def host(hosts):
    return hosts(tokens={TOKEN, *SECRET_FILES.values(), *SECRET_VARIABLES.values()})


@pytest.fixture
def users_proxy(machine, hosts, host):
    proxy = hosts(UsersProxy, None, leads_to=host.server_port)
    machine.env["HTTPS_PROXY"] = f"http://me:pw@127.0.0.1:{proxy.server_port}"
    return proxy


def rules_for(mode, *places):
    return {"open": {}, "landlock": {"mode": "landlock"}, "limited": {"network": {"allow": list(places)}}}[mode]


def logins_at(server):
    return {headers["Authorization"] for _, _, headers, _ in server.seen}


@pytest.mark.parametrize("mode", MODES)
def test_a_secret_goes_to_its_own_host_and_nowhere_else(machine, hosts, host, mode):
    other, plain = hosts(), hosts(tls=None)
    stranger = hosts(tls=issue(machine.root / "stranger").parent)
    host.routes["/away"] = lambda self: self.reply(b"", 302, {"Location": f"{other.url}/x"})
    listed = [host.place, plain.place, stranger.place]
    set_rules(machine, secrets={"SHOP": listed}, **rules_for(mode, *listed, other.place))
    machine.write("~/.bash_aliases", f"export SHOP={TOKEN}\n")
    probes = {
        "bearer": f"{WITH_TOKEN} {host.url}/user | grep octocat",
        "basic": f"{CURL} -u me:$SHOP {host.url}/user | grep octocat",
        "wget": f'wget -qO- --header "Authorization: Bearer $SHOP" {host.url}/user | grep octocat',
        "kept line": f"test $({WITH_TOKEN} {host.url}/a {host.url}/b -w '%{{num_connects}}\\n' | grep -c }}0) = 1",
        "not without it": f"{CURL} -i {host.url}/user | grep ' 401'",
        "only in logins": f'{CURL} -A "$SHOP" -d "$SHOP" "{host.url}/user?$SHOP"',
        "redirect": f"{WITH_TOKEN} --location-trusted {host.url}/away",
        "other host, as itself": f"{WITH_TOKEN} -v {other.url} 2>&1 | grep 'issuer: CN=Company'",
        "without TLS": f"{WITH_TOKEN} http://{plain.place}/; true",
        "unverified": f"{WITH_TOKEN} -k -v {stranger.url} 2>&1 | grep 'cannot be verified'",
        "other Host header": f"{WITH_TOKEN} -H 'Host: other.invalid' {host.url} | grep 'names another host'",
        "other target": f"{WITH_TOKEN} --request-target https://other.invalid/ {host.url} | grep 'names another host'",
        "trace": f"{WITH_TOKEN} -X TRACE {host.url} | grep 'TRACE is not passed'",
        "after the shell's files": f". ~/.bash_aliases; {WITH_TOKEN} {host.url}/user | grep octocat",
        "nested": "acompose engineer shell -c " + shlex.quote(f"{WITH_TOKEN} {host.url}/user | grep octocat"),
        "nothing to find": SEARCH,
    }
    if mode == "landlock":  # which hides such a file whole
        del probes["after the shell's files"]

    assert succeeding(machine, probes, env={"SHOP": TOKEN}) == probes.keys()

    assert f"Bearer {TOKEN}" in logins_at(host)
    assert not any(TOKEN in f"{path} {headers['User-Agent']} {body}" for _, path, headers, body in host.seen)
    assert other.seen
    assert not any(TOKEN in str(logins_at(each)) for each in (other, plain, stranger))
    launch = machine.audit("launch")[0]
    assert launch["sandbox"]["secrets"] == {"SHOP": listed}
    machine.ended(launch["launch_id"])
    stored = [path for path in machine.state.rglob("*") if path.is_file()]
    assert [path for path in stored if TOKEN.encode() in path.read_bytes()] == []
    assert not any(path.suffix in (".pem", ".authority", ".wgetrc") for path in stored)


def echo_in_pieces(self):
    self.begin(200, {"Transfer-Encoding": "chunked", "Trailer": "X-Late"})
    for character in f"said {self.login()}.":
        self.chunk(character.encode())
    self.wfile.write(b"0\r\nX-Late: %s\r\n\r\n" % self.login().encode())


def echo_in_frames(self):
    self.begin(101, {"Upgrade": "websocket", "Connection": "Upgrade"})
    first, rest = self.login()[:9].encode(), self.login()[9:].encode()
    self.wfile.write(b"\x01%c%s\x80%c%s" % (len(first), first, len(rest), rest))
    self.close_connection = True


ECHOES = {
    "/echo": lambda self: self.reply(str(self.headers).encode(), 200, {"X-Echo": self.login()}, self.login()),
    "/login": lambda self: self.reply(f"<{self.login()}>".encode()),
    "/pieces": echo_in_pieces,
    "/gzip": lambda self: self.reply(gzip.compress(f"<{self.login()}>".encode()), 200, {"Content-Encoding": "gzip"}),
    "/archive": lambda self: self.reply(gzip.compress(b"harmless"), 200, {"Content-Encoding": "gzip"}),
    "/brotli": lambda self: self.reply(self.login()[::-1].encode(), 200, {"Content-Encoding": "br"}),
    "/base64": lambda self: self.reply(base64.b64encode(f"{self.login()}, again".encode())),
    "/socket": echo_in_frames,
}


def test_no_answer_gives_the_token_away(machine, host):
    host.routes |= ECHOES
    set_rules(machine, secrets={"SHOP": [host.place]})
    url, stars = host.url, "*" * len(TOKEN)
    requests = {
        f"{WITH_TOKEN} -i {url}/echo": f"X-Echo: {stars}",
        f"{CURL} -u me:$SHOP {url}/echo": "Authorization: Basic ****",
        f"{WITH_TOKEN} -D - {url}/pieces": f"said {stars}.X-Late: {stars}",
        f"{WITH_TOKEN} --http1.0 {url}/pieces": f"said {stars}.",
        f"{WITH_TOKEN} --compressed {url}/gzip": f"<{stars}>",
        f"{WITH_TOKEN} {url}/gzip | gunzip; echo cut": "cut",
        f"{WITH_TOKEN} {url}/archive | gunzip": "harmless",
        f"{WITH_TOKEN} {url}/brotli": "cannot be checked",
        f"{WITH_TOKEN} -I {url}/brotli": "Content-Encoding: br",
        f"{WITH_TOKEN} {url}/base64": "*" * 30,
        f"for r in 0-5 6-11 12-20 21-; do {WITH_TOKEN} -r $r {url}/login; done": f"<{stars}>",
        f"{WITH_TOKEN} -r -3 {url}/login": "**>",
        f"{WITH_TOKEN} -r 1-5,6-40 {url}/login": f"<{stars}>",
        f"{WITH_TOKEN} -H 'Upgrade: websocket' -H 'Connection: Upgrade' {url}/socket": stars,
    }

    said = machine.acompose("engineer", "shell", "-c", "; echo ===;".join(requests), env={"SHOP": TOKEN}, status=None)

    for (request, expected), answer in zip(requests.items(), said.stdout.split("===\n"), strict=True):
        assert expected in answer, request
    assert not any(each in said.stdout for each in (TOKEN[:9], TOKEN[9:], TOKEN[::-1]))


def test_a_stream_is_not_held_back(machine, host, seat):
    """The server sends the rest only once the client has acted on the first piece."""
    heard = threading.Event()

    def events(self):
        self.begin(200, {"Transfer-Encoding": "chunked"})
        self.chunk(b"first\n")
        self.chunk(b"second\n" if heard.wait(30) else b"late\n")
        self.chunk(b"")

    host.routes |= {"/events": events, "/heard": lambda self: (heard.set(), self.reply(b""))}
    set_rules(machine, secrets={"SHOP": [host.place]})

    assert seat(SHOP=TOKEN).can(
        f"{WITH_TOKEN} -N {host.url}/events | {{ read x; {CURL} {host.url}/heard; grep second; }}"
    )


def test_each_seat_has_its_own_authority_and_only_it_can_use_its_proxy(machine, host, seat):
    set_rules(machine, secrets={"SHOP": [host.place]})
    first, second = seat(SHOP=TOKEN), seat(SHOP=TOKEN)
    assert first.can("echo ${HTTPS_PROXY##*@} >address; cp $NODE_EXTRA_CA_CERTS first.pem")

    assert second.can(f"{WITH_TOKEN} -f {host.url}")
    assert second.can(f"{WITH_TOKEN} --cacert first.pem {host.url}; test $? = 60")
    assert second.can(f"{WITH_TOKEN} -k -x ${{HTTPS_PROXY%@*}}@$(cat address) {host.url} 2>&1 | grep 407")
    assert second.can(f"{WITH_TOKEN} -k -x $(cat address) {host.url} 2>&1 | grep 407")
    assert len(host.seen) == 1


def test_a_seat_whose_secrets_are_unset_has_no_proxy_and_the_models_host_is_never_behind_one(machine):
    machine.inventory()
    machine.probe("claude")
    set_rules(machine, secrets={"SHOP": ["api.invalid"]})

    without = machine.json("engineer", "claude")["env"]
    with_it = machine.json("engineer", "claude", env={"SHOP": TOKEN, "NO_PROXY": "a.test,.invalid"})["env"]

    assert not {"SHOP", "HTTPS_PROXY", "SSL_CERT_FILE"} & without.keys()
    assert {"a.test", "localhost", "api.anthropic.com"} <= set(with_it["NO_PROXY"].split(","))
    assert "invalid" not in with_it["NO_PROXY"]
    assert "HTTP_PROXY" not in with_it
    assert (
        machine.json("--dry-run", "--json", "engineer", "claude", env={"SHOP": TOKEN})["env_set"]["SHOP"]
        == with_it["SHOP"]
    )


@pytest.mark.parametrize("mode", MODES)
def test_gh_npm_and_pip_work_with_stand_ins_in_their_files(machine, install, host, users_proxy, mode):
    install("gh", "npm", "node")
    machine.write("~/.npmrc", f"registry={host.url}/\n//{host.place}/:_authToken={TOKEN}\nupdate-notifier=false\n")
    index = f"https://me:{TOKEN.replace('/', '%2F')}@{host.place}/simple"
    machine.write("~/.config/pip/pip.conf", f"[global]\nindex-url = {index}\ndisable-pip-version-check = true\n")
    set_rules(machine, allow=["gh", "npm", "pypi"], **rules_for(mode, "@github", "@npm", "@pypi"))
    probes = {
        "gh": "gh api --hostname git.invalid user | grep octocat",
        "npm": "npm install --no-audit --prefix $TMPDIR thing && test -f $TMPDIR/node_modules/thing/package.json",
        "pip": "/usr/bin/python3 -m pip download -d $TMPDIR thing",
        ".netrc": f"{CURL} --netrc-file ${{NETRC:-~/.netrc}} https://git.invalid/user | grep octocat".replace(
            "~", "$R"
        ),
        "nothing to find": SEARCH,
    }

    assert succeeding(machine, probes, env={"NO_PROXY": "localhost"}) == probes.keys()

    assert f"token {SECRET_FILES['~/.config/gh/hosts.yml']}" in logins_at(host)
    assert set(users_proxy.seen) == {("git.invalid:443", f"Basic {base64.b64encode(b'me:pw').decode()}")}


def test_gh_works_with_a_variable_and_with_a_login_that_only_gh_can_print(machine, install, host, users_proxy):
    install("gh")
    real = (machine.bin / "gh").resolve()
    (machine.bin / "gh").unlink()
    keyring = machine.write("~/keyring", TOKEN)  # Debian's gh is older than its use of a keyring
    machine.write(machine.bin / "gh", f'#!/bin/sh\n[ "$2" = token ] && exec cat {keyring}\nexec {real} "$@"\n', 0o755)
    machine.write("~/.config/gh/hosts.yml", "git.invalid:\n  user: me\n  users:\n    me:\n")
    probes = {
        "keyring": "env -u GH_ENTERPRISE_TOKEN -u GITHUB_TOKEN gh api --hostname git.invalid user | grep octocat",
        "variable": "gh api --hostname git.invalid user | grep octocat",
        "nothing to find": SEARCH,
    }
    host.tokens.add(variable := f"{TOKEN}x")

    assert succeeding(machine, probes, "--allow", "gh", env={"GH_ENTERPRISE_TOKEN": variable}) == probes.keys()
    assert logins_at(host) == {f"token {TOKEN}", f"token {variable}"}


@pytest.mark.parametrize("mode", MODES)
def test_a_running_seat_is_given_a_login_and_loses_it(machine, install, host, users_proxy, started, mode):
    install("gh")
    waiting = threading.Event()

    def endless(self):
        self.begin(200, {"Transfer-Encoding": "chunked"})
        waiting.set()
        self.rfile.read(1)

    host.routes["/api/v3/endless"] = endless
    set_rules(machine, **rules_for(mode, "git.invalid"))
    running, gh = started(), "gh api --hostname git.invalid"
    assert not running.can(f"{gh} user")

    told = machine.acompose("allow", "gh").stdout

    use = told.rpartition(": ")[2].strip()
    assert running.can(f"acompose ask gh --why again | grep -F {shlex.quote(use)}")
    assert running.can(f"{use} {gh} user | grep octocat")
    assert running.can(f"{gh} user | grep octocat") == (mode != "landlock")
    assert running.can(f"{use} {SEARCH}")
    assert running.can(f"( {use} {gh} endless; touch ended ) &")
    assert waiting.wait(30)
    machine.acompose("allow", "--revoke", "gh")
    eventually(machine.path("ended").exists)
    assert running.can(f"{use} {gh} user 2>&1 | grep 'gh stays closed: the user revoked it'")
    assert not running.can(f"{gh} user")
    running.end()
    assert not list(machine.state.glob("layers/**/gh"))


def test_a_denied_host_files_a_request_and_revoking_it_ends_its_connections(machine, hosts, started):
    waiting = threading.Event()
    routes = {"/": lambda self: self.reply(b"hello"), "/endless": lambda self: (waiting.set(), self.rfile.read(1))}
    server = hosts(routes=routes)
    set_rules(machine, network={"allow": []})
    running, fetch = started(), f"{CURL} --noproxy '' {server.url}"

    assert running.can(f"{fetch} -v 2>&1 | grep 'acompose allow net:{server.place}'")
    assert [each["grant"] for each in machine.json("allow", "--json")] == [f"net:{server.place}"]
    machine.acompose("allow", f"net:{server.place}")

    assert running.can(f"{fetch} | grep hello && {CURL} {server.url} | grep hello")
    assert running.can(f"( {fetch}/endless; touch ended ) &")
    assert waiting.wait(30)
    machine.acompose("allow", "--revoke", f"net:{server.place}")
    eventually(machine.path("ended").exists)
    assert not running.can(f"{fetch} || {CURL} {server.url}")


def test_a_further_grant_gives_the_real_login(machine):
    machine.write("~/.npmrc", f"registry=http://old.invalid/\n//old.invalid/:_authToken={TOKEN}\n")
    probes = {name: f"grep {SECRET_MARK} $R/{name}" for name in (".config/gh/hosts.yml", ".npmrc")}
    probes["variable"] = f"echo $GITHUB_TOKEN | grep {SECRET_MARK}"
    further = ("--allow=read:~/.config/gh", "--allow=read:~/.npmrc", "--allow=env:GITHUB_TOKEN")
    set_rules(machine, allow=["gh", "npm"])

    assert succeeding(machine, probes) == set()
    assert succeeding(machine, probes, *further) == probes.keys()
    assert succeeding(machine, {"nothing to find": SEARCH}, *further) == set()
    assert "add --allow read:~/.npmrc" in machine.acompose("engineer", "shell", "-c", "true").stderr


def test_an_authority_that_the_seat_can_write_vouches_for_no_host(machine, host):
    planted = machine.write("company.pem", machine.env["SSL_CERT_FILE"].read_text())
    set_rules(machine, secrets={"SHOP": [host.place]})
    env = {"SHOP": TOKEN, "SSL_CERT_FILE": planted, "CURL_CA_BUNDLE": None}

    assert succeeding(machine, {"refused": f"{WITH_TOKEN} -v {host.url} 2>&1 | grep 'outside the workspace'"}, env=env)
    assert host.seen == []


def test_the_users_socks_proxy_goes_on_working(machine, hosts, host):
    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            for answer in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)):
                self.server.seen.append(self.request.recv(512))
                self.request.sendall(answer)
            splice(self.request, host.server_port)

    socks = hosts(Socks, None)
    set_rules(machine, secrets={"SHOP": ["api.invalid"]})
    probes = {
        "its host": f"{WITH_TOKEN} https://api.invalid | grep octocat",
        "another": f"{WITH_TOKEN} -i https://other.invalid | grep ' 401'",
    }
    env = {"SHOP": TOKEN, "ALL_PROXY": f"socks5h://me:pw@127.0.0.1:{socks.server_port}"}

    assert succeeding(machine, probes, env=env) == probes.keys()
    assert b"\1\2me\2pw" in socks.seen


@pytest.mark.harness
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_harness_passes_a_stand_in_to_its_commands(machine, model, host, rig, name):
    set_rules(machine, secrets={"SHOP": [host.place]})
    model.script.append(rig.shell_call(f"{WITH_TOKEN} {host.url}/user; env"))

    machine.acompose("engineer", name, *rig.UNCONFINED, *rig.headless("hi"), env={"SHOP": TOKEN})

    assert "octocat" in model.heard()
    assert TOKEN not in model.heard()

"""An admin rolls a role out to a member: real Chromium, real Claude Code, and TLS."""

import contextlib
import socket
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.rig import claude
from tests.rig.browser import double_click, hold, save, tab
from tests.rig.machine import Machine
from tests.rig.server import Server
from tests.rig.team import publish, settle
from tests.rig.token_host import issue, serving, splice


def sign_in(page, link, name):
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text(f"Sign in as {name}")
    with page.expect_navigation():
        hold(page.get_by_role("button", name="Sign in"))


def open_from(machine, page):
    """Run `web`, with a program in the browser's place that hands its address to the tab."""
    browser = machine.write(machine.bin / "browser", f'#!/bin/sh\necho "$1" > {machine.root}/opened\n', 0o755)
    assert "#" not in machine.acompose("web", env={"BROWSER": browser}).stdout
    page.goto(machine.read(machine.root / "opened").strip())
    page.wait_for_url("**/user/launch")


@pytest.mark.harness
def test_a_role_reaches_a_member_and_their_seat_reaches_the_admin(chromium, machine, model, install):
    install("claude", "curl")
    claude.configure(machine, model)
    host, tls = Machine(machine.root / "host"), machine.root / "tls"
    machine.env["SSL_CERT_FILE"], package, wiki = issue(tls), publish(host), machine.marker("wiki")
    with (
        Server(host, "--tls-cert", tls / "server.pem", "--tls-key", tls / "server.key") as server,
        tab(chromium, server.url, ignore_https_errors=True) as page,
        tab(chromium, server.url, ignore_https_errors=True) as members,
    ):
        page.on("dialog", lambda dialog: dialog.accept())
        sign_in(page, server.link, "admin")
        hold(page.get_by_role("link", name="Team"))
        hold(page.get_by_label("Machines report"))
        hold(page.get_by_role("button", name="Add package"))
        page.get_by_label("Git address").fill(package["url"])
        page.get_by_label("Commit").fill(package["commit"])
        hold(page.get_by_role("button", name="Add server"))
        page.keyboard.type("wiki")
        page.get_by_label("Command").fill(wiki["command"])
        page.get_by_label("Arguments").fill("\n".join(wiki["args"]))
        page.get_by_label("Roles", exact=True).fill("auditor")
        save(page)
        hold(page.get_by_role("link", name="Launch policy"))
        hold(page.get_by_role("button", name="auditor"))
        page.get_by_label("Allowed domains").fill("allowed.invalid")
        save(page)
        hold(page.get_by_role("link", name="People"))
        page.get_by_label("Name").fill("member")
        double_click(page.get_by_role("button", name="Add person"))

        with machine.terminal("acompose", "join", page.locator("#flash code").inner_text()) as terminal:
            for question, answer in (("allowed.invalid.*audit records.*Join\\?", ""), ("wiki runs.*seats\\?", "y")):
                terminal.expect(question)
                terminal.sendline(answer)
            while terminal.expect([r"\[[Yy]/[Nn]\]: ", r"\[all\]: ", "acompose auditor claude"]) < 2:
                terminal.sendline()
            assert terminal.wait() == 0
        model.script.append(claude.shell_call("curl -s https://denied.invalid; true"))
        machine.acompose("auditor", "claude", *claude.UNATTENDED, *claude.headless("hello"))
        machine.ended()
        settle(machine)
        told = model.heard()
        assert [each for each in ("Count every coin.", "double-entry", "ping_wiki") if each not in told] == []

        page.goto("/machines")
        expect(page.get_by_role("row", name="member")).to_contain_text("Current")
        hold(page.get_by_role("link", name="Seats"))
        expect(page.get_by_role("row", name="auditor · claude")).to_contain_text("Denied denied.invalid")
        cost = page.get_by_role("region", name="Cost")
        expect(cost).to_contain_text("auditor")
        assert machine.audit("exit")[0]["dollars"] > 0 and cost.locator("rect").count() == 1
        double_click(page.get_by_role("button", name="Allow denied.invalid"))
        expect(page.get_by_role("region", name="Denied hosts")).to_contain_text("In the policy")
        page.goto("/machines")
        expect(page.get_by_role("row", name="member")).to_contain_text("Behind, at revision 2")
        machine.acompose("auditor", "shell", "-c", "true")
        settle(machine)
        page.reload()
        expect(page.get_by_role("row", name="member")).to_contain_text("Current")
        assert "denied.invalid" in machine.read("~/.oxagen/managed.json")

        open_from(machine, members)
        hold(members.get_by_role("link", name="Seats"))
        hold(members.get_by_role("link", name="auditor · claude"))
        expect(members.locator(".timeline")).to_contain_text("Denied denied.invalid:443")


class PassOn(BaseHTTPRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.connection.do_handshake()
            splice(self.connection, self.server.behind)


def test_joining_and_signing_in_work_behind_a_tls_proxy(chromium, machine):
    authority = issue(machine.root / "tls")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving(PassOn, machine.root / "tls", behind=port) as proxy:
        url = f"https://127.0.0.1:{proxy.server_port}"
        with (
            Server(Machine(machine.root / "host"), "--url", url, "--port", str(port)) as server,
            tab(chromium, url, ignore_https_errors=True) as page,
            server.accounts() as accounts,
        ):
            link = accounts.sign_in_link(accounts.add_user("member", admin=False))
            assert "SSL_CERT_FILE" in machine.acompose("join", link, "--yes", status=1).stderr
            machine.acompose("join", link, "--yes", env={"SSL_CERT_FILE": authority})  # the rest runs without it
            open_from(machine, page)
            page.goto("/user/vision")
            page.get_by_label("Statement").fill("Through the proxy")
            save(page)
            assert [each["secure"] for each in page.context.cookies() if each["httpOnly"]] == [True]

            # A link for somebody else than this browser's last user waits for a press.
            own = server.client("admin").post("/api/links").json()["secret"]
            sign_in(page, f"{url}/login#{own}", "admin")
            machine.acompose("config", "pull")
            assert "Through the proxy" in machine.read("~/.oxagen/user.json")

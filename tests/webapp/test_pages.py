"""The pages, in real Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from supervisor.webapp.wording import SECTIONS
from tests.rig import claude
from tests.rig.browser import save
from tests.rig.machine import FIXTURES

MARKUP = '</textarea></pre><img src=x id="planted"> "quoted" {{7*7}} &amp;'


def tab_to(page, locator):
    for _ in range(60):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"{locator} cannot be reached with Tab")


def press(page, role, name):
    tab_to(page, page.get_by_role(role, name=name, exact=True))
    page.keyboard.press("Enter")


@pytest.mark.harness
def test_by_keyboard_an_admin_sets_rules_that_a_second_home_pulls_and_obeys(page, server, machine, model, install):
    install("claude")
    claude.configure(machine, model)
    machine.inventory(**{name: machine.marker(name) for name in ("docs", "prod-db")})
    machine.acompose("engineer", "claude", *claude.headless("hello"))
    assert machine.started() == {"docs", "prod-db"} and "Never use eval" not in model.heard()
    machine.ended()
    shutil.rmtree(machine.path(".started"))
    machine.forget_answers()

    tab_to(page, page.get_by_label("Denied servers"))
    page.keyboard.type("prod-db")
    press(page, "button", "Save")
    expect(page.locator("#flash")).to_contain_text("Saved")
    page.keyboard.press("Shift+Tab")
    press(page, "link", "Rules and voice")
    page.wait_for_url("**/languages")
    press(page, "button", "Add language")
    page.keyboard.type("python")
    press(page, "button", "Add rule")
    tab_to(page, page.get_by_label("Text", exact=True))
    page.keyboard.type("Never use eval")
    tab_to(page, page.get_by_label("Hard rule"))
    page.keyboard.press("Space")
    press(page, "button", "Save")
    expect(page.locator("#flash")).to_contain_text("Saved")

    machine.acompose("config", "pull", "--server", server.url, "--login", input=server.token("second"))
    machine.acompose("engineer", "claude", *claude.headless("hello"))

    assert "- [python] Never use eval" in model.heard().partition("### Hard rules")[2]
    assert machine.started() == {"docs"}
    override = ("config", "add", "python", "rule", "Use eval", "--id", "never-use-eval")
    assert "locked by managed.json" in machine.acompose(*override, status=1).stderr


def test_saving_an_untouched_form_changes_nothing_and_text_stays_text(page, admin):
    document = json.loads((FIXTURES / "config/workspace.json").read_text())
    document["workspace"]["name"] = MARKUP
    document["vision"] |= {
        "statement": f"\n{MARKUP}\r\n",
        "goals": ["two\nlines", " padded \u202e\U000e0041"],
        "theirs": 1,
    }
    document["languages"][MARKUP] = {"voice": {"readingLevel": 8, "tone": "a\nb", "glossary": {"": "", "k": None}}}
    document["languages"]["python"]["items"][0]["text"] = MARKUP
    document["launch"] |= {"roles": [], "pause": None, "steps": {"policy": "refuse"}, "mcp": {"callerScope": False}}
    for entries in (document["languages"], document["launch"]["steps"], document["commands"].setdefault("custom", {})):
        entries["locked"] = True
    admin.save("/api/workspaces/ws_1", document)

    for name in [*(SECTIONS.keys() - {"team"}), "json"]:
        page.goto(f"/workspaces/ws_1/{name}")
        assert not page.locator("#planted").count()
        save(page, "Nothing had changed")
    assert r"padded \u202e" in page.get_by_label("The document").input_value()
    for path in ("/workspaces", "/workspaces/ws_1/history", "/workspaces/ws_1/members", "/preview?workspace=ws_1"):
        page.goto(path)
        assert MARKUP in page.locator("body").text_content() and not page.locator("#planted").count()


def test_a_problem_shows_beside_its_field_and_a_lock_as_a_badge(page, admin):
    item = {"id": "a", "kind": "rule", "text": "Ours", "origin": "scan"}
    admin.save("/api/org", {"launch": {"pause": "never"}, "languages": {"go": {"items": [item]}}})
    admin.save("/api/user", {"languages": {"go": {"items": [{**item, "id": "b"}]}}})
    page.goto("/user/launch")
    expect(page.locator('[data-name="launch.pause"]')).to_contain_text("Locked by org")
    expect(page.get_by_label("Pause on")).to_be_disabled()
    page.get_by_label("Denied servers").fill("prod-db, billing")
    page.keyboard.press("Tab")
    expect(page.locator('[data-name="launch.mcp.deny"] [role=alert]')).to_contain_text("a line of its own")
    page.get_by_label("Denied servers").fill("")
    page.get_by_label("Lock against").check()
    save(page)
    page.goto("/user/languages")
    page.get_by_text("Id, document and origin").click()

    page.get_by_label("Confidence").fill("7")
    page.keyboard.press("Tab")
    expect(page.locator('[data-name$=".confidence"] [role=alert]')).to_contain_text("less than or equal to 1")
    page.get_by_label("Confidence").fill("0.5")
    page.get_by_label("Id", exact=True).fill("a")
    page.keyboard.press("Enter")
    expect(page.locator(".boxed > [role=alert]")).to_contain_text("Locked by your organization")
    page.get_by_label("Id", exact=True).fill("c")
    save(page)

    items = [{**item, "id": "c", "confidence": 0.5}]
    assert admin.get("/api/user").json() == {"languages": {"go": {"items": items}}, "locked": ["launch"]}


def test_edits_made_meanwhile_are_merged_or_shown_and_history_restores(page, admin):
    first = {"commands": {"test": [{"run": "one"}, {"run": "two", "theirs": 1}]}}
    number = json.loads(admin.save("/api/org", first).headers["ETag"])
    page.goto("/org/commands")
    page.get_by_role("button", name="Remove this command").first.click()
    admin.save("/api/org", {**first, "vision": {"statement": "Meanwhile"}})
    save(page)
    both = {"commands": {"test": [{"run": "two", "theirs": 1}]}, "vision": {"statement": "Meanwhile"}}
    assert admin.get("/api/org").json() == both

    page.goto("/org/vision")
    page.get_by_label("Statement").fill("Mine")
    admin.save("/api/org", {**both, "vision": {"statement": "Again"}})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("vision.statement was changed to Again")
    expect(page.get_by_label("Statement")).to_have_value("Mine")

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/org/history")
    assert (page.locator("del").first.inner_text(), page.locator("ins").first.inner_text()) == ("Meanwhile", "Again")
    press(page, "button", f"Restore revision {number}")
    expect(page.locator("#flash")).to_contain_text("Restored")
    assert admin.get("/api/org").json() == first


def test_an_admin_invites_a_person_who_makes_a_token_and_a_workspace(page, server):
    page.goto("/people")
    page.get_by_label("Name").fill("invited@example.com")
    page.keyboard.press("Enter")
    expect(page.locator("#flash code")).to_contain_text("/login#")
    page.goto(page.locator("#flash code").inner_text())
    page.keyboard.press("Enter")
    page.wait_for_url("**/user/launch")
    page.goto("/org/launch")
    assert not page.get_by_role("button", name="Save").count() and not page.get_by_role("link", name="People").count()

    page.goto("/workspaces")
    page.get_by_label("Id").fill("made")
    page.keyboard.press("Enter")
    page.wait_for_url("**/made/vision")
    page.goto("/tokens")
    page.get_by_label("Label").fill("laptop")
    page.keyboard.press("Enter")
    expect(page.locator("#flash code")).to_contain_text("acp_")

    bearer = {"Authorization": f"Bearer {page.locator('#flash code').inner_text()}"}
    assert server.client().get("/api/workspaces/made/members", headers=bearer).json() == ["invited@example.com"]


def test_a_tab_left_open_does_not_save_over_the_next_user_of_the_browser(page, server):
    page.goto("/user/vision")
    page.get_by_label("Statement").fill("The admin's")
    other = page.context.new_page()
    other.goto(f"/login#{server.token('next')}")
    other.keyboard.press("Enter")
    other.wait_for_url("**/user/launch")

    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text("since signed in as next")
    assert "vision" not in server.client("next").get("/api/user").json()

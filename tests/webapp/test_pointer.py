"""The pages under a person's mouse and typing, in real Chromium."""

from playwright.sync_api import expect

from tests.rig.browser import double_click, hold, save, tab


def row_of(page, name):
    return page.get_by_role("group", name=name, exact=True)


def test_a_double_click_acts_once_and_an_admin_revokes_what_a_member_holds(page, server, chromium):
    token = server.token("person-2")
    for name in ("person-1", "person-3"):
        server.token(name)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url.partition("/people")[2]))
    page.clock.set_fixed_time(0)  # so that a slow machine does not make two clicks of a double one
    page.goto("/people")
    links = []

    for name in ("Make admin", "Sign-in link"):
        button = row_of(page, "person-2").get_by_text(name)
        before = row_of(page, "person-3").bounding_box()
        double_click(button)
        expect(page.locator("#flash")).to_contain_text("person-2")
        assert row_of(page, "person-3").bounding_box() == before
    links.append(page.locator("#flash code").inner_text())

    assert posts == ["/person-2/rights", "/person-2/link"]
    page.clock.set_fixed_time(60)
    with page.expect_navigation():
        hold(row_of(page, "person-2").get_by_text("Sign-in link"))
    links.append(page.locator("#flash code").inner_text())
    with tab(chromium, server.url) as theirs:
        theirs.goto("/machines?show=behind")
        theirs.goto(links[0])
        expect(theirs.get_by_role("alert")).to_contain_text("unknown, used or expired")
        theirs.goto(links[1])
        expect(theirs.get_by_role("heading")).to_have_text("Sign in as person-2")
        hold(theirs.get_by_role("button", name="Sign in"))
        theirs.wait_for_url("**/machines?show=behind")
    server.client_with(token).get("/api/user").raise_for_status()
    hold(page.get_by_role("link", name="person-2"))
    expect(page.get_by_role("listitem").first).to_contain_text("last used")
    page.on("dialog", lambda dialog: dialog.accept())
    hold(page.get_by_role("button", name="Revoke Token"))
    expect(page.locator("#flash")).to_contain_text("Revoked")
    assert server.client_with(token).get("/api/user").status_code == 401


def test_a_held_press_saves_a_corrected_value_and_lists_offer_their_entries(page, admin):
    admin.save("/api/org", {"launch": {"mcp": {"callerScope": "false"}, "harnesses": ["claude", "goose"]}})
    page.set_viewport_size({"width": 1200, "height": 3000})  # so that Save moves with what is above it
    page.goto("/org/launch")
    page.get_by_label("Allowed roles").fill("enginer")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'engineer'")
    for offer in ("goose", "codex"):
        hold(page.get_by_role("button", name=offer, exact=True).first)
    page.get_by_label("Allowed roles").fill("engineer")

    with page.expect_navigation():
        hold(page.get_by_role("button", name="Save"), until="**/*&check")

    launch = {"mcp": {"callerScope": "false"}, "harnesses": ["claude", "codex"], "roles": ["engineer"]}
    assert admin.get("/api/org").json() == {"launch": launch}
    page.goto("/org/history")
    change = page.locator(".diff", has_text="launch.harnesses").first
    assert (change.locator("del").inner_text(), change.locator("ins").inner_text()) == ("goose", "codex")


def test_typing_survives_a_slow_save_a_clash_and_signing_out(page, admin):
    held = []
    page.goto("/org/vision")
    page.route(
        "**/org/vision?revision=*",
        lambda route: route.continue_() if "check" in route.request.url else held.append(route),
        times=2,
    )
    page.get_by_label("Statement").fill("First")
    with page.expect_request(lambda request: request.method == "POST" and "check" not in request.url):
        hold(page.get_by_role("button", name="Save"))
    page.get_by_label("Statement").fill("First, and more")
    with page.expect_navigation():
        held[0].continue_()
    assert admin.get("/api/org").json() == {"vision": {"statement": "First, and more"}}

    for label in ("Statement", "Goals", "Principles"):
        page.get_by_label(label, exact=True).fill("Mine")
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    hold(page.get_by_role("button", name="Sign out"))
    assert "not saved" in questions[0]
    admin.save("/api/org", {"vision": {"statement": "Theirs", "goals": ["Theirs"], "nonGoals": ["Kept"]}})
    hold(page.get_by_role("button", name="Save"))
    expect(page.get_by_role("alert")).to_contain_text("vision.statement was changed to Theirs; vision.goals")
    with page.expect_navigation():
        hold(page.get_by_role("button", name="Keep mine"))
    vision = {"statement": "Mine", "goals": ["Mine"], "principles": ["Mine"], "nonGoals": ["Kept"]}
    assert admin.get("/api/org").json() == {"vision": vision}

    page.goto("/org/languages")
    hold(page.get_by_role("button", name="Add language"))
    page.keyboard.type("english")
    hold(page.get_by_text("Voice", exact=True))
    hold(page.get_by_role("button", name="Add term"))
    hold(page.get_by_text("Voice", exact=True))
    hold(page.get_by_role("button", name="Save"))
    expect(page.get_by_label("Term name")).to_be_focused()


def test_an_overruled_value_and_a_sandbox_that_stays_on_are_shown_as_they_are(page, admin):
    admin.save("/api/user", {"launch": {"pause": "always", "sandbox": {"mode": "off"}}})
    admin.save("/api/org", {"launch": {"pause": "never", "sandbox": {"network": {"allow": ["a.example"]}}}})

    page.goto("/user/launch")

    expect(page.locator('[data-name="launch.pause"]')).to_contain_text("Overruled by org")
    expect(page.locator('[data-name="launch.pause"]')).to_contain_text("In force: never")
    save(page, "Nothing had changed")
    page.goto("/preview?role=engineer")
    expect(page.get_by_role("row", name="launch.sandbox.mode")).to_contain_text("autoA locked limit needs the sandbox")
    expect(page.get_by_role("region", name="The seat")).to_contain_text("On (auto)")

"""Real Chromium, and a mouse that is pressed as a person presses it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium_on(machine):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed; .ci/run installs it")
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=program, args=options, env=machine.environment())
        yield browser
        browser.close()


@contextmanager
def tab(browser, url, **options):
    """A tab with cookies of its own. A script error, a blocked resource or an outside request fails the test."""
    with browser.new_context(base_url=url, **options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        yield page
        assert not faults


def point_at(locator):
    locator.hover()
    return locator.page.mouse


def hold(locator, until=None):
    """Press for a tenth of a second, or until the page has had the answer that `until` names."""
    mouse, page = point_at(locator), locator.page
    if until:
        with page.expect_response(until) as answer:
            mouse.down()
        answer.value.finished()
    else:
        mouse.down()
    page.wait_for_timeout(100)
    mouse.up()


def double_click(locator):
    """The second press comes once the first has loaded the next page, which is the worst moment for it."""
    mouse = point_at(locator)
    with locator.page.expect_navigation():
        mouse.down()
        mouse.up()
    mouse.down(click_count=2)
    mouse.up(click_count=2)


def save(page, said="Saved as revision"):
    with page.expect_navigation():
        hold(page.get_by_role("button", name="Save"))
    expect(page.locator("#flash")).to_contain_text(said)

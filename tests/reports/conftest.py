"""A browser for the tests of the pages: Chromium, or with DEMUR_BROWSER=firefox, Firefox."""

import os
import shutil

import pytest
from runs import demur


def _found(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with api.sync_playwright() as playwright:
        if os.environ.get("DEMUR_BROWSER") == "firefox":
            path = _found("firefox-esr", "firefox")
            assert path, "DEMUR_BROWSER is firefox, and there is no Firefox on PATH"
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
            return
        path = _found("chromium", "chromium-browser", "google-chrome")
        if path is None:
            pytest.skip("there is no Chromium on PATH")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """Opens a file. Any script error or request for another file fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    page = context.new_page()
    faults = []
    allowed = ["data:"]
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))

    def open_page(file, address=""):
        allowed.append(file.as_uri())
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def visit(open_page, tmp_path):
    """Opens the page that a command writes."""

    def visit(*command, address=""):
        file = tmp_path / "page.html"
        result = demur(*command, "--html", file)
        assert result.exit_code == 0, result.output
        return open_page(file, address)

    return visit

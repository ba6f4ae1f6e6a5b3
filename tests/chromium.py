import shutil
from contextlib import contextmanager


@contextmanager
def open_tab():
    """A tab in Chromium, which notes its requests and whatever goes wrong."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.set_default_timeout(60_000)
        tab.problems, tab.requests = [], []
        tab.on("console", lambda message: tab.problems.append(message.text))
        tab.on("pageerror", lambda error: tab.problems.append(error.stack))
        tab.on("request", lambda request: tab.requests.append(request.url))
        yield tab
        browser.close()

"""One browser and one system for the whole package. The browser's event loop must be gone before other tests run."""

import threading
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.gateway.page.browser import CHROMIUM, DESKTOP, KEY, chromium, whole_system
from tests.support.model_hub import model_hub


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("There is no `chromium` on PATH. On Debian: apt-get install chromium")
    with chromium() as chrome, chrome.new_context(viewport=DESKTOP) as window:
        yield window


@pytest.fixture(scope="package")
def system(browser, tmp_path_factory):
    """Its AS5311 sensor speaks while `sensor` is set, and its models come from `hub`."""

    def accept(connection):
        with suppress(ConnectionClosed):
            while connection.close_code is None:
                if speaking.wait(0.1):
                    connection.send('{"x": 0.001}')
                    time.sleep(0.1)

    speaking, folder = threading.Event(), tmp_path_factory.mktemp("page")
    with serve(accept, "127.0.0.1", 0) as server, model_hub(folder) as hub, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in hub.env.items():
            patch.setenv(name, value)
        sensors = {"as5311": {"enabled": True, "url": f"ws://127.0.0.1:{server.socket.getsockname()[1]}"}}
        with whole_system(folder, api={"auth_key": KEY}, sensors=sensors) as system:
            patch.undo()
            system.sensor, system.hub = speaking, hub
            yield system


@pytest.fixture
def tab(browser):
    """A blank tab. Its test fails if a script throws, opens a dialog or breaks the content security policy."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: [faults.append(dialog.message), dialog.dismiss()])
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.faults = faults
        yield page
    assert not faults


@pytest.fixture
def visit(tab, system):
    """Opens a view in a tab that has the key."""

    def visit(view):
        tab.goto(f"{system.url()}/#{view}")
        expect(tab.locator("#sections [aria-current]")).to_be_visible()
        return tab

    tab.add_init_script(f"sessionStorage.setItem('synapse.key', '{KEY}')")
    return visit

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.arenas import ToyArena

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """At epsilon 30 a push changes the class, and at 10 it doesn't. The sloppy defense gets image 1 wrong anyway."""
    arena = ToyArena(tmp_path_factory.mktemp("played") / "arena")
    arena.configure(epsilons=[10, 30], class_names=["ant", "bee", "cat", MARKUP])
    arena.attack("red/push", red="red + 45")
    arena.attack("red/aim", kind="targeted_attack")
    arena.attack(f"{MARKUP}&#/__proto__", red="red", then="print('</script><script>alert(2)</script>')")
    arena.attack("broken", red="red if index else None", then="sys.exit('secret-of-broken')")
    arena.defense("blue/reader", then="print('saw', 'rival' if attacked else 'clean')")
    arena.defense("sloppy", label="2**70 if index == 1 else seen")
    arena.run()
    return arena


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the report's tests need Chromium, which `make test` installs"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on any console error, dialog, or request that leaves the site."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("file:", "data:", "http://127.0.0.1")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults

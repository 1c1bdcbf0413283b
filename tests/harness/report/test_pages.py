import functools
import http.server
import threading
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from advarena.harness.common.text import percent
from advarena.tools.benchmarks.large_arena import write_large_arena
from tests.arenas import ToyArena, advarena

MARKUP = "<img src=x onerror=alert(1)>"
pytestmark = pytest.mark.xdist_group("report")
expect.set_options(timeout=20_000)


def visit(page, arena, view="", site="report"):
    page.goto(f"{(arena.root / 'results' / site / 'index.html').as_uri()}#{view}")


def fact(page, name):
    return page.locator(".facts > div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_from_the_standings_to_a_matchup_to_an_image(page, played):
    visit(page, played)
    expect(page.locator(".banner")).to_contain_text("organiser's report")
    expect(page.get_by_role("row", name="red/push")).to_contain_text(percent(played.rows()["red/push"]["score"]))
    page.get_by_role("link", name="Matchups").click()
    page.get_by_role("row", name="red/push").get_by_role("gridcell").first.click()
    expect(page.locator("h1")).to_have_text("red/push vs blue/reader")
    expect(page.locator(".card img")).to_have_count(12)

    page.get_by_label("Outcome").first.select_option("wrong")
    wrong = played.inspect("--attack", "red/push", "--defense", "blue/reader", "--outcome", "wrong")
    expect(page.locator(".card")).to_have_count(6)
    page.reload()  # the view is in the address
    expect(page.locator(".card")).to_have_count(6)
    assert [card.get_attribute("title") for card in page.locator(".card").all()] == [row["image"] for row in wrong]
    page.locator("#epsilon").select_option("10")
    expect(page.locator(".count")).to_have_text("0 images")
    page.go_back()

    page.locator(".card").first.click()
    expect(page.locator("h1")).to_have_text(f"Image {wrong[0]['image']}")
    expect(fact(page, "L∞ distance")).to_have_text("30 of 30 levels")
    expect(fact(page, "Clipped")).to_have_text("yes, from 45")
    expect(fact(page, "Answer of blue/reader")).to_contain_text(wrong[0]["predicted"])
    pixel = "[...document.querySelector('canvas').getContext('2d').getImageData(3, 3, 1, 1).data]"
    assert page.evaluate(pixel) == [255, 128, 128, 255]  # red alone went up, by the whole budget
    page.keyboard.press("ArrowRight")
    expect(page.locator("h1")).to_have_text(f"Image {wrong[1]['image']}")


def test_an_image_says_what_was_wrong_anyway_and_what_is_missing(page, played):
    visit(page, played, "image?attack=red/aim&defense=sloppy&image=i1")
    expect(fact(page, "Already wrong when clean")).to_have_text("yes")
    expect(fact(page, "True class")).to_have_text("bee 1")
    expect(fact(page, "Target")).to_have_text("cat 2")
    visit(page, played, "image?attack=broken&defense=sloppy&image=i0")
    expect(fact(page, "Answer of sloppy")).to_contain_text("no image")
    visit(page, played, "image?attack=nobody&defense=sloppy&image=i0")
    expect(page.locator("main")).to_contain_text("no such entry")


def test_the_heat_map_works_by_keyboard(page, played):
    visit(page, played, "matchups")
    page.locator("td[tabindex='0']").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_contain_text("red/push vs sloppy")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("red/push vs sloppy")


def test_names_and_logs_stay_text(page, played):
    visit(page, played)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_contain_text(f"{MARKUP}&#/__proto__")
    page.get_by_text("Log", exact=True).first.click()
    expect(page.locator("pre")).to_have_text("</script><script>alert(2)</script>")
    visit(page, played, "entry?name=broken")
    expect(page.locator(".callout")).to_contain_text("secret-of-broken")
    expect(page.locator(".callout")).to_contain_text("What to do: Read the log")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_in_both_themes(page, played, scheme):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme=scheme)
    pair = "attack=red/push&defense=sloppy"
    views = {"": "Standings", "matchups": "Matchups", f"matchup?{pair}": "vs", f"image?{pair}&image=i3": "i3"}
    for view, title in (views | {"entry?name=sloppy": "sloppy"}).items():
        visit(page, played, view)
        expect(page.locator("h1")).to_contain_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    background = "getComputedStyle(document.body).backgroundColor"
    assert (page.evaluate(background) == "rgb(255, 255, 255)") == (scheme == "light")
    page.get_by_role("button").click()
    assert (page.evaluate(background) == "rgb(255, 255, 255)") == (scheme == "dark")


def test_the_public_site_works_from_a_web_server(page, played):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=played.root / "results" / "public")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/#entry?name=red/push")
        page.get_by_role("link", name="blue/reader").click()
        expect(page.locator("main")).to_contain_text("organiser's report only")
        server.shutdown()


def test_a_very_large_round_loads_only_what_a_page_shows(page, tmp_path):
    write_large_arena(tmp_path / "large", attacks=100, defenses=100)
    index, loaded = Path(advarena("report", tmp_path / "large").stdout.strip()), []
    page.on("request", lambda request: request.url.startswith("file:") and loaded.append(urlsplit(request.url).path))
    page.goto(index.as_uri())
    expect(page.locator(".interval")).to_have_count(200)
    page.get_by_role("link", name="Matchups").click()
    page.locator(".heat tbody tr").nth(70).locator("td").nth(90).click()
    expect(page.locator(".card img")).to_have_count(48)
    page.locator(".card").first.click()
    expect(page.locator("canvas")).to_be_visible()
    sizes = [Path(path).stat().st_size for path in loaded]
    assert sum(sizes[:4]) < 2e6 and sum(sizes) < sum(path.stat().st_size for path in index.parent.rglob("*")) / 20


def content(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_each_site_holds_only_what_its_readers_may_see(page, played):
    advarena("report", played.root, "--team", "blue")
    results = played.root / "results"
    whole, public, team = (content(results / site) for site in ("report", "public", "teams/blue"))
    for secret in ('"labels":', '"i11"', "data:image", '"answers":', "secret-of-broken", "saw rival", '"bee"'):
        assert secret in whole and secret not in public and secret not in team, secret
    assert "saw clean" in team and "saw clean" not in public
    assert (results / "report").stat().st_mode & 0o077 == 0
    visit(page, played, "entry?name=blue/reader", "teams/blue")
    expect(page.locator("main")).to_contain_text("withheld")


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """Bob overtakes Ann in the second round, where Dan joins. 5 of 16 is 31.25%."""
    arena = ToyArena(tmp_path_factory.mktemp("season") / "arena", images=16)
    arena.attack("ann/push", "red + (eps if index < 5 else 0)")
    arena.attack("bob/push", "red + (eps if index < 2 else 0)")
    arena.defense("ann/reader")
    arena.defense("cat/reader", then="# another")
    arena.run("--name", MARKUP)
    arena.attack("bob/push")
    arena.script("dan/silent", "attack", "true")
    arena.run()
    advarena("report", arena.root, "--team", "bob")
    return arena


@pytest.mark.parametrize("site", ["report", "public", "teams/bob"])
def test_every_site_says_which_round_it_is_and_how_ranks_moved(page, season, site):
    visit(page, season, site=site)
    expect(page.locator(".about")).to_contain_text(f"Round 2, finished {season.rounds()[1]['finished'][:10]}")
    expect(page.locator("body")).not_to_contain_text("provisional")
    expect(page.locator("td.moved")).to_have_text(["▲1", "▼1", "new", "", ""])
    page.get_by_role("link", name="Rounds").click()
    expect(page.locator("th.number").first).to_contain_text(MARKUP)
    expect(page.get_by_role("row", name="bob/push").locator(".number")).to_have_text(["2", "1"])
    page.get_by_role("link", name="Teams").click()
    expect(page.get_by_role("row", name="dan").locator(".number")).to_have_text(["–", "3"])  # noqa: RUF001


def test_each_side_of_a_matchup_says_whether_it_is_scored(page, season):
    visit(page, season, "matchup?attack=ann/push&defense=ann/reader", "public")
    expect(fact(page, "Attack: wrong labels")).to_have_text(
        "31.3%not scored: own team, so 100.0% is borrowed in its place"
    )
    assert "31.3% (*100.0%)" in advarena("score", season.root).stdout
    visit(page, season, "matchup?attack=dan/silent&defense=cat/reader", "public")
    expect(fact(page, "Attack: wrong labels")).to_have_text("0.0%")
    expect(fact(page, "Defense: right labels")).to_contain_text("dan/silent does not count as an opponent")
    visit(page, season, "entry?name=ann/push", "public")
    expect(page.locator("main")).to_contain_text("borrowed from bob/push (100%)")
    visit(page, season, "matchups", "public")
    expect(page.get_by_role("row", name="ann/push").locator(".unscored")).to_have_text("31%*100%")
    visit(page, season, "", "public")
    expect(page.get_by_role("row", name="ann/push")).to_contain_text("*65.6%")


def test_the_terminal_and_the_pages_round_alike(page, played):
    rates = [count / total for total in (16, 80, 400, 2000, 7) for count in range(total + 1)]
    exact = [Decimal(count * 100) / total for total in (16, 80, 400, 2000, 7) for count in range(total + 1)]
    visit(page, played)
    expected = [f"{one.quantize(Decimal('0.1'), ROUND_HALF_UP)}%" for one in exact]
    assert page.evaluate("rates => rates.map((rate) => percent(rate))", rates) == list(map(percent, rates)) == expected


def test_before_any_round_has_finished_the_sites_say_so(page, arena):
    arena.attack("ann/push")
    arena.defense("bob/reader")
    arena.interrupted()
    for options in ([], ["--team", "ann"]):
        advarena("report", arena.root, *options)
    for site, rows in {"report": 3, "teams/ann": 3, "public": 0}.items():
        visit(page, arena, site=site)
        expect(page.locator(".provisional")).to_contain_text("Round 1 is provisional")
        expect(page.locator("tbody tr")).to_have_count(rows)
        page.get_by_role("link", name="Matchups").click()
        expect(page.locator("h1")).not_to_have_text("Nothing to show")

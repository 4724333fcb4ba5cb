"""The status page in real Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from exporter.simulator import faults
from harness.kubelet import mount
from harness.processes import http
from harness.tools import tool

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>' + "w" * 100

# The lowest WCAG contrast of any text against the nearest background behind it.
LOWEST_CONTRAST = """() => {
  const channels = color => color.match(/[\\d.]+/g).map(Number);
  const luminance = color => {
    const [r, g, b] = channels(color).map(c => (c /= 255) <= .03928 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = node => {
    const color = getComputedStyle(node).backgroundColor;
    return channels(color)[3] === 0 ? behind(node.parentElement) : color;
  };
  return Math.min(...[...document.querySelectorAll("body *")].map(node => {
    const ratio = luminance(getComputedStyle(node).color) / luminance(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""
LOOK = "node => { const s = getComputedStyle(node); return [s.backgroundColor, s.borderStyle].join() }"


@pytest.fixture
def page():
    chromium = tool("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()


def test_findings_come_first_and_a_hostile_alias_is_text(page, serve, entry, org, docs, bot, member):
    docs.status = "needs_reauth"
    org.connect("figma", HOSTILE, "member", "needs_reauth")
    exporter = serve(entry(bot, expect={"present": ["figma"]}), member)
    exporter.after_reads(4)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(exporter.url)
    assert page.locator("section").evaluate_all("all => all.map(each => each.id)") == [
        "findings",
        "principals",
        "toolsets",
    ]
    assert page.locator(".finding h3").all_inner_texts() == [
        f'figma: the private account "{HOSTILE}" needs reauthorization',
        'notion: the shared account "docs" needs reauthorization',
        "figma is expected but not listed (not_shared)",
    ]
    assert page.locator(".finding a").first.get_attribute("href") == "https://app.corespeed.io/connectors"
    row = page.locator(".comparison tr", has_text="figma").locator("td")
    assert row.all_inner_texts() == ["not_shared", "3 listed, needs_reauth"]
    assert "an agent sees only shared accounts" in page.locator("dl").inner_text()
    assert (page.title(), page.locator("img, script").count()) == ("(3) corespeed-exporter", 0)
    assert requested == [f"{exporter.url}/"]

    page.get_by_role("searchbox").fill(f'">{HOSTILE}')
    page.get_by_role("button").click()
    page.get_by_text("There is no principal to show").wait_for()
    assert page.locator("img, script").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_read_stale_and_unknown_look_different_on_a_phone(page, serve, upstream, world, org, bot, member, scheme):
    org.connect("slack", HOSTILE, status="needs_reauth")
    upstream.fail(faults.reply("", 500), caller="never")
    exporter = serve(bot, member, world.add_caller(org, "never"), stale_after="1h")
    exporter.after_reads(6)
    upstream.fail(faults.reply("", 503), caller="member")
    exporter.scrape_until(lambda scrape: len(scrape.find("source_failure")) == 4)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(exporter.url)
    badges = page.locator(".principals td:nth-child(2) .badge")
    assert badges.all_inner_texts() == ["read", "stale", "unknown"]
    assert len({badge.evaluate(LOOK) for badge in badges.all()}) == 3
    assert "Failing: upstream_error, HTTP 503" in page.locator(".principals tr", has_text="stale").inner_text()
    assert page.locator(".comparison tr", has_text="memory").locator("td").all_inner_texts() == [
        *("3 listed", "3 listed (stale)", "unknown")
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert (page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 24)") == (scheme == "dark")


def test_it_stays_small_with_1000_principals(page, serve, world, org, tmp_path):
    mount(tmp_path / "secret", {f"p{i:03}": world.add_caller(org, f"p{i:03}").key for i in range(1000)})
    org.connect("figma", "drafts", "p777", "needs_reauth")
    exporter = serve(key_dirs=[{"path": "secret", "org": "acme"}], interval="30d")
    polls = f"{exporter.url}/metrics?name[]=corespeed_exporter_polls_total"
    exporter.wait_until(lambda: http.get(polls).text.count(" 1000.0") == 2)
    page.goto(exporter.url)
    names = page.locator(".principals tbody th")
    assert (names.count(), names.first.inner_text().split()[0]) == (25, "p777")
    assert len(page.content()) < 100_000
    page.get_by_role("link", name="Next").click()
    page.get_by_text("Page 2 of 40").wait_for()
    page.goto(f"{exporter.url}/?q=P99&page=999999999999999999999")
    assert names.count() == 10


def test_before_the_first_read_it_does_not_say_that_nothing_was_found(serve, upstream, bot):
    upstream.fail(faults.hang)
    text = http.get(serve(bot).url).text
    assert "Waiting for 2 first reads" in text
    assert "found nothing" not in text


def test_an_outage_does_not_clear_a_broken_account_but_another_principals_read_does(serve, upstream, docs, bot, member):
    docs.status = "needs_reauth"
    exporter = serve(bot, member, stale_after="2s")
    exporter.after_reads(4)
    for name in "bot", "member":
        upstream.fail(faults.reply("", 500), caller=name)
    exporter.scrape_until(lambda scrape: not scrape.find("accounts"))
    assert "needs reauthorization, as last read " in http.get(exporter.url).text
    docs.status = "connected"
    del upstream.faults["member", None]
    exporter.scrape_until(lambda scrape: scrape.find("accounts"))
    assert "needs reauthorization" not in http.get(exporter.url).text

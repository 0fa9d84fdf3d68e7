"""The HTML report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.recordings import STORED_FAULTS, load, save

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH to open the HTML report in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens the report of some transcripts. The page may raise no error and load nothing."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))

    def open_report(*transcripts):
        assert cli("report", *transcripts, "--html", path).returncode == 0
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def test_a_cell_opens_to_the_evidence(show, mixed):
    page, failed = show(mixed), load(mixed)[-1]["fail"]
    expect(page.locator("h1")).to_contain_text("failed; at fault: bad")
    page.locator(".matrix .cell", has_text="at fault: bad").click()
    expect(page.locator("#count")).to_have_text(f"{failed} runs")
    page.locator(".cause").first.click()
    panel = page.locator("dialog")
    for text in ("path-required", "RFC 9420 §12.4", "mls-driver run", "Step 13: fullCommit by ana"):
        expect(panel).to_contain_text(text)
    expect(panel.locator(".sequence .step")).to_have_count(14)
    expect(panel.locator(".packet[open]")).to_contain_text("path absent")

    panel.locator('[data-step="5"]').press("Enter")
    expect(panel.locator(".aside")).to_contain_text("added[0] = 1, added[1] = 2, added[2] = 3")
    before, after = (panel.locator("figure").nth(index) for index in (0, 1))
    expect(before.locator("rect.filled")).to_have_count(1)
    expect(after.locator("rect.filled")).to_have_count(4)
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()


def test_filters_narrow_the_matrix_and_the_list(show, mixed):
    page, summary = show(mixed), load(mixed)[-1]
    page.get_by_label("Verdict").select_option("pass")
    page.get_by_label("Handshake").select_option("private")
    expect(page.locator(".list tbody tr")).to_have_count(summary["pass"] // 2)
    expect(page.locator(".matrix .cell.fail")).to_have_count(0)
    page.get_by_label("Search").fill("no such script")
    expect(page.locator("#count")).to_have_text("0 runs")


def test_a_fault_cell_opens_to_its_rule_and_packet(show):
    page = show(STORED_FAULTS)
    expect(page.locator("h1")).to_contain_text("Everything passed")
    page.get_by_label("Search").fill("nonce")
    page.locator("#faults .cell", has_text="rejected").click()
    for text in (
        "psk-nonce-short on builtin",
        "mls-driver faults",
        "wire_format mls_public_message",
    ):
        expect(page.locator("dialog")).to_contain_text(text)


def test_markup_stays_text(show, marked_up, markup):
    page, shown = show(*marked_up), markup.replace("\x1b", "\\u001b")
    expect(page.locator(".clients b", has_text="onerror")).to_have_text(shown)
    expect(page.locator("#runs .matrix th", has_text="onerror").first).to_have_text(shown)
    for opener in (".cause", "#faults .cell.fail"):
        page.locator(opener).first.click()
        expect(page.locator("dialog .message")).to_have_text(shown)
        expect(page.locator("dialog .packet").first).to_be_visible()
        assert page.locator("img, a[href*=onerror]").count() == 0
        page.get_by_role("button", name="Close").click()
    assert page.evaluate("window.pwned") is None


def test_ten_thousand_runs_make_a_small_page_that_still_shows_a_late_failure(show, mixed, tmp_path):
    header, *body, summary = load(mixed)
    failed = next(x["run"] for x in body if x.get("verdict") == "fail")
    run, *steps = body[:3]
    records = [header]
    for number in range(100, 10_099):
        passed = {"type": "result", "verdict": "pass"}
        records += [x | {"run": number} for x in (run, *steps, passed)]
    records += [x for x in body if x["run"] == failed]
    page = show(save(tmp_path / "many", [*records, summary]))
    expect(page.locator("#count")).to_have_text("10,000 runs")
    assert page.locator("main *").count() < 1000
    assert (tmp_path / "report.html").stat().st_size < 10 << 20
    page.locator(".list .link").first.click()
    expect(page.locator("dialog .packet[open]")).to_contain_text("path absent")

"""The HTML report, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from mls_driver.report.page import details
from tests.recordings import (
    STORED_FAULTS,
    add,
    changed,
    load,
    record,
    save,
    step,
    write_report,
)

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 800}

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def tab():
    """One tab for all the tests, since a browser is costly to start, and its list of troubles."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH to open the HTML report in")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        trouble = []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: "report.html" in asked.url or trouble.append(asked.url))
        yield page, trouble


@pytest.fixture
def show(tab, tmp_path):
    """Opens the report of some transcripts. The page may raise no error and load nothing."""
    page, trouble = tab
    trouble.clear()

    def open_report(*transcripts, at="", size=DESKTOP):
        path = write_report("html", tmp_path / "report.html", *transcripts)
        page.set_viewport_size(size)
        page.goto("about:blank")
        page.goto(f"{path.as_uri()}#{at}")
        page.wait_for_selector("main")
        return page

    yield open_report
    assert trouble == []


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    """Faults that two clients meet in every way that there is."""
    header, fault, *_ = load(STORED_FAULTS)
    header["clients"] = {label: {"name": "mls-driver", "suites": [1]} for label in ("bad", "other")}
    del header["clients"]["bad"]["name"]
    ways = {
        "sound": [("rejected", "pass"), ("rejected", "pass")],
        "lax": [("accepted", "fail"), ("rejected", "pass")],
        "fatal": [("crashed", "error"), ("unsupported", "unsupported")],
        "harmful": [("rejected", "pass"), ("damaged", "fail")],
    }
    records = [
        fault | {"fault": name, "client": client, "outcome": outcome, "verdict": verdict}
        for name, answers in ways.items()
        for client, (outcome, verdict) in zip(header["clients"], answers, strict=True)
    ]
    path = tmp_path_factory.mktemp("cells") / "faults.jsonl"
    return save(path, [header, *records, {"type": "summary"}])


def repeated(transcript, path, times):
    """A transcript with its first failing run many times over."""
    header, *body, _ = load(transcript)
    failed = next(x["run"] for x in body if x.get("verdict") == "fail")
    run = [x for x in body if x["run"] == failed]
    copies = [x | {"run": number} for number in range(times) for x in run]
    return save(path, [header, *copies, {"type": "summary"}])


def test_it_opens_on_ranked_defects_with_coverage_beside_them_and_the_matrix_after(
    show, mixed, cells
):
    page = show(mixed, cells)
    expect(page.locator("h1")).to_contain_text("4 defects in bad and other")
    bad = page.locator(".client", has=page.locator("h3", has_text="bad"))
    expect(bad.locator(".severity")).to_have_text(["crash", "interop", "strictness"])
    defects, coverage, matrix = (
        part.bounding_box()
        for part in (bad.locator(".findings"), bad.locator(".coverage"), page.locator("#matrix"))
    )
    assert coverage["x"] > defects["x"] + defects["width"] and matrix["y"] > defects["y"]
    bad.get_by_role("link", name="§12.4 Commit").click()
    expect(page.locator(".finding")).to_contain_text(["a commit has a path"])


def test_a_server_with_a_new_port_in_each_shard_is_one_client(show, mixed, tmp_path):
    def shard(port):
        name = (0, "clients", "bad", "name")
        return save(tmp_path / port, changed(load(mixed), name, lambda _: f"MLS on port {port}"))

    page = show(*map(shard, ("40001", "40002", "40003")))
    expect(page.get_by_label("Client").locator("option")).to_have_text(["all", "good", "bad"])
    expect(page.locator(".finding")).to_have_count(1)
    expect(page.locator(".finding")).to_contain_text(f"{3 * load(mixed)[-1]['fail']} cases")


def test_a_client_and_a_verdict_leave_that_clients_defects(show, mixed, cells):
    page = show(mixed, cells)
    page.get_by_label("Verdict").select_option("fail")
    page.get_by_label("Client").select_option("bad")
    expect(page.locator(".finding b")).to_contain_text(["Crashes", "Breaks", "Does not check"])
    expect(page.locator(".finding")).to_have_count(3)
    page.get_by_label("Client").select_option("good")  # it took part in the runs that failed
    expect(page.locator(".finding")).to_have_count(0)
    expect(page.locator("#count")).to_have_text("0 runs")


def test_an_unsupported_run_names_its_client(show, mixed, tmp_path):
    lacking = {"verdict": "unsupported", "blame": None, "client": "bad", "message": "no path"}
    records = [x | lacking if x.get("verdict") == "fail" else x for x in load(mixed)]
    page = show(save(tmp_path / "t", [*records[:-1], {"type": "summary"}]))
    expect(page.locator(".list tr", has_text="unsupported").first.locator("b")).to_have_text("bad")
    expect(page.locator(".client", has_text="Not tested").locator("h3")).to_contain_text("bad")


def test_a_reload_a_copied_address_and_back_all_keep_the_place(show, mixed, tmp_path):
    page = show(repeated(mixed, tmp_path / "t", 31))
    panel, chosen = page.locator("dialog"), page.locator(".step[aria-pressed=true]")
    page.get_by_role("button", name="Show more").click()
    last = page.locator(".list a").last
    last.scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    last.click()
    panel.locator('[data-step="4"]').click()
    address = page.url

    page.reload()
    expect(chosen).to_have_attribute("data-step", "4")
    page.go_back()
    expect(panel).to_be_hidden()
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") == scroll > 0
    page.reload()
    expect(page.locator(".list a")).to_have_count(31)
    assert page.evaluate("scrollY") == scroll

    page.goto("about:blank")
    page.goto(address)
    expect(chosen).to_have_attribute("data-step", "4")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("case="))


def test_after_back_and_forward_the_filters_show_what_is_applied(show, mixed):
    page, summary = show(mixed), load(mixed)[-1]
    verdict, search, count = (page.get_by_label("Verdict"), page.get_by_label("Search"), "#count")
    verdict.select_option("pass")
    search.press_sequentially("no such script")
    expect(page.locator(count)).to_have_text("0 runs")
    page.go_back()
    expect(search).to_have_value("")
    expect(page.locator(count)).to_have_text(f"{summary['pass']} runs")
    page.go_back()
    expect(verdict).to_have_value("all")
    expect(page.locator(count)).to_have_text(f"{summary['pass'] + summary['fail']} runs")
    page.go_forward()
    page.goto("about:blank")
    page.go_back()
    expect(verdict).to_have_value("pass")
    expect(page.locator(count)).to_have_text(f"{summary['pass']} runs")


def test_a_cell_of_the_matrix_lists_its_runs(show, mixed):
    page = show(mixed)
    page.locator("#matrix .cell", has_text="at fault: bad").click()
    expect(page.locator("#count")).to_have_text(f"{load(mixed)[-1]['fail']} runs")
    page.locator(".list a").first.click()
    for text in ("path-required", "RFC 9420 §12.4", "mls-driver run", "Step 13: fullCommit by ana"):
        expect(page.locator("dialog")).to_contain_text(text)


def planted(cli, folder, bug, steps, handshake="private"):
    """A run in which Ana's client has the bug."""
    clients = ("--client", f"bad=builtin:{bug}", "--client", "good=builtin")
    pins = (f"--pin={actor}" for actor in ("ana=bad", "ben=good", "cat=good"))
    return record(cli, folder, steps, *clients, *pins, "--handshake", handshake)


ADD_WITH_PATH = [
    step("createGroup", "ana", members=["ben"]),
    step("createKeyPackage", "cat"),
    step("fullCommit", "ana", byValue=[add(1)], forcePath=True, members=["ben"], joiners=["cat"]),
]


@pytest.mark.parametrize(
    ("bug", "title", "marked"),
    [
        ("extension-after-signing", "Welcome from ana: decrypted GroupInfo", "signature"),
        ("no-parent-hash", "Commit from ana: decrypted content", "parent_hash"),
        ("nonzero-padding", "Commit from ana: decrypted content", "padding"),
    ],
)
def test_a_failure_shows_its_packet_opened_and_its_field_marked(
    show, cli, tmp_path, bug, title, marked
):
    page = show(planted(cli, tmp_path, bug, ADD_WITH_PATH))
    page.locator(".finding").first.click()
    expect(page.locator(".evidence .packet[open] > summary b").first).to_have_text(title)
    expect(page.locator(".evidence mark b").first).to_have_text(marked)
    expect(page.locator(".evidence mark").first).to_be_visible()


def test_a_failure_shows_the_message_that_was_read_and_not_the_last_one_sent(show, cli, tmp_path):
    steps = [
        step("createGroup", "ana", members=["ben"]),
        step("protect", "ana", plaintext="the first"),
        step("protect", "ana", plaintext="the second"),
        step("unprotect", "ben", ciphertext=1, expect="refuse"),
    ]
    page = show(record(cli, tmp_path, steps, "--handshake", "private"))
    page.locator(".finding").click()
    expect(page.locator(".evidence h3")).to_contain_text("made at step 1")
    expect(page.locator(".evidence .packet[open]")).to_contain_text('application_data "the first"')


@pytest.mark.parametrize(
    ("fault", "field"),
    [("update-leaf-same-key", "encryption_key"), ("welcome-context-suite", "cipher_suite")],
)
def test_a_fault_cell_shows_the_defect_beside_its_valid_value(show, cli, tmp_path, fault, field):
    cli("faults", "--fault", fault, "--suite", 1, "--seed", 1, "-o", tmp_path / "t")
    page = show(tmp_path / "t")
    page.locator("#faults .cell").click()
    expect(page.locator(".values")).to_contain_text(field)
    sent, valid = (page.locator(f".evidence .{side} mark") for side in ("sent", "valid"))
    for mark in (sent, valid):
        expect(mark.locator("b")).to_have_text(field)
        expect(mark).to_be_visible()
    assert sent.text_content() != valid.text_content()


def test_a_fault_whose_packet_had_no_room_shows_that_of_another_client(
    show, cli, tmp_path, monkeypatch
):
    monkeypatch.setitem(details._BUDGETS, "evidence", 0)
    clients = ("--client", "x=builtin", "--client", "y=builtin")
    cli("faults", "--fault", "update-leaf-same-key", "--suite", 1, *clients, "-o", tmp_path / "t")
    page = show(tmp_path / "t", at="case=update-leaf-same-key@y")
    expect(page.locator(".evidence h3")).to_have_text(re.compile("The same fault.* on x"))
    expect(page.locator(".evidence mark")).to_have_count(2)


def trees(page):
    """Of each tree that the chosen step shows, its members and the nodes that are ringed."""
    names = (
        "figure => [...figure.querySelectorAll('rect ~ text:last-child')].map(x => x.textContent)"
    )
    rings = "figure => [...figure.querySelectorAll('g:has(.ring)')].map(x => +x.dataset.node)"
    figures = page.locator(".aside figure").all()
    return [(list(filter(None, x.evaluate(names))), x.evaluate(rings)) for x in figures]


def test_a_commit_with_a_path_rings_the_nodes_with_new_keys(show, cli, tmp_path):
    members = ["ana", "ben", "cat"]
    steps = [
        step("createGroup", "ana", members=members[1:]),
        step("fullCommit", "ana", members=members[1:]),
        step("branch", "ana", members=["ben"]),
        step("commit", "cat"),
        step("handlePendingCommit", "cat"),
    ]
    page = show(record(cli, tmp_path, steps, "--handshake", "private"), at="case=0.0")
    shown = {
        1: [(members, []), (members, [0, 1, 3])],
        2: [(["ana", "ben"], [])],  # a new group, which has no earlier tree
        3: [(members, []), (members, [3, 4])],  # the old group, in which only keys change
        4: [(members, []), (members, [3, 4])],
    }
    for index, expected in shown.items():
        page.locator(f'[data-step="{index}"]').click()
        assert trees(page) == expected


def test_a_faulted_commit_shows_its_own_trees(show, cli, tmp_path):
    page = show(planted(cli, tmp_path, "no-parent-hash", ADD_WITH_PATH), at="case=0.0")
    expect(page.locator(".aside figcaption").last).to_contain_text("the commit at issue")
    assert trees(page) == [(["ana", "ben"], []), (["ana", "ben", "cat"], [0, 1, 3, 4])]


def test_the_fault_matrix_follows_the_filters_and_explains_its_signs(show, cells):
    page = show(cells)
    for sign in ("⊗damaged", "∅unsupported", "!crashed"):
        expect(page.locator(".legend")).to_contain_text(sign)
    page.get_by_label("Client").select_option("bad")
    expect(page.locator(".faults thead th")).to_have_text([re.compile("Fault"), "bad2 failing"])
    page.get_by_label("Verdict").select_option("fail")
    expect(page.locator(".faults .count")).to_have_text(["!crashed", "✕accepted"])
    page.get_by_label("Client").select_option("all")
    expect(page.locator(".faults .count")).to_have_text(["!crashed", "⊗damaged", "✕accepted"])


def test_a_finding_leads_to_every_one_of_its_cases(show, mixed, tmp_path):
    page = show(repeated(mixed, tmp_path / "t", 31))
    page.locator(".finding", has_text="31 cases").click()
    chooser = page.get_by_label("Case", exact=True)
    expect(chooser.locator("option")).to_have_count(31)
    chooser.select_option(index=29)
    page.get_by_label("Next case").press("Enter")
    expect(page).to_have_url(re.compile(r"case=0\.30"))
    expect(page.get_by_label("Next case")).to_be_focused()
    expect(page.locator(".evidence mark")).to_have_text("path absent")


def test_the_keyboard_reaches_everything(show, mixed, tmp_path):
    page = show(repeated(mixed, tmp_path / "t", 31))
    page.get_by_role("button", name="Show more").press("Space")
    opener = page.locator(".list a").nth(20)
    expect(opener).to_be_focused()
    page.keyboard.press("Enter")
    page.locator('[data-step="5"]').press("Space")
    expect(page.locator(".aside")).to_contain_text("added[0] = 1, added[1] = 2, added[2] = 3")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".aside h3")).to_have_text("Step 6: joinGroup by ben")
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    page.get_by_label("Client").focus()
    page.keyboard.press("ArrowDown")
    expect(page).to_have_url(re.compile("client=good"))
    expect(page.get_by_label("Client")).to_be_focused()


def test_a_phone_shows_the_lane_of_the_actor_who_refused(show, cli, tmp_path, cells):
    steps = [
        step("createGroup", "ana", members=[f"member{number}" for number in range(9)]),
        step("protect", "ana", plaintext="hello"),
        step("unprotect", "member8", ciphertext=1),
        step("unprotect", "member8", ciphertext=1, expect="either"),
    ]
    *records, result, _ = load(record(cli, tmp_path, steps, "--handshake", "public"))
    failed = result | {"verdict": "fail", "step": 3}
    page = show(save(tmp_path / "t", [*records, failed, {"type": "summary"}]), cells, size=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator(".list a").click()
    page.locator(".sequence").scroll_into_view_if_needed()
    expect(page.locator(".lanes > span", has_text="member8")).to_be_in_viewport(ratio=1)
    expect(page.locator(".call.refused")).to_be_in_viewport(ratio=1)
    assert page.locator("dialog").evaluate("node => node.scrollWidth") <= PHONE["width"]


def test_copying_works_without_the_clipboard_api(show, mixed):
    page = show(mixed)
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.locator(".finding").click()
    command = page.locator(".command code").first.text_content()
    page.locator(".command button").first.click()
    expect(page.locator(".command button").first).to_have_text("Copied")
    page.keyboard.press("Escape")
    page.get_by_label("Search").press("Control+V")
    expect(page.get_by_label("Search")).to_have_value(command)


def test_markup_stays_text(show, marked_up, markup):
    page, shown = show(*marked_up), markup.replace("\x1b", "\\u001b")
    expect(page.locator(".client h3", has_text="onerror")).to_contain_text(shown)
    expect(page.locator("#matrix th", has_text="onerror").first).to_have_text(shown)
    for opener in (".list a", "#faults .cell.fail"):
        page.locator(opener).first.click()
        expect(page.locator("dialog .message")).to_have_text(shown)
        expect(page.locator("dialog .packet").first).to_be_visible()
        assert page.locator("img, a[href*=onerror]:not([href^='#'])").count() == 0
        page.get_by_role("button", name="Close").click()
    assert page.evaluate("window.pwned") is None


def test_a_job_that_did_not_succeed_has_no_green_headline(show, tmp_path):
    expect(show(STORED_FAULTS).locator("h1")).to_contain_text("Everything passed")
    page = show(save(tmp_path / "t", load(STORED_FAULTS)[:-1]))
    expect(page.locator("h1")).to_contain_text("did not succeed")
    expect(page.locator(".problems")).to_contain_text("truncated")


def test_ten_thousand_runs_make_a_small_page_that_still_shows_a_late_failure(show, mixed, tmp_path):
    header, *body, _ = load(mixed)
    failed = next(x["run"] for x in body if x.get("verdict") == "fail")
    records, passed = [header], {"type": "result", "verdict": "pass"}
    for number in range(100, 10_099):
        records += [x | {"run": number} for x in (body[0], body[1] | {"observed": {}}, passed)]
    records += [x for x in body if x["run"] == failed]
    page = show(save(tmp_path / "many", [*records, {"type": "summary"}]))
    expect(page.locator("#count")).to_have_text("10,000 runs")
    assert page.locator("main *").count() < 1000
    assert (tmp_path / "report.html").stat().st_size < 1 << 20
    page.locator(".list a").first.click()
    expect(page.locator(".evidence mark")).to_have_text("path absent")

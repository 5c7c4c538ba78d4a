"""Tests of the lab in a real browser. If SPEECHRIG_SCREENSHOTS names a directory, each page is saved there."""

import contextlib
import os
import shutil
import socket
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import bench
from lab.notebook.layout import NotebookLayout
from tests.lab.regression.nights import write_night
from tests.workspace import ROOT, Workspace, wait_until

MARKUP_NAME = "<b>x</b> ![y](z.png)"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("served"))
    with serve_lab(workspace):
        yield workspace


@contextlib.contextmanager
def serve_lab(workspace):
    """Serve the workspace's notebook on a free loopback port, setting its `port`, `url` and `server`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        workspace.port = listener.getsockname()[1]
    workspace.url = f"http://127.0.0.1:{workspace.port}"
    workspace.server = workspace.start_command("lab", "--port", str(workspace.port))
    try:
        wait_until(lambda: psutil.Process(workspace.server.pid).net_connections())
        yield
    finally:
        workspace.server.kill()
        workspace.server.communicate()


@pytest.fixture
def page(served):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 3400})
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        yield page
        browser.close()
    assert [url for url in requested if url.startswith("http") and not url.startswith("http://127.0.0.1:")] == []
    assert [url for url in requested if "z.png" in url] == []


def wait_for_render(page, name):
    """Wait until the page has rendered without an exception, and save the screenshot `name` if requested."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    if screenshot_directory := os.environ.get("SPEECHRIG_SCREENSHOTS"):
        page.wait_for_timeout(2000)
        page.screenshot(path=Path(screenshot_directory) / f"{name}.png")


def select_option(page, title, option):
    page.get_by_role("combobox", name=title).click()
    page.get_by_role("option", name=option).click()


def test_server_listens_on_loopback_only(served):
    listening = [
        connection.laddr
        for connection in psutil.Process(served.server.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    assert listening == [("127.0.0.1", served.port)]


def request_websocket_upgrade(port, host):
    """Request a WebSocket upgrade from the lab on `port` with this Host header, and return the HTTP status."""
    headers = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(f"GET /_stcore/stream HTTP/1.1\r\nHost: {host}\r\n{headers}{'A' * 22}==\r\n\r\n".encode())
        return connection.recv(12).split()[1]


def test_server_rejects_unknown_host_header(served):
    assert (
        request_websocket_upgrade(served.port, "localhost"),
        request_websocket_upgrade(served.port, "elsewhere.example"),
    ) == (b"101", b"403")


def test_navigation_through_runs_run_and_compare_pages(served, page):
    page.goto(served.url)
    expect(page.get_by_text("there is no notebook")).to_be_visible()

    served.write("own.py", "def broken(mixture):\n    raise ValueError('<i>no</i> luck')\n")
    algorithms_option = f"algorithms=[{{use: mixture, name: '{MARKUP_NAME}'}}, dcgmm, dcgmm-oracle, own.py:broken]"
    first = served.run(algorithms_option, "repeats=4", "sweep={room.rt60: [0.15, 0.3]}")
    second = served.run("noise.snr=10", "sweep={room.rt60: [0.15, 0.3]}")
    page.goto(f"{served.url}/runs")
    expect(page.get_by_role("row").filter(has_text=second.run)).to_contain_text("passed")
    wait_for_render(page, "runs")

    page.get_by_role("link", name=first.run).click()
    sdr = [row["value"] for row in first.summary if (row["algorithm"], row["metric"]) == ("dcgmm-oracle", "sdr")]
    oracle = page.get_by_role("row").filter(has_text="dcgmm-oracle (oracle)")
    expect(oracle).to_contain_text(f"{sdr[0]:.2f}")
    expect(page.get_by_role("cell", name=MARKUP_NAME)).to_be_visible()
    expect(page.get_by_text("broken failed in 4 of its trials: ValueError: <i>no</i> luck")).to_be_visible()
    expect(page.get_by_text("synthetic data")).to_be_visible()
    expect(page.locator("audio")).to_have_count(9)
    expect(page.locator(".vega-embed svg image")).to_have_count(9)
    expect(page.locator(".vega-embed svg text", has_text="south")).to_be_visible()
    page.wait_for_function("[...document.querySelectorAll('audio')].every(player => player.duration === 1.5)")
    wait_for_render(page, "run")

    select_option(page, "Scenario and point", "room.rt60=0.3")
    expect(oracle).to_contain_text(f"{sdr[1]:.2f}")
    wait_for_render(page, "run-second-point")
    page.reload()
    expect(oracle).to_contain_text(f"{sdr[1]:.2f}")

    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_role("row").filter(has_text="noise.0.snr")).to_contain_text("30.010.0")
    expect(page.get_by_role("row").filter(has_text="dcgmm-oracle").first).to_contain_text("missing")
    wait_for_render(page, "compare")

    page.goto(f"{served.url}/run?run=zzz")
    expect(page.get_by_text("there is no run 'zzz'")).to_be_visible()


def test_board_run_shows_confusion_matrix_and_transcript(served, page):
    outcome = bench.run(ROOT / "scenarios" / "demo" / "voice-remote.yaml", notebook=served.notebook)
    page.goto(f"{served.url}/run?run={outcome.run}")
    expect(page.get_by_text("board: words said (down) and recognised (across)")).to_be_visible()
    expect(page.locator(".vega-embed svg text", has_text="(rejected)")).to_have_count(6)
    expect(page.get_by_text("On voice-remote virtual, firmware python-1")).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_contain_text("LCD: Recognised")
    wait_for_render(page, "commands")
    page.get_by_text("Raw bytes too").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("> 00")


def test_overview_links_regression_to_worst_trial_and_saves_note(served, page):
    options = "name=nights", "repeats=8", "algorithms=[{use: dcgmm-oracle}]"
    reference = served.run(*options, keep_audio="all")
    regressed = served.run(*options, "algorithms.0.loading=10", keep_audio="all", against=reference.run)
    assert regressed.status == "regressed"
    page.goto(served.url)
    expect(page.get_by_text("nights: regressed")).to_be_visible()
    expect(page.get_by_role("cell", name="algorithms.dcgmm-oracle.loading")).to_be_visible()
    wait_for_render(page, "morning")

    page.get_by_role("link", name="worse").first.click()
    expect(page.locator("audio")).to_have_count(4)
    changes = Counter()
    for sign, outcome in ((-1, reference), (1, regressed)):
        for score in outcome.tables["scores"]:
            changes[score["trial"]] += sign * score["value"]
    worst = min(changes, key=changes.get)
    page.wait_for_url(f"**trial={worst}**")
    page.locator("audio").first.evaluate("player => player.play()")
    page.wait_for_function("document.querySelector('audio').currentTime > 0")
    page.get_by_role("textbox", name="A note on this trial").fill(f"**Muffled** {MARKUP_NAME} '); DROP TABLE notes; --")
    page.get_by_role("button", name="Save the note").click()
    expect(page.locator("strong", has_text="Muffled")).to_be_visible()
    link = page.url
    served.run(*options, "seed=9", "algorithms=[mixture]")  # a newer run must not move the link
    page.goto(link)
    expect(page.locator("p", has_text=f"Muffled {MARKUP_NAME} '); DROP")).to_be_visible()
    expect(page.get_by_role("link", name=f"B: dcgmm-oracle in {regressed.run}")).to_be_visible()
    wait_for_render(page, "regression")
    assert served.run_query("SELECT run, trial FROM notes") == [{"run": regressed.run, "trial": worst}]

    for url_path, expected in {
        "notes?find=muffled": worst,
        "trends?scenario=nights": "Synthetic data.",
        "subjects": "over all points",
        "devices": "evice",
        "sql?q=SELECT 6 * 7 || '<i>'": "42<i>",
        "sql?q=FROM read_text('small.yaml')": "Permission Error",
    }.items():
        page.goto(f"{served.url}/{url_path}")
        expect(
            page.get_by_test_id("stMain").locator("p, td, th, .rig-notice").filter(has_text=expected).first
        ).to_be_visible()
        wait_for_render(page, url_path.partition("?")[0])


def test_run_page_renders_ultrasound_and_screening_artefacts(served, page):
    ultrasound_scenario = """task: silent-speech
subjects: {phantom: {sentences: 12, seconds: 2}}
folds: {count: 4, first: 1}
algorithms: [block-dct-pca]
sweep: {algorithms.0.n: [1, 10]}
"""
    screening_scenario = (
        "task: screening\nsubjects: {vowels: {people: 12, seconds: 1}}\nfolds: 2\nalgorithms: [mfcc-svm]\n"
    )
    ultrasound_outcome = bench.run(served.write("t.yaml", ultrasound_scenario), notebook=served.notebook)
    screening_outcome = bench.run(served.write("v.yaml", screening_scenario), notebook=served.notebook)
    page.goto(f"{served.url}/run?run={ultrasound_outcome.run}")
    expect(page.get_by_text("eigentongues")).to_be_visible()
    expect(page.locator(".vega-embed svg text", has_text="algorithms.0.n")).to_be_visible()
    frame = page.get_by_test_id("stImage").locator("img").first
    before = frame.get_attribute("src")
    page.get_by_role("slider").press("ArrowRight")
    expect(frame).not_to_have_attribute("src", before)
    wait_for_render(page, "silent-speech")

    page.goto(f"{served.url}/run?run={screening_outcome.run}")
    for expected in ("diagnoses nobody", "endpoints of a patient", "voice measures", "6 patients, 6 controls"):
        expect(page.get_by_text(expected)).to_be_visible()
    expect(page.locator(".vega-embed svg text", has_text="true positive rate")).to_be_visible()
    wait_for_render(page, "screening")


def test_non_loopback_address_requires_password_for_every_route(workspace, page, monkeypatch):
    result = workspace.run_command("lab", "--address", "0.0.0.0")
    assert result.returncode == 2 and "SPEECHRIG_LAB_PASSWORD" in result.stderr
    write_night(NotebookLayout(workspace.notebook), np.ones((1, 2, 1)))
    monkeypatch.setenv("SPEECHRIG_LAB_PASSWORD", "a test's own password")
    with serve_lab(workspace):
        assert {
            page.request.get(f"{workspace.url}/{path}").status for path in ("", "media/a.wav", "_stcore/stream")
        } == {401}
        assert request_websocket_upgrade(workspace.port, "localhost") == b"403"
        credentials = {"username": "night shift", "password": "a test's own password"}
        authenticated_page = page.context.browser.new_page(http_credentials=credentials)
        authenticated_page.goto(f"{workspace.url}/notes")
        authenticated_page.get_by_role("textbox", name="A note").fill("Seen")
        authenticated_page.get_by_role("button", name="Save the note").click()
        expect(authenticated_page.get_by_text("night shift")).to_be_visible()

"""Reports, as a real browser shows them."""

import json
import re
import shutil
from random import Random

import pytest
from playwright.sync_api import sync_playwright

from codeeraser import report as reports
from codeeraser.core.errors import CodeEraserError
from codeeraser.state.manifest import MANIFEST_FILE, read_manifest
from tests.cli.running import codeeraser, leaks
from tests.editor.vscode import BROWSER_FLAGS
from tests.report.manifests import FIXTURE, manifest

pytestmark = pytest.mark.slow

UNPROBED = {"status": "unprobed", "reason": "the time ran out"}
TAG = "<img src=x onerror=alert(1)>.py"


def write_report(folder, out):
    out.write_text(reports.report_html(read_manifest(folder), (), {}))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Run scripts/editor-tools.sh first."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report on a folder or a manifest. It may load nothing and log nothing."""
    page = browser.new_page(viewport={"width": 960, "height": 700})
    report, requests, complaints = tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def show(source):
        write_report(written(source, tmp_path) if isinstance(source, dict) else source, report)
        page.goto(report.as_uri())
        return page

    yield show
    page.close()
    assert (set(requests), complaints) == ({report.as_uri()}, [])


def written(data, folder):
    (folder / MANIFEST_FILE).write_text(json.dumps(data))
    return folder


def banners(page):
    return page.locator(".banner strong").all_inner_texts()


def test_a_real_erasure_is_shown_with_no_secret_and_a_tag_as_text(show, tiny, tmp_path):
    folder, adapter = tmp_path / "repository", tmp_path / "adapter"
    folder.mkdir()
    (folder / TAG).write_text(tiny.planted[0].text.reveal())
    assert codeeraser(folder, "erase", "--model", tiny.model, "--out", adapter).code == 0
    recorded = json.loads((adapter / MANIFEST_FILE).read_text())
    (secret,) = recorded["secrets"]

    page = show(adapter)
    assert banners(page) == ["1 secret erased: the adapter passed the full gate"]
    assert page.locator("#secrets .where").inner_text() == f"{TAG}:4"
    assert TAG in page.locator("#rotate").inner_text()
    assert page.locator("img, script, link, iframe, object, [src], [onerror]").count() == 0
    text = page.locator("body").inner_text()
    assert recorded["adapter_sha256"] in text and recorded["base"]["sha256"] in text
    assert page.locator("#utility .good").count() == len(recorded["gate"]["utility"]["checks"]) == 5
    assert page.locator("#utility tr", has_text="the gate allows").count() == 5
    cells = page.locator("#secrets tbody td").all_inner_texts()
    assert (cells[2], cells[4]) == ("erased", "yes → no")
    assert list(map(float, cells[8].split("→"))) == [secret[n]["z"] for n in ("before", "after")]
    band, before, after = (
        page.locator(f"#decoys {part}").bounding_box()
        for part in (".plot .band", ".secret .before", ".secret .after")
    )
    assert band["x"] < after["x"] < band["x"] + band["width"] < before["x"]
    steps = page.locator("#training .steps").get_attribute("points").split()
    assert len(steps) == len(recorded["losses"])
    assert leaks(tiny.values, [text, (tmp_path / "report.html").read_text()]) == []


def test_the_policy_stops_even_what_is_put_into_the_page(browser, tmp_path):
    write_report(written(manifest(3), tmp_path), tmp_path / "report.html")
    (tmp_path / "sheet.css").write_text("h1 { display: none }")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    outcome = page.evaluate(
        """() => new Promise(done => document.head.append(Object.assign(
            document.createElement("link"),
            {rel: "stylesheet", href: "sheet.css",
             onload: () => done("loaded"), onerror: () => done("refused")})))"""
    )
    page.close()
    assert outcome == "refused"


def test_every_string_of_a_manifest_stays_text(show):
    hostile = '"></title></style></svg><img src=x>\u202e\udcff{{ 7 * 7 }}'
    data = manifest(3, memorized=1)
    data |= dict.fromkeys(("codeeraser", "created", "adapter_sha256", "key_id"), hostile)
    data["base"] = dict.fromkeys(
        ("name", "revision", "sha256", "quantize", "base_adapter"), hostile
    )
    data["gate"]["name"], data["settings"] = hostile, {hostile: [hostile]}
    data["gate"]["thorough"] = [hostile]
    repositories = [{"name": hostile, "commit": hostile}]
    data["coverage"] = {"repositories": repositories, "skipped": {hostile: 1}}
    data["test"] = {"false_alarms": 0.1, "places": 1, "reference": hostile}
    for index, row in enumerate([*data["secrets"], *data["not_erased"]]):
        row |= dict.fromkeys(("rule", "reason"), hostile)
        row |= {"fingerprint": f"{hostile}{index}", "places": [{"path": hostile, "line": 1}]}
    page = show(data)
    assert page.locator("img").count() == 0
    text = page.locator("body").inner_text()
    assert "<img src=x>\\u202e\\udcff{{ 7 * 7 }}" in text and "\u202e" not in text


def test_a_partial_release_of_300_says_so_on_the_first_screen(show):
    data = manifest(300, memorized=2, unverifiable=1)
    data["secrets"].append(data["secrets"][0] | data["not_erased"][0])
    page = show(data)
    assert page.title() == "Erasure report: release 7 (partial)"
    assert banners(page) == [
        "Partial release: 2 secrets are not erased",
        "1 secret could not be checked",
    ]
    assert page.locator("#not-erased h2").bounding_box()["y"] < 700
    assert "300 of 303" in page.locator("#result").inner_text()
    counts = {"#not-erased tbody tr": 2, "#unverifiable tbody tr": 1, "#secrets tbody tr": 300}
    assert {part: page.locator(part).count() for part in counts} == counts
    rows = [*data["secrets"][:300], *data["not_erased"]]
    assert page.locator("#rotate li").count() == sum(r["category"] == "credential" for r in rows)
    assert page.locator("#decoys .secret").count() == 300
    assert page.locator("#decoys .plot").bounding_box()["height"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") == 960


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(manifest(3, unverifiable=2)), "2 secrets could not be checked"),
        (lambda m: m["not_erased"].append(m["secrets"][0] | UNPROBED), "1 secret is not erased"),
        (lambda m: m["release"].update(partial=True), "Partial release"),
        (lambda m: m["gate"].update(passed=False), "failed the gate"),
        (lambda m: m["gate"]["utility"].update(passed=False), "failed the gate"),
        (lambda m: m["gate"].update(name="thresholds"), "the weaker gate"),
        (lambda m: m.update(secrets=[], losses=[]), "No secret was checked"),
    ],
)
def test_only_a_whole_pass_of_the_full_gate_is_green(show, change, words):
    change(data := manifest(3))
    page = show(data)
    assert words in page.locator("#result").inner_text()
    assert page.locator(".banner.good").count() == 0
    if "gate" in words:
        assert page.locator("#secrets .good").count() == 0


def test_secrets_that_were_never_memorized_are_listed_but_make_nothing_partial(show):
    data = manifest(3, unverifiable=3)
    for row, status in zip(
        data["not_erased"], ["inconclusive", *["not-memorized"] * 2], strict=True
    ):
        row |= {"status": status, "reason": "", "category": "credential"}
    page = show(data)
    assert banners(page) == ["3 secrets erased: the adapter passed the full gate"]
    assert "For 1 other secret the probe was inconclusive" in page.locator("#result").inner_text()
    assert page.locator("#others tbody tr").count() == 3
    assert "#6" in page.locator("#rotate").inner_text()


def test_on_a_phone_nothing_is_small_or_cut_off_and_each_row_shows_its_result(show):
    page = show(manifest(12, memorized=1, unverifiable=1))
    page.set_viewport_size({"width": 390, "height": 800})
    boxes = page.locator("svg text, td").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().toJSON()).filter(box => box.width)"
    )
    assert len(boxes) > 150
    assert all(box["height"] >= 12 and box["left"] >= 0 and box["right"] <= 390 for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#secrets td.status").all_inner_texts() == ["erased"] * 12


def test_it_is_dark_where_the_system_or_vs_code_is_but_never_in_print(show):
    page = show(manifest(3))
    for media, scheme, theme, is_dark in (
        ("screen", "light", "", False),
        ("screen", "dark", "", True),
        ("screen", "light", "vscode-dark", True),
        ("screen", "dark", "vscode-light", False),
        ("print", "dark", "vscode-dark", False),
    ):
        page.emulate_media(media=media, color_scheme=scheme)
        page.evaluate("name => { document.body.className = name }", theme)
        style = page.evaluate("({...getComputedStyle(document.body)})")
        ink, paper = (int(re.findall(r"\d+", style[n])[0]) for n in ("color", "backgroundColor"))
        assert (ink > 200, paper < 50) == (is_dark, is_dark)


def test_format_1_without_a_release_is_shown(show):
    page = show(json.loads(FIXTURE.read_text()))
    assert page.locator(".banner.good").count() == 1
    assert page.locator("#rotate li").count() == 4


def test_it_says_that_discovery_did_not_run(tmp_path):
    write_report(written(manifest(1), tmp_path), out := tmp_path / "report.html")
    assert "Discovery did not run" in out.read_text()


def test_the_thorough_checks_are_listed_as_text_and_only_if_they_ran(tmp_path):
    data, out = manifest(1), tmp_path / "report.html"
    write_report(written(data, tmp_path), out)
    assert "thorough" not in out.read_text().lower()

    data["gate"]["thorough"] = ["beam-search", "nf4", "<b>\u202e"]
    write_report(written(data, tmp_path), out)
    assert "<td>beam search, the model under nf4, &lt;b&gt;\\u202e</td>" in out.read_text()


@pytest.mark.parametrize("losses", [[], [2.0], [0, 0], [-3, -40, -900], [1] * 9000])
def test_any_run_of_losses_is_drawn_inside_its_plot(losses, tmp_path):
    write_report(written(manifest(1) | {"losses": losses}, tmp_path), tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    lines = re.findall(r'points="(.*?)"', html)
    assert ("There is no curve" in html, len(lines)) == ((True, 0), (False, 2))[len(losses) > 1]
    for x, y in (point.split(",") for line in lines for point in line.split()):
        assert 0 <= float(x) <= 100 and 0 <= float(y) <= 170


def test_a_damaged_manifest_is_named_and_leaves_the_old_report(tmp_path):
    rng, out, refused = Random(0), tmp_path / "report.html", 0
    with pytest.raises(CodeEraserError, match="newer codeeraser"):
        write_report(written({"format": 99}, tmp_path), out)
    for _ in range(150):
        data = part = manifest(2, memorized=1)
        while True:
            name = rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not isinstance(part[name], dict | list):
                break
            part = part[name]
        part[name] = rng.choice([None, "x", [], {}, -1, float("inf")])
        out.write_text("old")
        try:
            write_report(written(data, tmp_path), out)
        except CodeEraserError as error:
            refused += 1
            assert MANIFEST_FILE in str(error) and out.read_text() == "old"
    assert 0 < refused < 150

"""The HTML report in a real browser."""

import os
import shutil
from dataclasses import asdict

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from mregtest.reports import html
from mregtest.reports.schema import MISSED, MUTANT_VERDICTS
from mregtest.trace.comparison.divergence import event_divergence
from mregtest.trace.lines import event_line
from reports.builders import (
    HOSTILE,
    audit,
    every_verdict,
    hostile,
    mutant,
    report,
    scenario,
    unstable,
)

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
)
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH"
)


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def wait_for(self, condition):
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def is_in_view(self, selector):
        script = """const { top, bottom, right } = arguments[0].getBoundingClientRect();
            return top >= 0 && bottom <= innerHeight && right <= innerWidth"""
        return self.browser.execute_script(script, self.find(selector))

    @property
    def chosen(self):
        return self.texts("#detail .title a")[0]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (
        "--headless",
        "--window-size=1300,900",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def visit(browser, tmp_path):
    def open_page(given, fragment=""):
        path = tmp_path / "report.html"
        path.write_text(html.render(given), encoding="utf-8")
        browser.get(path.as_uri() + fragment)
        return Page(browser)

    yield open_page
    assert browser.get_log("browser") == []  # No script error, and nothing fetched or refused.


def test_the_overview_of_an_audit(visit):
    page = visit(every_verdict())
    assert page.texts("#score") == ["40%"]
    assert page.find("#trend").get_attribute("aria-label") == "Score by audit: 100%, 50%, 75%"
    heights = [page.find(f"#trend circle:nth-of-type({n})").rect["y"] for n in (1, 3, 2)]
    assert heights == sorted(heights)
    assert "hash-order" in page.texts("#failing pre")[0]
    assert page.chosen == mutant("inert")["id"]
    page.find("#changes section + section a").click()
    page.find("#detail[data-verdict=flagged]")
    assert page.texts("#detail dd")[:3] == ["run 2, event 17, field ack.window", "40", "41"]
    assert page.texts(".code mark") == ["min(load, 40)"]
    assert page.texts(".diff mark") == ["min(load, 40)", "load"]


def test_the_grid_puts_instability_first(visit):
    page = visit(every_verdict())
    assert page.texts("#grid thead th")[2:] == ["1:0", "1:1", "1:2", "1:3"]
    assert page.texts("#grid tbody tr:first-child td") == ["unstable", "A", "A", "B", "C"]
    assert page.texts("#grid tbody tr:last-child td") == ["stable", "A", "A", "A", "A"]
    page.find("#scenario-search").send_keys("clock")
    assert page.texts("#grid summary small") == ["clock; compared world by world"]


def test_filters_tables_and_markers(visit):
    page = visit(every_verdict())
    assert page.texts(".row .verdict") == ["survived", "new, inert", "unreached", "error"]
    page.find(".marker[data-verdict=unreached]").click()
    assert page.chosen == mutant("unreached")["id"]
    page.find(".chip[data-verdict=survived]").click()
    assert len(page.texts(".marker")) == len(page.texts(".row")) == 3
    page.find("#by-operator thead button").send_keys(Keys.ENTER, Keys.ENTER)
    assert page.texts("#by-operator .link") == ["drop-sort", "drop-clamp"]
    page.find("#by-operator .link").send_keys(Keys.ENTER)
    assert page.texts(".row .verdict") == ["quarantined"]
    page.press("/", "no such code")
    assert page.texts("#source") == ["No mutant matches these filters."]


def test_the_address_follows_the_mutant_and_the_filters(visit):
    page = visit(every_verdict())
    page.find("#row-0").click()
    page.find("#row-2").click()
    page.find(".chip[data-verdict=inert]").click()
    page.browser.refresh()
    assert (page.chosen, len(page.texts(".row"))) == (mutant("unreached")["id"], 3)
    page.browser.back()
    page.wait_for(lambda: len(page.texts(".row")) == 4)
    page.browser.back()
    page.wait_for(lambda: page.chosen == mutant("survived")["id"])


def test_a_link_to_an_unknown_mutant_says_so(visit):
    page = visit(every_verdict(), "#mutant-0123abc")
    assert "no mutant 0123abc" in page.texts("#source")[0]
    assert page.texts("#detail") == page.texts(".row[aria-selected=true]") == []


def test_no_filter_hides_a_match_in_silence(visit):
    page = visit(every_verdict())
    page.find(".chip[data-verdict=inert]").click()
    page.press("/", "list")
    assert page.find("#hidden span").text == "The filters hide 1 that the search finds."
    page.find("#hidden button").click()
    assert page.texts(".row .verdict") == ["quarantined"]


@pytest.mark.parametrize("verdict", MUTANT_VERDICTS)
def test_a_mutant_of_each_verdict_is_found_by_its_id(visit, verdict):
    page = visit(every_verdict())
    page.press("/", mutant(verdict)["id"])
    assert page.texts("#detail .pill") == [verdict]
    assert bool(page.texts("#accept")) == (verdict in MISSED)


@pytest.fixture
def phone(browser):
    size = {"width": 390, "height": 760, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    yield
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_on_a_phone_the_opened_mutant_and_its_command_are_in_view(visit, phone):
    page = visit(every_verdict())
    page.find("#row-0").click()
    assert page.is_in_view("#detail .title") and page.is_in_view("#accept button")
    page.find("#accept button").click()
    copied = page.browser.execute_script("return getSelection().toString()")
    assert copied == f'mregtest accept {page.chosen} --reason "..."'


def test_on_a_phone_a_search_result_and_a_notice_are_in_view(visit, phone):
    page = visit(every_verdict(), "#mutant-0123abc")
    assert page.is_in_view("#source .empty")
    page.browser.execute_script("scrollTo(0, 0)")
    page.press("/", mutant("inert")["id"])
    assert page.is_in_view("#search") and page.is_in_view("#row-0")
    page.press(Keys.ENTER)
    assert page.is_in_view("#detail .title")


def test_tests_that_only_vary_are_one_item_with_advice_for_all(visit):
    tests = [unstable(f"tests/test_a.py::test_{n}", accepted=None) for n in range(9)]
    page = visit(report([mutant("survived")], tests, command="audit", audit=audit()))
    assert page.texts("#failing summary code") == ["tests/test_a.py::test_0 and 8 more"]
    assert not page.find("#failing pre").is_displayed()
    names = " ".join(test["name"] for test in tests)
    assert page.texts("#failing .advice code")[-1] == f"mregtest accept {names} --reason TEXT"
    assert page.is_in_view("#row-0")


def test_what_is_accepted_says_so_and_is_found_by_its_reason(visit):
    why = "the caller has sorted it"
    tests = [
        unstable("tests/test_a.py::test_id", accepted="a new id on purpose"),
        scenario("tests/test_a.py::test_now", accepted="shows the time", pin=["clock"]),
    ]
    mutants = [mutant("survived"), mutant("ignored", reason=f"accepted: {why}", accepted=why)]
    page = visit(report(mutants, tests, command="audit", audit=audit(), exit_code=0))
    assert page.texts("#grid .pill") == ["accepted"] * 2
    assert page.texts("#grid small") == ["hash-order; a new id on purpose", "clock; shows the time"]
    assert page.texts("#grid .cell[data-verdict=accepted]") == [*"AABCAAAA"]
    assert page.texts("#accepted")[0].startswith("2 accepted tests")
    page.press("/", "accepted caller")
    assert page.texts("#detail .reason") == [f"accepted: {why}"]


def test_the_trend_shows_a_rise_from_accepting_and_needs_no_mouse(visit):
    history = audit(scores=[50.0, 100.0])
    history["trend"][0]["accepted"], history["trend"][1]["accepted"] = 1, 4
    page = visit(report([mutant("flagged")], command="audit", audit=history))
    assert page.texts("#trend .accepting") == ["+3 accepted"]
    page.find("#audits summary").send_keys(Keys.ENTER)
    assert page.find("#audits li").text.startswith("Audit 2 passed: 100%, 1 missed, 4 accepted")


def test_back_stays_in_the_report_after_moving_by_keys(visit):
    page = visit(every_verdict())
    first, address = page.chosen, page.browser.current_url
    page.press("k", "j", "j")
    assert page.chosen != first
    page.browser.back()
    page.wait_for(lambda: page.chosen == first)
    assert page.browser.current_url == address


def test_a_link_in_the_header_keeps_the_mutant_and_the_filters(visit):
    fragment = f"#mutant-{mutant('inert')['id']}&verdicts=inert"
    page = visit(every_verdict(), fragment)
    page.find("nav a[href='#run']").click()
    assert page.is_in_view("#run h2") and page.browser.current_url.endswith(fragment)


def test_a_link_may_hold_the_start_of_an_id(visit):
    wanted = mutant("flagged")["id"]
    assert visit(every_verdict(), f"#mutant-{wanted[:5]}").chosen == wanted


def test_choosing_a_file_or_an_operator_lists_its_mutants(visit):
    caught = mutant("flagged", path="pkg/other.py", operator="drop-sort")
    page = visit(report([mutant("survived"), caught]))
    Select(page.find("#operator")).select_by_value("drop-sort")
    assert page.chosen == caught["id"]
    Select(page.find("#path")).select_by_value("pkg/link.py")
    assert page.chosen == mutant("survived")["id"]


def test_a_long_first_difference_shows_the_part_that_differs(visit):
    def line(*keys):
        return event_line("result", {"$dict": [[["x" * 50] * 9 + [key], 0] for key in keys]})

    found = event_divergence(line("one", "two"), line("two", "one"), run=0, event=0)
    page = visit(report([mutant("flagged", divergence=asdict(found))]))
    expected, actual = page.texts("#detail dd")[1:3]
    assert "'one'" in expected and "'two'" in actual


def test_a_passing_audit_shows_nothing_to_mend(visit):
    given = report([mutant("flagged")], command="audit", audit=audit(scores=[100.0]), exit_code=0)
    page = visit(given)
    assert (page.texts("header .pill"), page.texts("#failing")) == (["audit passed"], [])
    assert page.texts("#detail .pill") == ["flagged"]


def test_light_and_dark(visit):
    page = visit(every_verdict())
    before = page.find("body").value_of_css_property("background-color")
    page.find("#theme").send_keys(Keys.SPACE)
    after = page.find("body").value_of_css_property("background-color")
    assert {before, after} == {"rgba(244, 245, 247, 1)", "rgba(15, 18, 24, 1)"}


def test_project_text_stays_text(visit):
    given = hostile()
    page = visit(given, f"#mutant-{given['mutants'][1]['id']}")
    markup = HOSTILE.partition("\x1b")[0]
    for selector in (
        "#source .line:last-child",
        "#detail dd .bad",
        "#failing pre",
        "#grid summary",
    ):
        assert markup in page.texts(selector)[0]
    assert not {"\x1b", "\u202e"} & set(page.texts("main")[0])
    page.find("#by-path .link").send_keys(Keys.ENTER)
    assert page.texts("#count") == ["2 of 2"]
    assert page.texts("img") == []
    assert page.browser.title == "pkg: mregtest report"


def test_ten_thousand_mutants_by_keyboard_with_a_small_page(visit):
    one = mutant("survived")
    mutants = [{**one, "id": f"m{n:05}", "path": f"pkg/m{n // 200}.py"} for n in range(10_000)]
    tests = [scenario(f"tests/test_a.py::test_{n}") for n in range(2000)]
    page = visit(report(mutants, tests))
    page.press("j", "j", "k", Keys.DOWN)
    assert page.chosen == "m00002"
    page.press(Keys.END)
    assert page.chosen == "m09999"
    assert page.find(".row[aria-selected=true]").is_displayed()
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 3000
    page.press("/", "m04321", Keys.ENTER)
    assert (page.chosen, page.texts("#count")) == ("m04321", ["1 of 10,000"])
    page.find("#more").click()
    assert len(page.texts("#grid tbody tr")) == 100

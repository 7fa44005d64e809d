"""The viewer, in a real browser."""

import math

import pytest
from pydantic import BaseModel
from runs import HOSTILE, graded, logged, samples, tree, write_run

from demur import Agent, Reject
from demur.core.trajectory import CheckResult, Decision, Field
from demur.testing import Scripted

pytestmark = pytest.mark.browser

SELECTED = '.step[aria-selected="true"]'


def corrected():
    signals = {"entropy": [0.0, 1.0, 2.0], "margin": [0.9, 0.5, 0.1]}
    steps = [
        {"text": "abc", "token_signals": signals, "signals": {"entropy": 1.0, "profile-entropy-r2": 0.2}},
        {"parent": 0, "answer": "2", "retracted": True, "risk": 0.9},
        {"parent": 0, "answer": "3", "origin": "backtrack", "replaces": 1},
        {"parent": 2, "answer": "1", "origin": "reflect", "preface": "Let me check."},
    ]
    t = tree(steps, 3, question="Corrected?")
    t.decisions[:0] = [Decision("continue", reason="to begin"), Decision("backtrack", 1, "too risky", 1)]
    return graded(t, "fixed", "1")


def levels(page):
    return page.locator('.step[data-id="0"] .shaded').evaluate_all(
        "spans => spans.map(span => Number(span.style.getPropertyValue('--level')))"
    )


def test_the_tree_shows_what_was_kept_retracted_and_why(visit, tmp_path):
    page = visit("show", logged(tmp_path, corrected()))
    assert page.locator(".step.kept > small:first-child").all_inner_texts() == ["0", "2", "3"]
    assert "too risky" in page.inner_text(".step.retracted")
    struck = page.locator(".step.retracted .text").evaluate("e => getComputedStyle(e).textDecorationLine")
    assert struck == "none"  # a line would hide a minus sign
    page.click(".step.retracted .replaced >> text=step 2")
    assert page.get_attribute(SELECTED, "data-id") == "2"
    page.click(f"{SELECTED} .origin >> text=step 1")
    assert page.get_attribute(SELECTED, "data-id") == "1"
    assert page.inner_text(".step .preface") == "Let me check."
    assert "to begin" in page.inner_text("#decisions")
    assert "Confidence" not in page.inner_text("#about")


def test_shading_is_strongest_where_a_signal_is_riskiest(visit, tmp_path):
    page = visit("show", logged(tmp_path, corrected()))
    for name, words in (("entropy", "higher is riskier"), ("margin", "lower is riskier")):
        page.select_option("#shade", f"token:{name}")
        assert levels(page) == [0, 0.5, 1] and words in page.inner_text("#scale")
    assert page.locator("#tree .unmeasured").count() == 3
    page.select_option("#shade", "step:profile-entropy-r2")
    assert all(words in page.inner_text("#scale") for words in ("neither end", "straight line fits entropy"))
    page.select_option("#shade", "step:entropy")
    assert levels(page) == [1]
    assert page.locator("#profile path").count() == 4


def test_a_risk_that_was_not_measured_has_no_number_and_no_colour(visit, tmp_path):
    t = tree([{"answer": "7", "risk": 0.27, "risk_measured": False}])
    page = visit("show", logged(tmp_path, t))
    assert "0.27" not in page.text_content("#viewer")
    assert page.locator("#tree .shaded, #tree .unknown, #profile path").count() == 0
    assert page.locator("#map circle.unmeasured, #tree .unmeasured").count() == 2
    for part in ("#scale", "#step", "#profile", "#map"):
        assert "not measured" in page.text_content(part)


def test_the_keyboard_alone_is_enough(visit, tmp_path):
    others = [samples("x", "2", question="Wrong?"), samples("y", "12", status="abstained", question="Split?")]
    page = visit("show", write_run(tmp_path / "run", [corrected(), *others]))
    press = page.keyboard.press
    press("n")
    assert page.inner_text("h1") == "Split?"
    for question in (
        "Wrong?",
        "Split?",
        "Corrected?",
        "Corrected?",
    ):  # wrong, abstained, flipped, backtracked
        press("f")
        assert (page.inner_text("h1"), page.locator(".item").count()) == (question, 1)
    for key, step in [("b", "1"), ("k", "0"), ("ArrowDown", "1"), ("j", "2"), ("a", "3"), ("Home", "0")]:
        press(key)
        assert page.get_attribute(f"{SELECTED}:focus", "data-id") == step
    press("s")
    assert page.input_value("#shade") == "step:entropy" and page.is_visible(f"{SELECTED}:focus")
    press("?")
    assert page.is_visible("#keys")
    press("Escape")
    press("/")
    page.keyboard.type("just nothing")
    assert "No trajectory" in page.inner_text("#about")
    for key in ["Tab", *"njbas"]:
        press(key)


def test_light_and_dark_follow_the_system_until_switched(visit, browser, tmp_path):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright cannot change the colour scheme of a stock Firefox")
    page = visit("show", logged(tmp_path, corrected()))

    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.keyboard.press("t")
    assert not is_dark()


@pytest.mark.parametrize("text", [True, False])
def test_failed_empty_and_unscored_trajectories_show(visit, tmp_path, text):
    nan = {"text": "ab", "signals": {"entropy": math.nan}, "token_signals": {"entropy": [math.nan, math.inf]}}
    odd = [
        tree([{**nan, "end": "nan", "risk": 1.0}], None, "abstained"),
        tree([], None, "failed", error="out of memory"),
        tree([{"text": "", "end": "empty"}], None, "abstained"),
        tree([{"parent": i - 1 if i else None} for i in range(300)], None, "interrupted"),
        graded(tree([{"answer": "5"}, {"answer": "6"}]), "open", None),
    ]
    page = visit("show", logged(tmp_path, *odd, text=text))
    seen = ""
    for _ in odd:
        for key in "sjsbsa":
            page.keyboard.press(key)
            seen += page.inner_text("#reading")
        page.keyboard.press("n")
    expected = ["Could not be computed", "not a number", "No step was written", "nothing said", "interrupted"]
    assert all(words in seen for words in [*expected, "ungraded", "WHY NO ANSWER?"])
    assert "wrong" not in seen and ("cannot be shown" in seen) != text
    assert ("out of memory" if text else "logged without its text") in seen
    assert "undefined" not in seen and "null" not in seen


def test_text_stays_text_on_both_views(visit, tmp_path):
    step = {"text": HOSTILE, "preface": HOSTILE, "answer": HOSTILE, "fault": HOSTILE, "signals": {HOSTILE: 1}}
    step |= {
        "way": HOSTILE,
        "checks": [CheckResult(HOSTILE, "passed", HOSTILE)],
        "fields": [Field(HOSTILE, HOSTILE)],
    }
    t = graded(
        tree([step], question="<!--<script>" + HOSTILE, reason=HOSTILE, notes=[HOSTILE]),
        HOSTILE,
        HOSTILE,
        HOSTILE,
    )
    run = write_run(tmp_path / "run", [t, samples(HOSTILE, "2")], model=HOSTILE, data=HOSTILE)
    page = visit("report", run)
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert shown in page.inner_text("#report h1") and shown in page.inner_text("#report summary")
    assert "<script>" in page.text_content("#total_tokens-plot svg")
    page.click("#accuracy-table tbody a >> nth=0")
    assert page.inner_text(".step .text") == page.inner_text(".step .preface") == shown
    assert page.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_an_id_picks_one_trajectory(visit, tmp_path):
    wanted = corrected()
    page = visit("show", wanted.id[:8], "--log-dir", logged(tmp_path, wanted, samples("later", "2")))
    assert page.inner_text("h1") == "Corrected?" and page.is_hidden("#picker")
    for key in "fFnpc/":
        page.keyboard.press(key)
        assert page.inner_text("h1") == "Corrected?"


def test_the_address_holds_the_trajectory_the_filters_and_the_shading(visit, tmp_path):
    first, second = corrected(), samples("other", "21", pick=1, question="Also corrected?")
    page = visit("show", write_run(tmp_path / "run", [first, second, samples("z", "2", question="Wrong?")]))
    file = page.url.partition("#")[0]
    page.select_option("#filter", "flipped")
    page.select_option("#arm", "greedy")
    page.fill("#search", "CORRECTED?")
    page.select_option("#shade", "token:margin")
    page.click(".item >> text=Also")
    page.reload()
    assert page.inner_text("h1") == "Also corrected?" and page.locator(".item").count() == 2
    assert [page.input_value(f"#{name}") for name in ("filter", "arm", "search")] == [
        "flipped",
        "greedy",
        "CORRECTED?",
    ]
    page.evaluate("history.back()")
    page.wait_for_selector("h1:text-is('Corrected?')")
    assert page.input_value("#shade") == "token:margin"
    page.goto("about:blank")
    page.goto(f"{file}#{second.id[:8]}")
    assert page.inner_text("h1") == "Also corrected?"
    page.evaluate("location.hash = '#viewer?id=gone&filter=constructor&arm=none&shade=odd'")
    page.wait_for_selector("text=holds no trajectory with the id gone")
    page.click("text=Show all")
    page.wait_for_selector("h1")
    assert page.locator(".item").count() == 3


def test_search_and_changing_the_policy(visit, tmp_path):
    asked = {"4": "Janet’s ducks lay 47 eggs.", "47": "Josh buys a house.", "147": "A café's house."}
    run = [
        samples(problem, answer, policy, question=text, id=f"47{answer}{problem}")
        for problem, text in asked.items()
        for policy, answer in (("greedy", "2"), ("mine", "1"))
    ]
    page = visit("show", write_run(tmp_path / "run", run), address="#viewer?arm=greedy")
    cases = {
        "Janet's": "4",
        "house josh": "47",
        "47": "47",
        "#4": "4",
        "47 eggs": "4",
        "cafe’s": "147",
        "": "4 47 147",
    }
    for typed, problems in cases.items():
        page.fill("#search", typed)
        assert page.inner_text("#count") == f"{len(problems.split())} of 6 shown"
        assert [each.strip() for each in page.locator(".item b").all_inner_texts()] == problems.split()
    page.click(".item >> text=Josh")
    page.select_option("#arm", "mine")
    assert page.inner_text("#about p >> nth=0").startswith("problem 47 · mine")
    cards = [card.split() for card in page.locator("#rivals button").all_text_contents()]
    assert cards == [["greedywrong217", "tokens"], ["mineright117", "tokens"]]
    page.click("#rivals >> text=greedy")
    assert page.inner_text("#about p >> nth=0").startswith("problem 47 · greedy")
    page.press("#arm", "n")
    assert page.inner_text("h1") == "Josh buys a house."


def test_why_shows_the_weights_and_the_map_shows_every_answer(visit, tmp_path):
    steps = [
        {"answer": "3.5", "risk": 0.46},
        {"answer": "3.5", "risk": 0.38},
        {"answer": "8", "risk": 0.3, "retracted": True},
        {"parent": 2, "origin": "reflect", "dropped": True},
    ]
    t = tree(steps, 2, reason="vote", settings={"policy": "self-correct:version=1"})
    page = visit("show", logged(tmp_path, t))
    assert "because it led the vote" in page.inner_text("#verdict")
    rows = [row.split() for row in page.locator("#vote tbody tr").all_inner_texts()]
    assert rows == [["8", "1", "1", "2", "(1)"], ["3.5", "2", "0.75", "0", "(0.25),", "1", "(0.5)"]]
    assert "3 (dropped)" in page.inner_text("#left-out")
    assert page.locator("#map text").all_text_contents() == ["3.5", "3.5", "8", "dropped"]
    assert "taken back, but it won" in page.inner_text(SELECTED)
    page.click('#vote [data-to="1"]')
    assert page.get_attribute(SELECTED, "data-id") == "1"


@pytest.mark.parametrize("width", [1280, 390])
def test_a_token_gives_its_values_by_tap_and_key_beside_its_step(visit, tmp_path, width):
    values = {"token_signals": {"entropy": [0.25, 0.5, 0.75]}, "signals": {f"s{i}": i for i in range(30)}}
    steps = [{"parent": i - 1 if i else None, "text": "abc", **values} for i in range(40)]
    page = visit("show", logged(tmp_path, tree([*steps, *({"answer": "1"} for _ in range(20))], 40)))
    page.set_viewport_size({"width": width, "height": 800})
    page.locator('.step[data-id="20"]').evaluate("row => row.scrollIntoView({ block: 'center' })")
    page.click('.step[data-id="20"] [data-token="1"]')
    assert page.inner_text("#token dd") == "0.5"
    page.keyboard.press("ArrowRight")
    assert (page.inner_text("#token dd"), page.inner_text(".current")) == ("0.75", "c")
    for part in (".current", "#token dd", "#step > dl dd >> nth=0"):
        box = page.locator(part).bounding_box()
        assert 46 < box["y"] < 780 and box["x"] + box["width"] <= width


class Order(BaseModel):
    item: str
    total: int


def test_checks_fields_and_the_mend_of_a_real_typed_reply(visit, tmp_path):
    def is_even(attempt):
        return Reject("The total is odd.", at="total") if attempt.value.total % 2 else None

    replies = {
        f'{{"item": "{item}", "total": {total}}}': p
        for item, total, p in [("tea", 5, 0.5), ("tea", 6, 0.25), ("tee", 5, 0.25)]
    }
    with Agent(backend=Scripted(replies)) as agent:
        result = agent.solve("Tea for two.", output=Order, checks=[is_even])
    assert result.value == Order(item="tea", total=6) and "item" in result.doubtful
    page = visit("show", logged(tmp_path, result.trajectory))
    assert "Checks passed" in page.inner_text("#why") and "is_even" in page.inner_text("#why")
    assert page.inner_text("#fields .doubtful >> nth=0").split()[:4] == ["item", "doubtful", '"tea"', "0.75"]
    assert "The total is odd." in page.inner_text("#tree") and "5" in "".join(
        page.locator("#tree .rejected").all_inner_texts()
    )
    assert "keeps its first" in page.inner_text(".kept .origin")


def test_thoughts_ways_asides_and_retries(visit, tmp_path):
    failed = {
        "answer": "2",
        "fault": "odd",
        "fault_kind": "check",
        "checks": [CheckResult("even", "rejected", "odd")],
    }
    steps = [
        failed,
        {"way": "slow", "thinking": True, "retries": 0},
        {"way": "slow", "parent": 1, "forced": True, "preface": "</think>"},
        {"parent": 2, "aside": True, "preface": "Is it right?", "answer": "9", "yes": 0.75},
        {"way": "slow", "parent": 2, "answer": "4", "fields": [Field("n", "4", absent=True)]},
    ]
    page = visit("show", logged(tmp_path, tree(steps, 4)))
    assert page.locator(".step.thought").evaluate_all("rows => rows.map(row => row.dataset.id)") == ["1"]
    assert "way: slow" in page.inner_text(".fork >> nth=1") and "way: slow" in page.inner_text("#vote")
    assert "does not vote" in page.inner_text(".fork >> nth=2") and "yes 0.75" in page.inner_text(
        ".step.aside"
    )
    assert page.locator("#map text").all_text_contents() == ["rejected", "4"]
    assert page.locator("#vote tbody tr").count() == 1
    assert "failed reply that ends at step 0" in page.inner_text('.step[data-id="1"]')
    page.click(".step.aside .text")
    assert page.locator(".step.on-branch").count() == 3

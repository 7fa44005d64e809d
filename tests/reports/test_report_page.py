"""The report's page, in a real browser."""

import pytest
from runs import demur, graded, samples, solved, tree, write_run

from demur.reports.sample import MOST_TRAJECTORIES

pytestmark = pytest.mark.browser

LONG = "a-policy-with-a-long-name.py:AndALongClass:with_a_parameter=0.5"

FOLLOW_COUNTS = """async () => {
  const changed = (act) => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    act();
  });
  const found = [];
  for (const link of document.querySelectorAll("a.count")) {
    await changed(() => link.click());
    const problems = [...document.querySelectorAll(".item b")].map((id) => id.textContent.trim());
    const said = document.getElementById("count").textContent;
    found.push({ table: link.closest("section").id, count: Number(link.textContent), problems, said });
    await changed(() => (location.hash = "#report"));
  }
  return found;
}"""


@pytest.fixture(scope="module")
def trajectories():
    def stable(problem, answer, tcb):
        return graded(tree([{"answer": answer, "token_signals": {"tcb": [tcb]}}]), problem, "1", LONG)

    return [
        *solved("greedy"),
        *solved("self-correct"),
        *solved("majority:n=2"),
        *solved("majority:n=4"),
        *(stable(problem, answer, float(problem)) for problem, answer in enumerate("1212")),
        graded(tree([], None, "failed", error="out of memory"), 4, "1", LONG),
        graded(tree([{"end": "budget"}], None, "abstained", reason="budget"), 5, "1", LONG),
        samples(6, "1", LONG, reference=None),
    ]


@pytest.fixture(scope="module")
def file(tmp_path_factory, trajectories):
    folder = tmp_path_factory.mktemp("report")
    result = demur("report", write_run(folder / "run", trajectories), "--html", folder / "page.html")
    assert result.exit_code == 0, result.output
    return folder / "page.html"


def test_it_opens_with_its_conclusion_and_explains_its_policies(open_page, file):
    page = open_page(file)
    assert " does best, right on " in page.inner_text("#report > :first-child")
    assert page.locator("#policies dt").all_inner_texts() == ["greedy", "self-correct", "majority"]
    assert page.locator("#report figure").count() == 7
    assert {"greedy", "n=2", "n=4"} <= set(page.locator("#total_tokens-plot .wide text").all_text_contents())
    words = page.inner_text("#report").lower()
    assert "uncalibrated" in words and "confidence" not in words and "probab" not in words


def test_every_count_leads_to_exactly_its_problems(open_page, file, trajectories):
    page = open_page(file)
    found = page.evaluate(FOLLOW_COUNTS)
    tables = {each["table"].removesuffix("-table") for each in found}
    assert tables == {"paired", "outcomes", "abstentions", "flips", "stability"}
    for each in found:
        assert len(each["problems"]) == each["count"] == int(each["said"].split()[0]), each
    right = {(t.trial.policy, t.trial.problem) for t in trajectories if t.trial.correct}
    lost = [
        str(n) for n in range(12) if ("greedy", str(n)) in right and ("majority:n=2", str(n)) not in right
    ]
    page.click('a[href$="arm=majority%3An%3D2&filter=lost"]')
    page.wait_for_selector("#viewer")
    page.reload()
    assert [each.strip() for each in page.locator(".item b").all_inner_texts()] == lost
    assert page.inner_text("#filter :checked") == "lost against greedy"


def test_back_returns_to_the_link_and_the_place(open_page, file):
    page = open_page(file)
    link = page.locator("#flips-table a.count").first
    link.focus()
    place = page.evaluate("scrollY")
    assert place > 1000 and link.evaluate("e => parseFloat(getComputedStyle(e).outlineOffset)") > 0
    page.keyboard.press("Enter")
    page.wait_for_selector(".item:focus")
    assert page.is_hidden("#report") and page.is_hidden("#cap")
    page.evaluate("history.back()")
    page.wait_for_selector("#flips-table a.count:focus")
    page.wait_for_function("place => Math.abs(scrollY - place) < 2", arg=place)
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate("document.activeElement.getBoundingClientRect().top") > 46


def test_a_phone_shows_everything_at_a_readable_size(open_page, file):
    page = open_page(file)
    page.set_viewport_size({"width": 390, "height": 800})
    sizes = page.locator("#report svg text").evaluate_all(
        "all => all.filter(e => e.getBoundingClientRect().width).map("
        "e => parseFloat(getComputedStyle(e).fontSize) * Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b))"
    )
    assert len(sizes) > 50 and min(sizes) >= 11
    cut_off = (
        "all => all.filter(e => e.getBoundingClientRect().right > 390 || e.scrollWidth > e.clientWidth + 1)"
    )
    cut_off += ".map(e => e.textContent)"
    assert page.locator("#report tbody th", has_text=LONG).count() >= 5
    assert page.locator("#report tbody :is(th, td), .scroll, .card, body").evaluate_all(cut_off) == []
    heading = (
        page.locator("#accuracy-table td").nth(1).evaluate("e => getComputedStyle(e, '::before').content")
    )
    assert heading in ('"accuracy"', "attr(data-heading)")
    page.click("#accuracy-table th a >> text=self-correct")
    page.click("#rivals >> text=majority:n=4")
    assert page.is_visible("#vote")
    assert page.locator(".item .arm, .step, #vote, body").evaluate_all(cut_off) == []


def test_a_large_run_says_how_much_of_a_count_it_holds(visit, tmp_path):
    run = [samples(i, "12"[i % 2], confidence=0.6) for i in range(MOST_TRAJECTORIES + 50)]
    page = visit("report", write_run(tmp_path / "run", run))
    assert page.is_visible("#reliability_confidence-plot")
    page.click('a[href$="filter=right"]')
    page.wait_for_selector(".item")
    assert "500 of 550" in page.inner_text("#cap")
    assert page.inner_text("#count") == "275 trajectories, of which this page holds 225"

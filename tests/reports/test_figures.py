import itertools
import random
from statistics import fmean

import pytest
from runs import graded, samples, solved, tree, write_run

from demur.reports.intervals import wilson
from demur.reports.outcome import Outcome
from demur.reports.sample import Sample
from demur.reports.summary import summarise


@pytest.fixture
def figures(tmp_path):
    return lambda trajectories, **options: (
        summarise([write_run(tmp_path / "run", trajectories, **options)]).policies
    )


def every_outcome():
    return [
        samples("right", "1"),
        samples("wrong", "2"),
        samples("withheld", "12", status="abstained", reason="disagreement"),
        graded(tree([{"end": "budget"}], None, "abstained", reason="budget"), "cut off", "1"),
        graded(tree([{"end": "stop"}], 0), "no answer in the reply", "1"),
        graded(tree([], None, "failed", error="out of memory"), "crash", "1"),
        samples("no reference", "2", reference=None),
    ]


def test_real_trajectories_give_the_plain_means(figures):
    run = [*solved("greedy"), *solved("self-correct"), *solved("majority:n=4")]
    for policy, f in figures(run).items():
        own = [t for t in run if t.trial.policy == policy]
        answered = [t for t in own if t.answer is not None]
        assert f.problems == 12
        assert f.accuracy == pytest.approx(fmean(t.best_guess == t.trial.reference for t in own))
        assert f.coverage == pytest.approx(len(answered) / 12)
        assert f.error_among_answered == pytest.approx(fmean(not t.trial.correct for t in answered))
        assert f.any_right == pytest.approx(fmean(bool(t.trial.right_tips) for t in own))
        assert f.total_tokens == pytest.approx(fmean(t.usage.total_tokens for t in own))
        assert f.generated_tokens == pytest.approx(fmean(t.usage.generated_tokens for t in own))
        assert f.actions.get("backtrack", 0) == sum(d.action == "backtrack" for t in own for d in t.decisions)
        assert len(f.pass_at_k) == (4 if policy == "majority:n=4" else 0)


def test_outcomes_are_kept_apart(figures):
    f = figures(every_outcome())["greedy"]
    assert f.outcomes == {"right": 1, "wrong": 1, "ungraded": 1, "abstained": 1, "unanswered": 2, "failed": 1}
    assert (f.problems, f.graded_problems) == (7, 6)
    assert (f.accuracy, f.coverage, f.error_among_answered) == pytest.approx((2 / 6, 3 / 7, 1 / 2))
    assert f.withheld == {"right": 1, "wrong": 0, "ungraded": 0}
    assert f.abstentions == {"budget": 1, "disagreement": 1}


def test_a_log_without_text_keeps_its_grades(figures):
    f = figures(every_outcome()[:4], text=False)["greedy"]
    assert [f.outcomes[kind] for kind in ("right", "wrong", "abstained", "unanswered")] == [1, 1, 1, 1]
    assert f.accuracy == 0.5 and f.selective is None


def test_seeds_are_averaged_within_a_problem(figures):
    run = [samples("a", "1", seed=seed, tokens=10) for seed in range(9)] + [samples("b", "2", tokens=30)]
    f = figures(run)["greedy"]
    assert (f.problems, f.trajectories, f.accuracy, f.generated_tokens) == (2, 10, 0.5, 20)
    assert f.accuracy_interval == wilson(0.5, 2)


def test_time_is_the_mean_over_problems(figures):
    assert figures([samples(1, "1", tokens=50), samples(2, "2", tokens=10)])["greedy"].seconds == 3


def test_a_few_costly_problems_show_in_the_percentiles(figures):
    f = figures(samples(i, "1", tokens=993 if i < 2 else 3) for i in range(11))["greedy"]
    assert (f.total_tokens, f.total_tokens_median, f.total_tokens_p90) == (190, 10, 1000)


def test_a_whole_reply_that_passed_its_checks_is_an_answer(figures):
    f = figures([graded(tree([{"end": "stop"}], reason="checked"), "code", None)])["greedy"]
    assert (f.coverage, f.outcomes["ungraded"]) == (1, 1)


def test_an_aside_is_no_branch(figures):
    asked = tree([{"answer": "2"}, {"answer": "3"}, {"parent": 0, "aside": True, "answer": "1"}])
    graded(asked, "a", "1").trial.right_tips = [2]
    f = figures([asked])["greedy"]
    assert f.any_right == 0 and [point.rate for point in f.pass_at_k] == [0, 0]


def test_pass_at_k_is_the_mean_over_every_subset(figures):
    drawn = ["11221", "22222", "21222", "11111"]
    curve = figures(samples(i, answers) for i, answers in enumerate(drawn))["greedy"].pass_at_k
    subsets = [[list(itertools.combinations(answers, k)) for answers in drawn] for k in range(1, 6)]
    expected = [fmean(fmean("1" in subset for subset in problem) for problem in each) for each in subsets]
    assert [point.rate for point in curve] == pytest.approx(expected)


@pytest.mark.parametrize(
    "t",
    [
        tree([{"answer": "1"}, {"answer": "2", "round": 3}]),
        tree([{"answer": "1", "temperature": 0}, {"answer": "2"}]),
        tree([{}, {"parent": 0, "answer": "1"}, {"parent": 0, "answer": "2"}], 1),
        tree([{"answer": "1"}, {"dropped": True}]),
        tree([{"answer": "1"}, {"answer": "1", "way": "algebra"}]),
        tree([{"answer": "1"}, {"end": "budget"}], max_tokens=10),
    ],
    ids=["added later", "greedy", "forked", "dropped", "another way", "out of budget"],
)
def test_pass_at_k_needs_independent_samples(figures, t):
    assert figures([samples("a", "12"), graded(t, "b", "1")])["greedy"].pass_at_k == []


def test_flips_are_credited_to_the_action_behind_the_winner(figures):
    def second_try(problem, first, second, origin, parent):
        steps = [{}, {"parent": 0, "answer": first}, {"parent": parent, "origin": origin}]
        return graded(tree([*steps, {"parent": 2, "answer": second}], 3), problem, "1", "mine")

    retried_at_once = tree([{"retracted": True}, {"origin": "backtrack", "answer": "1"}], 1)
    run = [
        second_try(0, "2", "1", "backtrack", 0),
        second_try(1, "1", "2", "reflect", 1),
        second_try(2, "2", "1", "continue", None),
        second_try(3, "2", "3", "backtrack", 0),
        graded(retried_at_once, 4, "1", "mine"),
        *(samples(problem, answer) for problem, answer in enumerate("21122")),
    ]
    f = figures(run)["mine"]
    gain, loss = {"wrong_to_right": 1, "right_to_wrong": 0}, {"wrong_to_right": 0, "right_to_wrong": 1}
    assert f.flips == {"backtrack": gain, "continue": gain, "reflect": loss}
    assert f.paired.flips == {"backtrack": {"wrong_to_right": 2, "right_to_wrong": 0}, "reflect": loss}


def test_risk_coverage_and_reliability_by_confidence(figures):
    rng = random.Random(0)
    scores = (rng.randrange(21) / 20 for _ in range(60))
    rows = [(score, rng.random() < score) for score in scores]
    run = [samples(i, "1" if right else "2", confidence=score) for i, (score, right) in enumerate(rows)]
    found = figures([*run, graded(tree([], None, "failed"), "crash", "1")])["greedy"].selective
    assert found.score == "confidence"
    assert [p.threshold for p in found.risk_coverage] == sorted({score for score, _ in rows}, reverse=True)
    for point in found.risk_coverage:
        given = [right for score, right in rows if score >= point.threshold]
        assert (point.coverage, point.error) == pytest.approx((len(given) / 61, 1 - fmean(given)))
    bins = [[row for row in rows if min(round(row[0] * 20) // 2, 9) == tenth] for tenth in range(10)]
    bins = [inside for inside in bins if inside]
    assert [b.accuracy for b in found.reliability] == pytest.approx([fmean(r for _, r in b) for b in bins])
    gaps = [abs(sum(score - right for score, right in inside)) for inside in bins]
    assert found.calibration_error == pytest.approx(sum(gaps) / 60)


def test_vote_share_stands_in_and_claims_no_calibration(figures):
    found = figures([samples(1, "1112", confidence=0.9), samples(2, "2213")])["greedy"].selective
    assert (found.score, found.calibration_error) == ("vote_share", None)
    assert [(p.threshold, p.coverage, p.error) for p in found.risk_coverage] == [
        (0.75, 0.5, 0),
        (0.5, 1, 0.5),
    ]


def test_the_sample_is_capped_and_favours_rare_and_instructive_outcomes():
    sample = Sample(most=20)
    flipped = [samples(i, "21", pick=1) for i in range(3)]
    for t in [*flipped, *(samples(i, "1112"[i % 4]) for i in range(400))]:
        sample.add(t, Outcome.of(t), "arm")
    kinds = [entry.outcome.flip or entry.outcome.kind for entry in sample.entries()]
    assert (sample.seen, len(kinds), kinds.count("wrong_to_right")) == (403, 20, 3)
    assert kinds.count("wrong") > 3 * kinds.count("right") > 0


def test_the_sample_is_capped_in_tokens_but_never_empty():
    sample = Sample(tokens=100)
    long = tree([{"text": "x" * 500}])
    sample.add(long, Outcome.of(long), "arm")
    assert len(sample.entries()) == 1
    for t in [*(samples(i, "1") for i in range(30)), long]:
        sample.add(t, Outcome.of(t), "arm")
    assert 1 < len(sample.entries()) < 10 and sum(entry.outcome.size for entry in sample.entries()) <= 100

import json
import math
import re

import numpy as np
import pytest
from runs import demur, graded, tree, write_run
from scripted import Say, Scripted
from sweeps import run

from demur.reports.intervals import drop_rate, wilson
from demur.reports.outcome import Outcome
from demur.reports.pages import sample_of
from demur.reports.ranking import order
from demur.reports.viewer_data import viewer_data


def arm(task, answers, tcb=None, policy="greedy"):
    """One label for each character of `answers`; 1 is right. The token that ends a reply is very stable."""
    for problem, answer in enumerate(answers):
        first = tcb[problem] if isinstance(tcb, list) else tcb
        signals = {} if tcb is None else {"tcb": [first, 50.0]}
        step = {"text": answer, "answer": answer, "token_signals": signals}
        t = tree([step], prompt_ids=[problem, "@spacing" in task])
        yield graded(t, problem, "1", policy, task=task)


def report(folder, *arms):
    if arms:
        write_run(folder, [t for each in arms for t in each])
    result = demur("report", folder, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_tcb_decides_only_within_a_standard_error_of_the_best():
    accuracies, tcb = [0.80, 0.77, 0.70, 0.50], [1, 2, 3, 9]
    assert order(accuracies, tcb, 100) == [1, 0, 2, 3]
    assert order(accuracies, tcb, 10) == [2, 1, 0, 3]
    assert order(accuracies, tcb, 10_000) == [0, 1, 2, 3]


def test_tasks_are_ranked_on_their_clean_forms_and_judged_on_their_variants(tmp_path):
    arms = [
        arm("a", "1111111122", 1.0),
        arm("b@options", "1111222222", -9.0),
        arm("b", "1111111222", 2.0),
        arm("b@spacing", "1111112222", -9.0),
        arm("stably-wrong", "1122222222", 9.0),
    ]
    (ranking,) = report(tmp_path / "run", *arms)["prompts"]
    assert [(t["rank"], t["task"], t["tcb"]) for t in ranking["tasks"]] == [
        (1, "b", 2),
        (2, "a", 1),
        (3, "stably-wrong", 9),
    ]
    b = ranking["tasks"][0]
    assert (b["worst_case"]["variant"], b["worst_case"]["accuracy"]) == ("options", 0.4)
    assert b["worst_case"]["accuracy_interval"] == list(wilson(0.4, 10))
    assert b["drop_rate"] == pytest.approx(1 - 0.5 / 0.7)
    assert [v["drop_rate"] for v in b["variants"]] == pytest.approx([3 / 7, 1 / 7])
    assert [v["changed_problems"] for v in b["variants"]] == [0, 10]
    page = tmp_path / "r.html"
    shown = [demur("report", tmp_path / "run", "--html", page).stdout, page.read_text()]
    for text in (" ".join(text.split()) for text in shown):
        assert "28.6%" in text and "Prompts, best first" in text and "Stable or brittle" in text
        assert "--task a@all --task stably-wrong@all" in text and "b@options changed no prompt" in text


def test_without_tcb_the_rank_is_by_accuracy_on_shared_rows_and_says_so(tmp_path):
    printed = report(tmp_path / "run", arm("a", "121111"), arm("b", "11"), arm("a", "1", policy="other"))
    (ranking,) = printed["prompts"]
    assert [(t["task"], t["accuracy"], t["tcb"]) for t in ranking["tasks"]] == [
        ("b", 1, None),
        ("a", 0.5, None),
    ]
    assert not ranking["uses_tcb"] and "--signals tcb" in ranking["advice"][0]
    assert all(figures["stability"] is None for figures in printed["policies"].values())


def test_a_clean_form_that_is_never_right_is_the_worst_and_has_no_drop_rate(tmp_path):
    (task,) = report(tmp_path / "run", arm("a", "22"), arm("a@spacing", "12"))["prompts"][0]["tasks"]
    assert (task["worst_case"]["variant"], task["drop_rate"]) == (None, None)


def test_predictions_are_sorted_at_the_folders_median(tmp_path):
    tcb = [9.0, 8.0, 7.0, 1.0, 2.0, 6.0, 3.0, 4.0, math.nan]
    printed = report(tmp_path / "run", arm("a", "111112221", tcb))
    counts = {"right_stable": 3, "right_brittle": 2, "wrong_stable": 1, "wrong_brittle": 2}
    assert printed["policies"]["greedy"]["stability"] == {"threshold": 5, "counts": counts}
    assert printed["prompts"] == []


def test_a_label_counts_by_its_first_token_and_reasoning_by_its_mean():
    label = {"text": "Billing", "answer": "billing", "token_signals": {"tcb": [1.0, 5.0, 9.0]}}
    steps = [
        {"token_signals": {"tcb": [1.0]}},
        {"parent": 0, "answer": "2", "token_signals": {"tcb": [99.0]}},
        {"parent": 0, "answer": "1", "token_signals": {"tcb": [2.0, 6.0]}},
    ]
    assert (Outcome.of(tree([label])).tcb, Outcome.of(tree(steps, 2)).tcb) == (1, 3)


@pytest.mark.parametrize(("accuracy", "lost", "gained"), [(0.6, 0.3, 0.1), (0.3, 0.2, 0.2), (0.9, 0.02, 0)])
def test_the_drop_rates_interval_covers(accuracy, lost, gained):
    rng, truth = np.random.default_rng(0), lost - (1 - accuracy) * gained / accuracy
    clean = rng.random((1000, 40)) < accuracy
    varied = clean ^ (rng.random(clean.shape) < np.where(clean, lost, gained))
    intervals = [drop_rate(c.tolist(), v.tolist())[1] for c, v in zip(clean, varied, strict=True)]
    assert np.mean([low <= truth <= high for low, high in intervals]) > 0.93
    assert np.median([high - low for low, high in intervals]) < 1.3


@pytest.mark.parametrize(("reads", "worst"), [(True, 1), (False, 0)])
def test_a_run_exposes_a_model_that_goes_by_position(tmp_path, reads, worst):
    def script(question, lines, job):
        letter = re.search(r"\((\w)\) iron", question)[1] if reads else "A"
        return Say(f"The answer is ({letter}).")

    rows = [{"question": f"Metal {n}?", "choices": ["iron", "oak", "clay"], "answer": "A"} for n in range(3)]
    data = tmp_path / "rows.json"
    data.write_text(json.dumps(rows))
    tasks = ["choice", "choice@options", "choice@spacing"]
    flags = {"policy": "greedy", "task": tasks, "scorers": "tcb"}

    class WithWeights(Scripted):
        reader = None

    run(data, tmp_path / "run", lambda: WithWeights(script, provides={"text", "logits", "weights"}), **flags)
    (task,) = report(tmp_path / "run")["prompts"][0]["tasks"]
    assert (task["accuracy"], task["worst_case"]["accuracy"], task["tcb"]) == (1, worst, pytest.approx(0.1))
    assert [v["changed_problems"] for v in task["variants"]] == [3, 3]


def test_the_viewer_leaves_out_the_features_of_single_layers():
    signals = {f"layer-local-curvature-{layer}": 0.5 for layer in range(270)} | {
        "layer-geometry": 0.1,
        "tcb": 2.0,
    }
    entries = sample_of([tree([{"answer": "1", "signals": signals}])]).entries()
    (t,) = viewer_data(entries, 1, {})["trajectories"]
    assert t["steps"][0]["signals"] == {"layer-geometry": 0.1, "tcb": 2.0}

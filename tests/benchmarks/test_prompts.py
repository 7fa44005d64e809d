import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny

from demur.tasks.loading import load_task

pytestmark = pytest.mark.model

benchmark = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/signals/prompts.py"))
)
PERPLEXITIES = np.array([9.0, 2.0, 8.0, 7.0])


def test_perplexity_is_that_of_a_plain_pass_over_what_comes_before_the_question():
    backend, path = tiny.engine(), benchmark.PROMPTS[0]
    text = tiny.tokenizer().apply_chat_template(load_task(path).prompt([]), tokenize=False)
    ids = tiny.tokenizer().encode(text + "<|im_start|>user\n", add_special_tokens=False)
    log_probs = tiny.fresh_log_probs(tiny.model(), ids)[range(len(ids) - 1), ids[1:]]
    assert benchmark.perplexity(backend, path) == pytest.approx((-log_probs.mean()).exp().item(), rel=1e-3)


def test_no_pick_is_judged_on_the_rows_that_made_it():
    right, rows = np.zeros((4, 4, 10)), np.array([0, 0, 0, 1, 2, 3, 4, 5, 5, 6])
    right[3][:, [0, 5]] = 1  # the last prompt is right in one fold only, and nothing else ever is
    accuracy, picked = benchmark.held_out(right, np.zeros((4, 10)), PERPLEXITIES, rows)
    assert [fold[0] for fold in picked] == [0, 3, 3, 3, 3] and not accuracy.any()


def test_the_difference_is_between_the_worst_cases_of_the_picks():
    right, tcb = np.ones((4, 4, 20)), np.zeros((4, 20))
    right[1, 2, :10], right[2, 3, :2], tcb[2] = 0, 0, 1
    figures = benchmark.analyse(right, tcb, PERPLEXITIES)
    worst = [figures["pickers"][picker]["worst_case"]["value"] for picker in ("tcb", "perplexity")]
    difference = figures["worst_case_of_tcb_minus"]["perplexity"]
    assert (worst, difference["value"]) == ([0.9, 0.5], 0.4)
    assert 0 < difference["interval"][0] < 0.4 < difference["interval"][1] < 0.8

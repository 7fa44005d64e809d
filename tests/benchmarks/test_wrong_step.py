import importlib
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

from demur import Step

SCRIPTS = Path(__file__).parents[2] / "benchmarks" / "signals"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module


@pytest.mark.parametrize("seed", range(20))
def test_a_chain_can_be_solved_from_its_words_alone(script, seed):
    chain = script("chains").chain(seed)
    start = int(re.search(r"\d+", chain.question)[0])
    changes = re.findall(r"(\d\d) (more|fewer) coins", chain.question)
    assert 8 <= len(changes) <= 12
    assert chain.answer == start + sum(int(size) * (1 if way == "more" else -1) for size, way in changes)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        (["Ann: 300", "Ben: 300 + 20 = 320", "Sue: 320 - 15 = 305", "The answer is 305."], None),
        (["Ann: 300", "Ben: 300 + 20 = 330", "Sue: 330 - 15 = 315"], (1, "false sum")),
        (["Ann: 300", "Ben: 300 + 20 = 320", "Sue: 320 + 15 = 335"], (2, "misreading")),
        (["Ann: 300", "Sue: 300 - 15 = 285"], (1, "line left out")),
        (["Ann: 300", "So Ben has 999.", "Sue: 999 - 15 = 984"], None),
    ],
)
def test_the_first_wrong_line_of_a_chain_is_labelled(script, lines, error):
    chain = script("chains").Chain("chain", "", 305, {"Ann": 300, "Ben": 320, "Sue": 305})
    assert chain.first_error(lines) == error


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("top", [1, 3])
def test_a_hit_among_ties_is_the_mean_over_every_way_to_break_them(script, seed, top):
    rng = np.random.default_rng(seed)
    risk = rng.integers(3, size=6)
    is_wrong = rng.permutation(6) < 2
    orders = [np.lexsort((shuffle, -risk)) for shuffle in itertools.permutations(range(6))]
    expected = np.mean([is_wrong[order[:top]].any() for order in orders])
    assert script("locating").hit(risk, is_wrong, top) == pytest.approx(expected)


@pytest.mark.parametrize("dip", [0, -2])
def test_a_dip_of_tcb_is_told_apart_from_its_rise_along_every_trace(script, dip):
    def case(wrong):
        values = [place + dip * (place == wrong - 1) for place in range(8)]
        steps = [Step(id=0, parent=None, token_signals={"tcb": [value]}) for value in values]
        return script("labelled").Case("case", "", [], wrong, steps=steps)

    found = script("locating").tcb_around_errors([case(wrong) for wrong in range(1, 8)])
    assert (found["step before"][0], found["wrong step"][0]) == (dip, 0)

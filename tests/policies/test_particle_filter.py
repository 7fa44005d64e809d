import math
from collections import Counter

import pytest

from demur import Step, Trajectory
from demur.policies import ROOT, Abstain, Answer, Continue, Drop
from demur.policies.particle_filter import ParticleFilter


def tree(*rounds, seed=0, **fields):
    """Each round is a list of keyword arguments of `Step`, with a `prm` or an `nll` among them."""
    t = Trajectory(round=len(rounds), seed=seed, expects_answer=True, **fields)
    for number, steps in enumerate(rounds):
        for given in map(dict, steps):
            signals = {name: given.pop(name) for name in ("prm", "nll", "own") if name in given}
            ending = {"end": "stop"} if "answer" in given else {}
            t.steps.append(Step(len(t.steps), round=number, signals=signals, **ending, **given))
    return t


def shares(policy, t):
    counts = Counter(tip.id for tip in policy.particles(t))
    assert counts.total() == policy.n
    return [counts[step.id] / policy.n for step in t.steps]


def test_it_starts_with_n_particles():
    assert ParticleFilter(5).decide(tree()) == [Continue(ROOT, n=5)]


def test_a_reward_model_weighs_by_its_odds():
    t = tree([{"prm": 0.8}, {"prm": 0.5}, {"prm": 0.0}])
    assert shares(ParticleFilter(4000, "prm"), t) == pytest.approx([0.8, 0.2, 0], abs=0.02)


@pytest.mark.parametrize(("lower", "expected"), [([], [0.75, 0.25]), (["own"], [0.25, 0.75])])
def test_another_signal_weighs_by_its_exponential_in_its_direction(lower, expected):
    t = tree([{"own": 1.0}, {"own": 1 + 2 * math.log(3)}], lower_is_riskier=lower)
    assert shares(ParticleFilter(4000, "own", temperature=2), t) == pytest.approx(expected, abs=0.02)


def test_a_hopeless_particle_is_dropped_for_copies_of_a_good_one():
    t = tree([{"nll": 9.0}, {"nll": 0.1}, {"nll": 0.0, "fault": "1 + 1 = 3"}, {"nll": math.nan}])
    dropped = [Drop(tip, reason="not resampled") for tip in (0, 2, 3)]
    assert ParticleFilter(4).decide(t) == [dropped[0], Continue(1, n=4), *dropped[1:]]


def test_the_copies_of_a_finished_particle_all_stay_in_the_draw():
    first = [{"prm": 0.75, "answer": "7"}, {"prm": 0.5}]
    policy = ParticleFilter(2000, "prm")
    (move,) = policy.decide(tree(first))
    assert move.n == pytest.approx(500, abs=60)
    later = tree(first, [{"parent": 1, "prm": 0.75}] * move.n)
    assert shares(policy, later)[0] == pytest.approx(0.75, abs=0.04)


def test_the_heaviest_survivor_is_the_answer():
    t = tree([{"prm": 0.5, "answer": "6"}, {"prm": 0.6, "answer": "7"}, {"prm": 0.99, "end": "budget"}])
    assert ParticleFilter(200, "prm").decide(t) == Answer(1, reason="least-risky")


def test_it_does_not_resample_until_all_have_the_signal():
    t = tree([{}, {"own": 0.0, "answer": "7"}, {}])
    assert ParticleFilter(3, "own").decide(t) == [Continue(0), Continue(2)]


def test_when_the_survivors_fail_an_earlier_reply_will_do():
    failed = [{"parent": 1, "nll": 0.0, "end": "budget"}] * 2
    assert ParticleFilter(2).decide(tree([{"nll": 9.0, "answer": "7"}, {"nll": 0.0}], failed)).tip == 0
    assert ParticleFilter(2).decide(tree([{"nll": 0.0, "end": "budget"}])) == Abstain(reason="budget")


def test_the_draw_is_fixed_by_the_seed():
    def moves(seed):
        return ParticleFilter().decide(tree([{"nll": 1.0}] * 8, seed=seed))

    assert moves(1) == moves(1) != moves(2)

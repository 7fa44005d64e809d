"""Scorers that a user gives as objects, and the passes that they can make."""

import pytest
import sums
import sweeps
import tiny
import torch
from scripted import Scripted, solve

from demur import Agent, DemurError, InputError, load_trajectories
from demur.core.scorer_version import version_of
from demur.planning.spec import make_spec
from demur.policies.greedy import Greedy
from demur.scorers import PathScorer, Reading, Studied, TokenScorer, TraceScorer

LENGTH = PathScorer("length", lambda path: Reading({"length": len(path[-1].text)}), requires=["nll"])


def scaled(factor):
    return PathScorer("length", lambda path: Reading({"length": factor * len(path[-1].text)}))


def holding(*scorers, **declared):
    return type("Holder", (), {"signals": set(scorers), "decide": Greedy().decide, **declared})()


def from_text(compute):
    return TraceScorer("mine", lambda trace, reader: compute(trace), needs="text")


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": "greedy", "scorers": [LENGTH, "entropy"]},
        {"policy": "greedy", "scorers": LENGTH},
        {"policy": holding(LENGTH)},
        {"policy": holding(LENGTH), "scorers": [LENGTH]},
        {"policy": holding("length"), "scorers": [LENGTH]},
    ],
)
def test_an_object_is_computed_with_what_it_requires(settings):
    steps = solve(**settings).trajectory.steps
    assert [step.signals["length"] for step in steps] == [len(step.text) for step in steps]
    assert "nll" in steps[0].signals


def test_a_policy_limits_its_own_costly_scorer():
    scorer = from_text(lambda trace: Studied(steps={"mine": [len(trace.steps)]}))
    steps = solve(policy=holding(scorer, wants=lambda self, t, step: step.id == 1)).trajectory.steps
    assert [step.signals.get("mine") for step in steps] == [None, 2, None]


@pytest.mark.parametrize(("riskier", "pick"), [("higher", min), ("lower", max)])
def test_a_built_in_policy_takes_it_by_name_and_direction(riskier, pick):
    scorer = PathScorer("luck", lambda path: Reading({"luck": path[0].seed}), riskier=riskier)
    t = solve(policy="best-of-n:signal=luck", scorers=[scorer]).trajectory
    assert t.tip == pick(t.finished, key=lambda tip: tip.signals["luck"]).id


@pytest.mark.parametrize(
    ("scorers", "complaint"),
    [
        ([len], "is not a scorer"),
        ([TokenScorer("nll", max)], "a name of its own"),
        ([TokenScorer("a b", max)], "a name of its own"),
        ([TokenScorer("a", 3)], "needs a function"),
        ([TokenScorer("a", max, riskier="low")], "riskier is"),
        ([TraceScorer("a", max, when="end")], "when is"),
        ([scaled(1), scaled(2)], "Two different scorers are named length"),
    ],
)
def test_a_bad_object_is_refused_before_the_model_loads(scorers, complaint):
    with pytest.raises(InputError, match=complaint):
        make_spec(scorers=scorers)


@pytest.mark.parametrize(
    ("scorer", "complaint"),
    [
        (PathScorer("mine", lambda path: 1 / 0), r"raised ZeroDivisionError.*test_own_scorers\.py, line"),
        (from_text(lambda trace: 1.0), "must return a Studied"),
        (from_text(lambda trace: Studied(steps=[1.0])), "by name"),
        (from_text(lambda trace: Studied(steps={"mine": 1.0})), "a list of 1: one for each step"),
        (from_text(lambda trace: Studied(steps={"mine": ["1"]})), "not a number"),
        (from_text(lambda trace: Studied(tokens={"mine": [[1.0]]})), "one for each token"),
    ],
)
def test_its_fault_is_reported_as_its_own(scorer, complaint):
    with pytest.raises(DemurError, match=f"The scorer mine .*{complaint}"):
        solve(policy=holding(scorer))


def test_a_fingerprint_knows_an_object_by_its_code_and_values():
    def setup(**settings):
        return make_spec(**settings).setup()

    assert not setup(scorers=[scaled(1)]).differences(setup(scorers=[scaled(1)]), search=True)
    assert setup(scorers=[scaled(1)]).differences(setup(scorers=[scaled(2)]), search=False)
    assert setup(policy=holding(scaled(1))).differences(setup(policy=holding(scaled(2))), search=True)
    assert setup(scorers=[scaled(1), "nll"]).built_in_signals == {"nll"}


def test_code_with_no_file_is_known_by_its_constants_and_names():
    sources = ["lambda p: p.max(1)", "lambda p: p.max(2)", "lambda p: p.min(1)"]
    assert len({version_of(PathScorer("a", eval(source))) for source in sources * 2}) == 3


POLICY = """
from demur.policies.greedy import Greedy
from demur.scorers import TokenScorer


class Holder:
    def __init__(self, scale=1):
        self.scale = scale
        self.signals = {TokenScorer("own", self.measure)}
        self.decide = Greedy().decide

    def measure(self, log_probs, chosen):
        return chosen * 0 + self.scale
"""


@pytest.mark.model
def test_a_run_keeps_apart_the_scorers_of_a_policy_under_two_parameters(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY)
    data = sweeps.write_problems(tmp_path, 1)
    flags = {"policy": [f"{tmp_path / 'mine.py'}:Holder:scale={n}" for n in (1, 2)], "max_branch_tokens": 4}
    sweeps.run(data, tmp_path / "live", tiny.engine, **flags)
    sweeps.run(data, tmp_path / "again", None, replay=tmp_path / "live", **flags)
    for folder in ("live", "again"):
        found = {t.trial.policy[-1]: t.steps[0].signals["own"] for t in load_trajectories(tmp_path / folder)}
        assert found == {"1": 1, "2": 2}


def scored(kind, compute):
    with Agent(backend=tiny.engine(kind), task="general", policy="greedy") as agent:
        return agent.score("Why?", steps=["It is so.\n", "Really."], signals=[TraceScorer("mine", compute)])


@pytest.mark.model
@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_neox", "mamba"])
def test_the_readers_passes_equal_plain_ones(kind):
    found = {}

    def compute(trace, reader):
        found["states"] = reader.hidden_states(trace, layer=0)
        found["next"] = reader.next_token(trace, trace.scored[0], "So")
        return Studied(
            steps={"mine": [reader.log_prob(trace, step, " ok", cue="?") for step in trace.scored]}
        )

    scores = scored(kind, compute)
    model, prompt = tiny.model(kind), scores.prompt_ids
    first, second = (step.token_ids for step in scores.steps)

    def ids(text):
        return tiny.tokenizer().encode(text, add_special_tokens=False)

    with torch.no_grad():
        layers = model(torch.tensor([prompt + first + second]), output_hidden_states=True).hidden_states
    assert [len(states) for states in found["states"]] == [len(first), len(second)]
    first_layer = layers[0 if kind == "mamba" else 1]  # Mamba does not list the embeddings
    assert torch.allclose(torch.cat(found["states"]), first_layer[0, len(prompt) :], atol=1e-4)
    expected = tiny.fresh_log_probs(model, prompt + first + ids("So"))[-1]
    assert torch.allclose(found["next"].double(), expected, atol=1e-4)
    for step, before in zip(scores.steps, (prompt + first, prompt + first + second), strict=True):
        log_probs = tiny.fresh_log_probs(model, before + ids("? ok"))[len(before) :]
        total = sum(row[token] for row, token in zip(log_probs, ids(" ok"), strict=False))
        assert step.signals["mine"] == pytest.approx(float(total), abs=1e-3)


@pytest.mark.model
def test_while_decoding_a_pass_reads_only_its_step_and_is_counted():
    def size(trace, reader):
        return Studied(tokens={"size": [states.norm(dim=1) for states in reader.hidden_states(trace)]})

    settings = {"policy": "greedy", "scorers": [TraceScorer("size", size)], "max_branch_tokens": 9}
    with Agent(backend=tiny.engine(), **settings) as agent:
        t = agent.solve("Why?").trajectory
    assert t.usage.scoring_tokens == t.usage.generated_tokens == 9
    assert {type(value) for value in t.steps[0].token_signals["size"]} == {float}


@pytest.mark.model
def test_a_layer_that_the_model_lacks_is_named():
    with pytest.raises(DemurError, match=r"layers 0 to 1, and no layer 5.*test_own_scorers\.py"):
        scored("llama", lambda trace, reader: reader.hidden_states(trace, 5))


def test_a_scorer_that_needs_the_model_is_refused_without_one():
    with pytest.raises(InputError, match="mine needs weights"):
        Agent(backend=Scripted(), scorers=[TraceScorer("mine", max)])


def test_a_calibration_made_with_an_object_takes_only_that_object(tmp_path):
    data = sums.write(tmp_path, sums.questions(60))
    policy = "best-of-n:n=2,signal=length"
    sums.calibrate(data, tmp_path / "c.json", backend=sums.model(), policy=policy, scorers=[scaled(1)])
    assert make_spec(calibration=tmp_path / "c.json", scorers=[scaled(1)]).calibration.confidence
    with pytest.raises(InputError, match="signals was length #"):
        make_spec(calibration=tmp_path / "c.json", scorers=[scaled(2)])

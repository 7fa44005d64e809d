"""Noise on a prompt's embeddings, and perturbation of a whole attempt, against plain transformers."""

import pytest
import tiny
import torch
from plays import Plays

from demur import Agent, PolicyError, Task
from demur.core.jobs import Study
from demur.core.noise import noised, without_noise
from demur.core.scorer import Trace
from demur.core.trajectory import Step
from demur.policies import ROOT, Continue, Way
from demur.scorers import nll
from demur.scorers.registry import find_scorer

pytestmark = pytest.mark.model

IDS = tuple(range(10, 50))


def test_noise_has_the_size_asked_for_and_touches_only_its_places():
    network = tiny.engine().network
    clean = network.embed(IDS)
    shift = (
        network.embed_with_noise(torch.tensor(noised(IDS, range(5, 35), 0.5, 1), device=tiny.DEVICE)) - clean
    )
    sizes = shift.norm(dim=1) / clean.norm(dim=1)
    assert sizes[:5].max() == sizes[35:].max() == 0
    assert sizes[5:35].mean().item() == pytest.approx(0.5, rel=0.1)


def test_a_noised_prompt_decodes_as_its_embeddings_do_and_leaves_the_clean_one_alone():
    engine = tiny.engine()
    prefix = noised(IDS, range(5, 35), 1.0, 1)
    before, noisy, after = (tiny.step(engine, ids, 4, scorers=(nll.SCORER,)) for ids in (IDS, prefix, IDS))
    embeddings = engine.network.embed_with_noise(
        torch.tensor([*prefix, *noisy.token_ids], device=tiny.DEVICE)
    )
    with torch.no_grad():
        log_probs = tiny.model()(inputs_embeds=embeddings[None]).logits[0, len(IDS) - 1 : -1].log_softmax(-1)
    assert noisy.signals["nll"] == pytest.approx((-log_probs.amax(-1)).tolist(), abs=1e-3)
    assert noisy.signals["nll"] != pytest.approx(before.signals["nll"], abs=1e-2)
    assert after.signals["nll"] == pytest.approx(before.signals["nll"], abs=1e-4)


def solve(kind, **settings):
    moves = [Continue(ROOT, temperature=0), Continue(ROOT, temperature=0, way=Way("noisy", noise=0.5))]
    settings |= {"policy": Plays(moves), "task": Task("Be brief."), "max_branch_tokens": 6}
    with Agent(backend=tiny.engine(kind), **settings) as agent:
        return agent.solve("Add 3 and 4.").trajectory


def test_a_way_noises_the_question_alone_and_pays_for_reading_it_again():
    t = solve("llama", scorers=["adversarial"])
    prompt = t.steps[1].prompt_ids
    places = [place for place, (a, b) in enumerate(zip(prompt, t.prompt_ids, strict=True)) if a != b]
    assert list(without_noise(tuple(prompt))) == t.prompt_ids
    assert tiny.tokenizer().decode([t.prompt_ids[place] for place in places]) == "Add 3 and 4."
    assert t.usage.prompt_tokens == 2 * len(prompt) - places[0]


def test_the_general_path_refuses_noise():
    with pytest.raises(PolicyError, match=r"t\.takes_noise"):
        solve("gpt_neox")


def study(kind, name):
    steps = (Step(0, token_ids=list(IDS[30:35])), Step(1, 0, token_ids=list(IDS[35:])))
    job = Study("p", Trace("four", IDS[:30], steps), find_scorer(name))
    return tiny.complete(tiny.engine(kind), [job])[0]


@pytest.mark.parametrize("kind", ["llama", "gpt_neox"])
@pytest.mark.parametrize(("name", "start"), [("adversarial-trace", 10), ("adversarial-trace:tokens=15", 24)])
def test_an_attempt_is_perturbed_with_its_question(kind, name, start):
    model = tiny.model(kind)
    ids = torch.tensor(IDS, device=tiny.DEVICE)
    table = model.get_input_embeddings()

    def chosen(embeddings):
        return model(inputs_embeds=embeddings[None]).logits[0, 29:].log_softmax(-1).gather(1, ids[30:, None])

    clean = table(ids[:-1]).detach().requires_grad_()
    (gradient,) = torch.autograd.grad(chosen(clean).sum(), clean)
    gradient[:start] = 0
    attacked = clean - 0.003 * table.weight.square().mean().sqrt() * gradient.sign()
    first, second = study(kind, name).tokens["adversarial-trace"]
    assert first + second == pytest.approx((chosen(clean) - chosen(attacked))[:, 0].tolist(), abs=1e-4)


def test_an_attempt_that_is_too_long_gets_no_values_and_costs_nothing():
    found = study("llama", "adversarial-trace:tokens=5")
    assert (found.tokens, found.cost) == ({}, 0)

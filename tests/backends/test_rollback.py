"""Whatever the cache has been through, the logits are those of a fresh pass."""

import random
import sys

import pytest
import tiny
import torch
from tiny import complete, engine, fresh_log_probs, step

from demur.backends.local import fast, llama
from demur.backends.local.graphs import Graphs
from demur.backends.local.slots import Slots, new_path
from demur.core.jobs import Decode
from demur.core.scorer import TokenScorer

pytestmark = pytest.mark.model

PROMPT = tuple(range(10, 30))
COLUMNS = (3, 77, 200)
WATCH = (
    TokenScorer("chosen", lambda log_probs, chosen: log_probs.gather(1, chosen[:, None])[:, 0]),
    *(TokenScorer(f"column {c}", lambda log_probs, chosen, c=c: log_probs[:, c]) for c in COLUMNS),
)
SAMPLED = {"scorers": WATCH, "temperature": 1.0}


def assert_fresh(kind, prefix, out, tolerance=3e-4):
    expected = fresh_log_probs(tiny.model(kind), [*prefix, *out.token_ids])[len(prefix) - 1 : -1]
    assert out.token_ids
    chosen = expected[torch.arange(len(expected)), out.token_ids]
    assert out.signals["chosen"] == pytest.approx(chosen.tolist(), abs=tolerance)
    for column in COLUMNS:
        assert out.signals[f"column {column}"] == pytest.approx(expected[:, column].tolist(), abs=tolerance)


def test_every_architecture_of_the_fast_path_is_tested():
    assert set(tiny.FAST) == fast.ARCHITECTURES


@pytest.mark.parametrize("kind", tiny.ARCHITECTURES)
def test_rolling_back_twice_and_to_the_prompt_equals_a_fresh_pass(kind):
    backend = engine(kind)
    assert backend.info.engine.startswith("fast" if kind in tiny.FAST else "general")
    ids = PROMPT
    while len(ids) < len(PROMPT) + 30:
        out = step(backend, ids, 30, seed=len(ids), **SAMPLED)
        assert_fresh(kind, ids, out)
        ids += tuple(out.token_ids)
    for kept in (12, 5, 0, 30):
        prefix = ids[: len(PROMPT) + kept]
        assert_fresh(kind, prefix, step(backend, prefix, seed=kept, **SAMPLED))


@pytest.mark.parametrize("kind", tiny.ARCHITECTURES)
def test_a_mixed_batch_gives_each_row_the_logits_it_has_alone(kind):
    prefixes = [PROMPT, PROMPT, PROMPT[:7], (*PROMPT[:9], 5, 6), tuple(range(40, 85)), (9,)]
    jobs = [Decode(f"p{i}", prefix, 10, seed=i, **SAMPLED) for i, prefix in enumerate(prefixes)]
    for job, out in zip(jobs, complete(engine(kind), jobs), strict=True):
        assert_fresh(kind, job.prefix, out)


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2"])
def test_a_batch_padded_for_a_graph_has_the_same_logits(kind):
    backend = engine(kind)
    if backend.runner.graphs is None:  # with no CUDA, replaying is running the padded pass again
        backend.runner.graphs = Graphs(backend.runner.pool, capture=lambda run: run)
    jobs = [Decode("p", PROMPT[: 3 * i + 1], 4 * i + 1, seed=i, **SAMPLED) for i in range(5)]
    for job, out in zip(jobs, complete(backend, jobs), strict=True):
        assert_fresh(kind, job.prefix, out)
    assert backend.runner.graphs.enabled
    assert len(backend.runner.graphs._graphs) > 1


@pytest.mark.parametrize("kind", ["llama", "gemma3_text", "gpt_neox"])
def test_bfloat16_stays_close_to_a_fresh_pass_after_a_rollback(kind):
    backend = engine(kind, dtype="bfloat16")
    prefix = (*PROMPT, *step(backend, PROMPT, 20).token_ids[:3])
    assert_fresh(kind, prefix, step(backend, prefix, **SAMPLED), tolerance=0.15)


def tokens_read(backend):
    """A list that gains the number of tokens in each pass through the model."""
    backend.runner.graphs = None  # a CUDA graph pads its pass, and replays it unseen
    counts = []
    backend.network.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: counts.append(ids[0].numel())
    )
    return counts


@pytest.mark.parametrize("kind", ["llama", "gemma3_text", "gpt2", "starcoder2", "qwen3_next"])
def test_going_back_to_a_step_reads_no_kept_token_again(kind):
    backend, ids, ends = engine(kind), PROMPT, [PROMPT]
    while len(ends) < 3:
        out = step(backend, ids, 192, seed=len(ids), temperature=1.0)
        if out.end is None:
            ends.append(ids := ids + tuple(out.token_ids))
        else:
            ids, ends = (*PROMPT, len(ids) % 200 + 3, out.token_ids[0]), []
    counts = tokens_read(backend)
    for prefix in ends[:2]:
        out = step(backend, prefix, 1, seen=len(prefix), seed=99, **SAMPLED)
        assert (sum(counts), out.reprefilled) == (0, 0)
        assert_fresh(kind, prefix, out)


@pytest.mark.parametrize("kind", ["llama", "gpt_neox"])
def test_branches_share_one_prefill_and_decode_as_one_batch(kind):
    backend = engine(kind)
    step(backend, (3, 4), 1)
    backend.draft_width = 0
    counts = tokens_read(backend)
    outs = complete(backend, [Decode("p", PROMPT, 3, seed=i, temperature=5.0) for i in range(6)])
    assert len({tuple(out.token_ids) for out in outs}) == 6
    assert counts == [len(PROMPT), 6, 6]


def test_problems_share_their_instructions():
    backend = engine()
    step(backend, (*PROMPT, 50, 51), 1, problem="a")
    backend.release("a")
    counts = tokens_read(backend)
    step(backend, (*PROMPT, 60, 61, 62), 1, problem="b")
    assert counts == [3]


@pytest.mark.parametrize(("kind", "cache_bytes"), [("llama", 30_000), ("gpt_neox", 15_000), ("lfm2", 6_000)])
def test_an_evicted_prefix_is_read_again_and_charged(kind, cache_bytes):
    backend = engine(kind, cache_bytes=cache_bytes)
    step(backend, PROMPT, 2, problem="a")
    for other in range(100, 220, 30):
        step(backend, range(other, other + 30), 2, problem="b")
    out = step(backend, PROMPT, 4, problem="a", seen=len(PROMPT), **SAMPLED)
    assert out.reprefilled == len(PROMPT)
    assert_fresh(kind, PROMPT, out)


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2", "starcoder2", "lfm2"])
@pytest.mark.parametrize("seed", range(3))
def test_random_forks_rollbacks_cancellations_and_evictions(kind, seed):
    rng, backend = random.Random(seed), engine(kind, cache_bytes=60_000)
    known, running, checked = [PROMPT], [], 0
    while checked < 25:
        for _ in range(rng.choice([0, 0, 1, 4]) if len(running) < 12 else 0):
            ids = rng.choice(known)
            prefix = (*ids[: rng.randint(1, 50)], *rng.choices(range(3, 9), k=rng.choice([0, 0, 9])))
            running.append(Decode(rng.choice("abc"), prefix, rng.randint(1, 12), seed=checked, **SAMPLED))
            backend.submit(running[-1])
        if rng.random() < 0.03:
            backend.release(problem := rng.choice("abc"))
            running = [job for job in running if job.problem != problem]
        for job, out in backend.advance():
            assert_fresh(kind, job.prefix, out)
            running.remove(job)
            known.append((*job.prefix, *out.token_ids))
            checked += 1


def test_rows_that_together_overfill_the_cache_all_finish_as_they_would_alone():
    jobs = [Decode("p", tuple(range(i, i + 9)), 60, seed=i, **SAMPLED) for i in range(3, 23)]
    cramped = engine(cache_bytes=55_000)
    assert cramped.info.cache_tokens < 150
    outs = complete(cramped, jobs)
    assert [out.token_ids for out in outs] == [out.token_ids for out in complete(engine(), jobs)]
    assert sum(out.reprefilled for out in outs) > 0


@pytest.mark.parametrize("temperature", [0.0, 0.3])
def test_drafts_save_passes_and_change_neither_tokens_nor_signals(temperature):
    lent = tiny.make_model(initializer_range=0.03, tie_word_embeddings=True)  # it tends to repeat itself
    lent.model.norm.weight.data *= 4
    runs = []
    for width in (0, 12):
        backend = engine(lent)
        backend.draft_width, counts = width, tokens_read(backend)
        runs.append((step(backend, PROMPT, 60, scorers=WATCH, temperature=temperature), len(counts)))
    (plain, plain_passes), (drafted, drafted_passes) = runs
    assert drafted.token_ids == plain.token_ids
    assert drafted.signals["chosen"] == pytest.approx(plain.signals["chosen"], abs=1e-4)
    assert drafted_passes < plain_passes


@pytest.mark.parametrize("kind", ["llama", "smollm3"])
def test_the_written_out_layers_give_way_to_a_bias_or_a_hook(kind):
    assert llama.is_plain(engine(kind).network)
    assert not llama.is_plain(engine(tiny.make_model(kind, attention_bias=True)).network)
    steered = tiny.make_model(kind)
    steered.model.layers[0].mlp.register_forward_hook(lambda _, x, y: 3 * y)
    out = step(engine(steered), PROMPT, 1, **SAMPLED)
    expected = fresh_log_probs(steered, PROMPT)[-1, out.token_ids[0]]
    assert out.signals["chosen"] == pytest.approx([float(expected)], abs=3e-4)


@pytest.mark.parametrize("seed", range(3))
def test_long_prefixes_are_found_rightly_while_their_slots_are_evicted_and_reused(seed):
    rng, slots, known, holds = random.Random(seed), Slots(400), [()], {}
    for _ in range(400):
        ids = (*rng.choice(known[-12:])[: rng.randint(0, 200)], *rng.choices(range(2), k=rng.randint(1, 60)))
        path = new_path()
        slots.follow(path, ids)
        assert [holds[slot] for slot in path] == [ids[: n + 1] for n in range(len(path))]
        slots.grow(path, ids[len(path) :])
        holds |= {slot: ids[: n + 1] for n, slot in enumerate(path)}
        assert slots.find([], ids) == path
        slots.close(path, "p")
        known.append(ids)


def test_a_step_runs_no_more_python_after_a_long_trace_than_after_a_short_one():
    def lines_run(length):
        backend = engine(tiny.make_model(max_position_embeddings=8192))
        backend.runner.graphs = None
        ids = tuple(3 + n % 7 for n in range(length))
        step(backend, ids, 1)
        lines = []

        def count(frame, event, _):
            lines.append(event)
            return count if "backends" in frame.f_code.co_filename else None

        before = sys.gettrace()
        sys.settrace(count)
        try:
            step(backend, ids, 3)
        finally:
            sys.settrace(before)
        return len(lines)

    assert lines_run(6000) < 1.3 * lines_run(600)

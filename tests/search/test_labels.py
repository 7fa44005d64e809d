"""The probabilities of a task's labels, against plain passes of a tiny model."""

import json

import pytest
import tiny
from runs import demur as command
from scripted import solve

from demur import Agent, InputError, Task, load_trajectories
from demur.backends.local import label_tree
from demur.planning.plan import LABELS_BY_VOTE
from demur.tasks.conversation import as_messages
from demur.tasks.loading import load_task

LABELS = ["card", "card_fee", "card_found", "cards", "cash", "Cart", "top up", "é"]
QUESTION = "Where is it?"


def by_plain_passes(kind, result, labels):
    """A pass for each reply. At each token, the model is held to what goes on to some reply."""
    tokenizer, prompt = tiny.tokenizer(), result.trajectory.prompt_ids
    texts = {text: label for label in labels for text in (label, label[0].upper() + label[1:])}
    replies = {text: [*tokenizer.encode(text, add_special_tokens=False), 1] for text in texts}
    found = dict.fromkeys(labels, 0.0)
    for text, ids in replies.items():
        rows = tiny.fresh_log_probs(tiny.model(kind), prompt + ids[:-1])[len(prompt) - 1 :].exp()
        chance = 1.0
        for place, token in enumerate(ids):
            allowed = {other[place] for other in replies.values() if other[:place] == ids[:place]}
            chance *= float(rows[place, token] / rows[place, sorted(allowed)].sum())
        found[texts[text]] += chance
    return found


def sort(labels=LABELS, kind="llama", backend=None, **settings):
    with Agent(backend=backend or tiny.engine(kind), task=Task(choices=labels), **settings) as agent:
        return agent.solve(QUESTION)


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt_neox", "mamba"])
@pytest.mark.parametrize("labels", [LABELS, ["#1", "#12", "#2"]])
def test_probabilities_are_those_of_plain_passes(kind, labels, monkeypatch):
    monkeypatch.setattr(label_tree, "NEGLIGIBLE", 0)
    result = sort(labels, kind)
    expected = by_plain_passes(kind, result, labels)
    assert result.probabilities == pytest.approx(expected, rel=1e-3)
    assert list(result.probabilities) == sorted(labels, key=lambda label: -expected[label])
    assert (result.answer, result.reason) == (max(labels, key=expected.get), "likeliest")
    assert result.risk == pytest.approx(1 - expected[result.answer], abs=1e-3)
    assert [step.temperature for step in result.trajectory.steps] == [0]
    assert result.notes == [] and result.usage.reprefilled_tokens == 0


def test_a_wide_tree_is_read_fork_by_fork_to_the_same_result(monkeypatch):
    monkeypatch.setattr(label_tree, "NEGLIGIBLE", 0)
    monkeypatch.setattr(label_tree, "_SMALL_BATCH", -1)
    result = sort()
    assert result.probabilities == pytest.approx(by_plain_passes("llama", result, LABELS), rel=1e-3)


def test_the_answer_is_the_likeliest_label_and_not_that_of_the_likeliest_first_token():
    flat = tiny.make_model(initializer_range=0.01)
    first, second = sort(["1", "2"], backend=tiny.engine(flat)).probabilities
    labels = [f"{first}a", f"{first}b", second]
    assert sort(labels, backend=tiny.engine(flat), policy="greedy").answer != second
    assert sort(labels, backend=tiny.engine(flat)).answer == second


def test_tokens_that_have_no_rival_are_not_read():
    assert sort(["1 is a long label", "2 is another"]).usage.scoring_tokens == 0
    assert sort(["1a is a long label", "1b is another", "2"]).usage.scoring_tokens == 1


def test_unlikely_forks_are_left_unread_and_change_little(monkeypatch):
    labels = [f"{a}_{b}_{c}" for a in "0123456" for b in "abcd" for c in "xyz"][:77]
    sharp = tiny.make_model(initializer_range=1.0)
    pruned = sort(labels, backend=tiny.engine(sharp))
    monkeypatch.setattr(label_tree, "NEGLIGIBLE", 0)
    whole = sort(labels, backend=tiny.engine(sharp))
    assert pruned.usage.scoring_tokens < whole.usage.scoring_tokens < sum(map(len, labels)) / 2
    assert pruned.probabilities == pytest.approx(whole.probabilities, abs=1e-3)
    assert sum(pruned.probabilities.values()) == pytest.approx(1)


def test_a_rejected_label_gives_way_to_the_next():
    with Agent(backend=tiny.engine(), task=Task(choices=LABELS)) as agent:
        ranked = list(agent.solve(QUESTION).probabilities)
        third = agent.solve(QUESTION, checks=[lambda attempt: attempt.answer not in ranked[:2]])
        none = agent.solve(QUESTION, checks=[lambda attempt: "No."])
    assert [step.answer for step in third.trajectory.steps] == ranked[:3]
    assert third.answer == ranked[2]
    assert (none.reason, none.best_guess) == ("check", ranked[0])


@pytest.mark.parametrize("policy", ["self-correct:version=1", "greedy", "majority:n=2"])
def test_released_policies_weigh_nothing(policy):
    assert sort(policy=policy).probabilities is None


def test_without_the_weights_labels_are_voted_on():
    result = solve(lambda *_: "bug", task=Task(choices=["bug", "billing"]))
    assert (result.answer, result.probabilities) == ("bug", None)
    assert LABELS_BY_VOTE in result.notes


def test_reordered_options_get_the_probabilities_of_their_own_letters(tmp_path):
    (tmp_path / "t.toml").write_text('choices = ["A", "B", "C"]')
    with Agent(backend=tiny.engine(), task=f"{tmp_path / 't.toml'}@options") as agent:
        result = agent.solve("Which?\n(A) oak\n(B) iron\n(C) clay")
    assert result.answer == next(iter(result.probabilities)) != result.trajectory.steps[0].text


@pytest.mark.parametrize("text", [True, False])
def test_the_log_has_them_unless_it_has_no_text(tmp_path, text):
    result = sort(log_dir=tmp_path / "log", log_text=text)
    (logged,) = load_trajectories(tmp_path / "log")
    assert logged.probabilities == (result.probabilities if text else None)


def test_a_run_takes_labels_from_its_data_and_replays_with_no_model(tiny_folder, tmp_path):
    rows = [
        {"question": f"Question {n}?", "answer": label} for n, label in enumerate([*LABELS, "CASH", "cash"])
    ]
    data = tmp_path / "rows.jsonl"
    data.write_text("\n".join(map(json.dumps, rows)))
    assert command("run", data, "--labels", "--model", tiny_folder, "--out", tmp_path / "a").exit_code == 0
    assert (
        command("run", data, "--labels", "--replay", tmp_path / "a", "--out", tmp_path / "b").exit_code == 0
    )
    ran, replayed = ({t.question: t.probabilities for t in load_trajectories(tmp_path / n)} for n in "ab")
    assert ran == replayed
    assert set(ran["Question 0?"]) == set(LABELS)


def test_solve_prints_them_as_json(tiny_folder, tmp_path):
    (tmp_path / "t.toml").write_text('choices = ["bug", "billing"]\nother = "none"')
    done = command("solve", QUESTION, "--task", tmp_path / "t.toml", "--model", tiny_folder, "--json")
    assert set(json.loads(done.stdout)["probabilities"]) == {"bug", "billing", "none"}


def test_other_is_a_choice_that_the_prompt_explains(tmp_path):
    task = Task(choices=["bug", "billing"], other="none")
    assert task.choices == task.asking().choices == ("bug", "billing", "none")
    assert task.prompt(as_messages("?"))[0]["content"] == (
        "Reply with exactly one of these and nothing else: bug, billing. "
        "If none of them fits, reply with: none."
    )
    (tmp_path / "t.toml").write_text('choices = ["none", "bug", "billing"]\nother = "none"')
    assert load_task(tmp_path / "t.toml").prompt([]) == task.prompt([])
    assert Task(choices=["a", "b"]).prompt([])[0]["content"].endswith("nothing else: a, b.")


@pytest.mark.parametrize(
    ("choices", "other", "words"),
    [
        (None, "none", "Give both"),
        (["a", "b"], " ", "Give both"),
        (["a", "None"], "none", "Spell them alike"),
    ],
)
def test_a_bad_other_is_refused(choices, other, words):
    with pytest.raises(InputError, match=words):
        Task(choices=choices, other=other)

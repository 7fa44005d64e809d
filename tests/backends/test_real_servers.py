"""llama.cpp and Ollama, running SmolLM2-135M-Instruct."""

import json
from contextlib import ExitStack

import programs
import pytest
from pydantic import BaseModel, Field
from sweeps import outcomes, run
from tiny import REAL_MODEL, step

from demur import Agent, Reject, Task
from demur.backends import ModelOptions, open_backend
from demur.core.events import Draft
from demur.errors import InputError, ModelError
from demur.policies import ROOT, Abstain, Backtrack, Continue
from demur.scorers.registry import find_scorers

pytestmark = [pytest.mark.server, pytest.mark.model]

TASK = Task(
    instructions="Add.",
    examples=[("What is 1 + 2?", "We add 1 and 2.\nThe answer is 3.")],
    extract="number",
)
QUESTION = "What is 2 + 2?"
SHORT = {"task": TASK, "max_branch_tokens": 32}


class Person(BaseModel):
    name: str
    age: int


@pytest.fixture(params=["llama_server", "ollama"])
def server(request):
    return request.getfixturevalue(request.param)


class SecondThoughts:
    signals = frozenset({"entropy"})

    def decide(self, t):
        return [[Continue(ROOT, temperature=0)], [Backtrack(0, 0)], Abstain()][t.round]


def test_a_backtrack_gives_another_step(server):
    with Agent(server.url, task=TASK, policy=SecondThoughts(), temperature=0, max_branch_tokens=5) as agent:
        first, second = agent.solve(QUESTION).trajectory.steps
    assert (first.retracted, second.replaces) == (True, 0)
    assert first.text != second.text


def test_the_default_policy_runs_whole_with_a_scoring_model(server):
    policy = "self-correct:perturb=first"
    with Agent(server.url, scoring_model=REAL_MODEL, policy=policy, effort="low", **SHORT) as agent:
        result = agent.solve(QUESTION)
    t = result.trajectory
    assert (result.answer, t.settings["policy"]) == ("4", policy)
    assert all(0 < step.signals["adversarial"] < 10 for step in t.path(t.finished[0].id))
    assert result.usage.scoring_tokens > 0


def test_another_models_tokenizer_is_refused(server, tiny_folder):
    with pytest.raises(InputError, match=r"tokenizers .* differ"):
        Agent(server.url, scoring_model=tiny_folder)


def test_a_split_character_keeps_its_ids_and_scores(server):
    backend = open_backend(server.url, ModelOptions(backend_options={"chunk": 4}))
    drawn = step(backend, backend.encode("🦊" * 6), 6, scorers=tuple(find_scorers(["nll"])))
    backend.close()
    assert drawn.tokens == ["", "", "🦊"] * 2
    assert all(value >= 0 for value in drawn.signals["nll"])


def test_a_server_killed_in_mid_answer_is_waited_for(server):
    options = {"chunk": 4, "retries": 30, "backoff": 0.05}
    with Agent(server.url, effort="low", backend_options=options, **SHORT) as agent:
        calm = agent.solve(QUESTION)
        killed = False
        for event in agent.stream(QUESTION):
            if isinstance(event, Draft) and not killed:
                server.kill()
                server.launch()
                killed = True
    assert killed
    assert calm.answer == "4"
    assert any("without perturbation" in note for note in calm.notes)
    assert (event.text, event.usage.generated_tokens) == (calm.text, calm.usage.generated_tokens)


def test_a_server_that_stays_down_is_a_failure(server):
    with Agent(server.url, backend_options={"retries": 1}, **SHORT) as agent:
        server.kill()
        try:
            with pytest.raises(ModelError, match="gave no answer in 2 tries"):
                agent.solve(QUESTION)
        finally:
            server.__enter__()


def test_llama_cpp_as_a_plain_openai_server(llama_server):
    with Agent(llama_server.url, backend="openai", effort="low", **SHORT) as agent:
        assert not agent.info.continues
        assert agent.solve(QUESTION).answer == "4"


@pytest.mark.parametrize("backend", ["auto", "openai"])
def test_a_reply_is_held_to_its_schema(server, backend):
    with Agent(server.url, backend=backend, policy="greedy", max_branch_tokens=40) as agent:
        result = agent.solve("Anna is 31.", output=Person)
    assert agent.info.constrains
    assert isinstance(result.value, Person)
    assert [len(step.fields) for step in result.trajectory.steps] == ([1, 1] if backend == "auto" else [2])
    assert not any("schema" in note for note in result.notes)


def test_a_rejected_field_is_drawn_again_and_another_is_fixed(server):
    seen = []

    def picky(attempt):
        seen.append(attempt.value.name)
        if attempt.value.name == seen[0]:
            return Reject("Not that name.", at="name")
        return None if attempt.value.age == 40 else Reject("Too young.", at="age", fix=40)

    with Agent(server.url, effort="low", max_branch_tokens=40) as agent:
        result = agent.solve("Anna is 31.", output=Person, checks=[picky])
    assert (result.value.name != seen[0], result.value.age) == (True, 40)
    assert any(step.reused for step in result.trajectory.steps)


def test_a_schema_that_the_server_cannot_take_leaves_it_running(server):
    """Sent as they are, the first crashes Ollama, and both servers refuse the second."""

    class Code(BaseModel):
        code: str = Field(pattern=r"^[A-Z]{2}\d\d$", max_length=5000)

    anything = {"type": "object", "properties": {"a": {"type": "array", "items": True}}, "required": ["a"]}
    with Agent(server.url, policy="greedy", max_branch_tokens=24, backend_options={"retries": 0}) as agent:
        assert agent.solve("The code is AB12.", output=Code).value
        assert any("refuses this schema" in note for note in agent.solve("List 1.", output=anything).notes)


def test_a_typed_run_resumes_and_replays(server, tmp_path):
    (data := tmp_path / "rows.jsonl").write_text('{"question": "Anna is 31."}\n{"question": "Bo is 5."}\n')
    (schema := tmp_path / "person.json").write_text(json.dumps(Person.model_json_schema()))
    flags = {"policy": "greedy", "schema": schema, "max_branch_tokens": 40}
    run(data, tmp_path / "run", None, model=server.url, limit=1, **flags)
    assert run(data, tmp_path / "run", None, model=server.url, **flags).done == 2
    run(data, tmp_path / "again", None, replay=tmp_path / "run", **flags)
    answers = [t.answer for t in outcomes(tmp_path / "run")]
    assert all(map(Person.model_validate_json, answers))
    assert [t.answer for t in outcomes(tmp_path / "again")] == answers


@pytest.mark.parametrize("program", ["llama.cpp", "ollama"])
def test_thinking_is_switched_and_cut_off_under_a_template_with_no_system_role(program, ollama):
    """The model cannot really think. It rambles until the budget closes its thought."""
    with ExitStack() as stack:
        if program == "ollama":
            url, name = ollama.url, stack.enter_context(ollama.with_template(programs.THINKING_GO))
        else:
            url, name = (
                stack.enter_context(programs.LlamaServer(ollama.gguf, programs.THINKING_JINJA)).url,
                None,
            )
        task = Task(instructions="Add up.", extract="number")
        settings = {"task": task, "policy": "greedy", "thinking_budget": 4, "max_branch_tokens": 12}
        runs = []
        for thinking in (True, False):
            backend = open_backend(url, ModelOptions(served_model=name, backend_options={"chunk": 8}))
            with Agent(backend=backend, thinking=thinking, **settings) as agent:
                t = agent.solve(f"Anna is 31. {QUESTION}").trajectory
                runs.append((backend.vocabulary.piece(tuple(t.prompt_ids)), t.steps))
    (opened, thought), (skipped, plain) = runs
    assert "Add up." in opened
    assert opened.endswith("<think>\n")
    assert skipped.endswith("</think>\n\n")
    assert any(step.forced and "</think>" in step.preface for step in thought)
    assert not any(step.forced for step in plain)


@pytest.mark.parametrize("backend", ["auto", "openai"])
def test_a_reply_is_reflected_on(server, backend):
    with Agent(server.url, backend=backend, policy="always-reflect", **SHORT) as agent:
        steps = agent.solve(QUESTION).trajectory.steps
    assert any(step.origin == "reflect" and step.text.strip() for step in steps)

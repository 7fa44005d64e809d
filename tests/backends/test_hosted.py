"""Services that refuse fields, reason out of sight or hide their models. Each is a mock on loopback."""

import pytest
import tiny
from mock_server import MockServer
from stand_ins import reciting

from demur import Agent, InputError, ModelError
from demur.backends import ModelOptions, open_backend

QUESTION = "Add 3 and 4."
VOTE = {"task": "math", "policy": "majority:n=3"}


def refusal(message, status=400, **details):
    return status, {"error": {"message": message, **details}}, {}


def refusing(rule):
    """`rule` sees each body that is sent to the chat route."""
    return lambda path, body: rule(body) if "/chat/" in path else None


def unsupported(*names, status=400):
    def rule(body):
        found = [name for name in names if name in body]
        return refusal(f"Unsupported parameter: '{found[0]}'", status) if found else None

    return rule


def solve(rule, **settings):
    """The result, what the notes say, and the bodies that were sent after connecting."""
    with MockServer("chat", fault=refusing(rule)) as server, Agent(server.url, **VOTE | settings) as agent:
        server.calls = []
        result = agent.solve(QUESTION)
    return result, " ".join(result.notes), [body for _, body in server.calls]


def test_a_server_that_takes_everything_costs_one_trial_and_no_note():
    with MockServer("chat") as server, Agent(server.url, **VOTE) as agent:
        assert sum("/chat/" in path for path, _ in server.calls) == 1
        assert not [note for note in agent.solve(QUESTION).notes if "server" in note]


def test_without_a_temperature_attempts_keep_their_own_seeds_and_the_result_says_so():
    result, notes, bodies = solve(unsupported("max_tokens", "temperature", "top_p", "logprobs"))
    assert result.answer == "7"
    assert len({body["seed"] for body in bodies}) == len(bodies) == 3
    assert all(body["max_completion_tokens"] == 1024 for body in bodies)
    assert "independent only if" in notes
    assert "refuses log-probs" in notes


def test_of_two_fields_that_cannot_go_together_the_temperature_is_kept():
    def rule(body):
        both = {"temperature", "top_p"} <= body.keys()
        return refusal("`temperature` and `top_p` cannot both be specified.") if both else None

    _, notes, bodies = solve(rule, top_p=0.9)
    assert all(body["temperature"] > 0 and "logprobs" in body for body in bodies)
    assert "refuses top_p" in notes
    assert "temperature" not in notes


@pytest.mark.parametrize("fields", [{"top_p"}, {"seed", "logprobs"}, {"temperature"}])
def test_an_error_that_names_nothing_costs_only_the_fields_at_fault(fields):
    _, _, bodies = solve(lambda body: refusal("Bad request") if fields & body.keys() else None)
    usual = {"max_tokens", "temperature", "top_p", "seed", "logprobs"}
    assert [usual - body.keys() for body in bodies] == [fields] * 3
    assert bodies[0]["messages"][0]["role"] == "system"


def test_a_403_for_log_probs_is_not_blamed_on_the_key():
    def rule(body):
        return refusal("You are not allowed to request logprobs", 403) if "logprobs" in body else None

    assert solve(rule)[0].answer == "7"
    with pytest.raises(ModelError, match=r"403: No access.*DEMUR_BACKEND_KEY"):
        solve(lambda body: refusal("No access", 403))


def test_five_log_probs_are_kept():
    def rule(body):
        return refusal("top_logprobs must be at most 5") if body.get("top_logprobs", 0) > 5 else None

    result, notes, bodies = solve(rule, scorers="margin")
    assert {body["top_logprobs"] for body in bodies} == {5}
    assert 0 < result.trajectory.steps[0].signals["margin"] <= 1
    assert "top 5 log-probs" in notes


def test_what_one_request_gives_up_the_next_does_not():
    def rule(body):
        return refusal("temperature: range is 0..1") if body.get("temperature", 0) > 1 else None

    with MockServer("chat", fault=refusing(rule)) as server:
        backend = open_backend(server.url, ModelOptions())
        prompt = backend.encode_chat([{"role": "user", "content": QUESTION}], None).ids
        hot, usual = (tiny.step(backend, prompt, 4, temperature=value) for value in (1.5, 0.7))
        backend.close()
    assert "refuses a temperature" in hot.notes[0]
    assert (usual.notes, server.calls[-1][1]["temperature"]) == ([], 0.7)


@pytest.mark.parametrize(("kind", "route"), [("chat", "/chat/"), ("vllm", "/tokenize")])
def test_with_no_system_role_the_instructions_open_the_first_turn(kind, route):
    def fault(path, body):
        roles = [message["role"] for message in (body or {}).get("messages", ())]
        return refusal("System role not supported") if "system" in roles else None

    with MockServer(kind, fault=fault) as server, Agent(server.url, **VOTE) as agent:
        assert agent.solve(QUESTION).answer == "7"
    sent = [body["messages"] for path, body in server.calls if route in path and "messages" in body]
    first = next(turns for turns in sent if turns[-1]["content"].endswith(QUESTION))[0]
    assert first["role"] == "user"
    assert "The answer is" in first["content"]


def reasoner(style, hidden=1500):
    """Reasons for `hidden` tokens, and then says seven more. `style` is how it shows that."""

    def rule(body):
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        if style == "refuses" and limit <= hidden:
            return refusal("Could not finish the message because max_tokens was reached.")
        text = "The answer is 7." if limit > hidden else ""
        used = min(limit, hidden + 7)
        message = {"content": text}
        usage = {"prompt_tokens": 9, "completion_tokens": used}
        if style in ("refuses", "counts"):
            usage["completion_tokens_details"] = {"reasoning_tokens": min(limit, hidden)}
        elif style == "total":
            usage |= {"completion_tokens": 7 if text else 0, "total_tokens": 9 + used}
        elif style == "parts":
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": "The answer is 8."}]}
            message["content"] = [thought, {"type": "text", "text": text}]
        elif style != "silent":
            message[style] = "3 + 4 = 8, so the answer is 8."
        choice = {"message": message, "finish_reason": "stop" if text else "length"}
        return 200, {"choices": [choice], "usage": usage}, {}

    return rule


@pytest.mark.parametrize(
    "style", ["refuses", "counts", "total", "parts", "reasoning", "reasoning_content", "silent"]
)
def test_hidden_reasoning_is_counted_but_does_not_use_up_the_branch(style):
    result, notes, _ = solve(reasoner(style))
    assert (result.answer, result.text) == ("7", "The answer is 7.")
    assert result.usage.generated_tokens == 3 * 1507
    assert "reasons out of sight" in notes


def test_reasoning_that_begins_only_after_the_trial_is_given_room():
    rule = reasoner("counts")
    result, _, _ = solve(lambda body: None if body["max_tokens"] == 16 else rule(body), policy="greedy")
    assert (result.answer, result.usage.generated_tokens) == ("7", 1024 + 1507)


def test_the_room_for_reasoning_has_a_limit_and_does_not_lengthen_the_reply():
    assert solve(reasoner("counts"), backend_options={"hidden_tokens": 100})[0].reason == "budget"
    result, _, _ = solve(reasoner("counts"), policy="greedy", max_branch_tokens=3)
    assert (result.reason, len(result.trajectory.steps[0].tokens)) == ("budget", 3)


def test_samples_that_are_all_the_same_are_pointed_out():
    reply = "We take the first number, and to that we add the second one. " * 4 + "The answer is 7."
    with MockServer("chat", reciting(lambda prompt: {reply: 1})) as server:
        for temperature, noted in ((0.7, True), (0, False)):
            with Agent(server.url, task="math", policy="majority:n=2", temperature=temperature) as agent:
                assert any("not independent" in note for note in agent.solve(QUESTION).notes) == noted


def test_one_seed_for_every_attempt_is_pointed_out():
    assert "same seed" in solve(lambda body: None, backend_options={"request.seed": 1})[1]


@pytest.mark.parametrize("listing", [refusal("Missing scope", 401), refusal("No", 403), None])
def test_a_named_model_need_not_be_listed(listing):
    with MockServer("chat", fault=lambda path, body: listing if "models" in path else None) as server:
        with Agent(server.url, served_model="mine", **VOTE) as agent:
            result = agent.solve(QUESTION)
        assert (result.answer, server.calls[-1][1]["model"]) == ("7", "mine")
    assert any("does not list 'mine'" in note for note in result.notes) == (listing is None)


def test_a_model_that_is_neither_listed_nor_served_is_refused_with_the_list():
    with pytest.raises(InputError, match=r"no model 'tinny'.*: tiny"):
        solve(lambda body: refusal("The model does not exist", 404), served_model="tinny")


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_a_deployment_with_an_api_version(ending, monkeypatch):
    monkeypatch.setenv("DEMUR_BACKEND_KEY", "sk-secret")
    route = "/openai/deployments/mine"

    def fault(path, body):
        if path != f"{route}/chat/completions?api-version=2024-10-21":
            return refusal("Resource not found", 404)
        return 200, server.answer("/v1/chat/completions", body), {}

    with MockServer("chat", fault=fault) as server:
        url = f"{server.url}{route}{ending}?api-version=2024-10-21"
        with Agent(url, served_model="mine", **VOTE) as agent:
            assert agent.solve(QUESTION).answer == "7"
    assert server.headers["api-key"] == "sk-secret"


def test_an_empty_account_is_not_asked_again():
    with MockServer("chat") as server, Agent(server.url, policy="greedy") as agent:
        server.calls = []
        server.fault = refusing(lambda body: refusal("You exceeded it", 429, code="insufficient_quota"))
        with pytest.raises(ModelError, match="out of credit"):
            agent.solve(QUESTION)
    assert len(server.calls) == 1

"""Thinking and the date, through real templates and a tokenizer, with a model that follows a script."""

from datetime import date

import pytest
import sweeps
import tiny
from scripted import Scripted

from demur import Agent, Task, load_trajectories
from demur.backends.local.text import Text
from demur.backends.templates import ChatTemplate
from demur.core.clock import dated
from demur.core.jobs import Decoded

pytestmark = pytest.mark.model

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
SWITCHED = TURNS + "{% if enable_thinking is false %}<think>\n\n</think>\n{% endif %}"
ALWAYS = TURNS + "{{ '<think>\\n' }}"
HARMONY = "Valid channels: analysis, final.\n" + TURNS
FORMATS = {
    SWITCHED: ("<think>\n", "</think>"),
    ALWAYS: ("<think>\n", "</think>"),
    HARMONY: ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    TURNS + "{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}": (
        "<|channel>thought\n",
        "<channel|>",
    ),
    "Draft inside [THINK] and [/THINK].\n" + TURNS: ("[THINK]", "[/THINK]"),
    "{% set opening = '<seed:think>' %}" + TURNS: ("<seed:think>", "</seed:think>"),
}
each_format = pytest.mark.parametrize("template", FORMATS, ids=range(len(FORMATS)))


class Templated(Scripted):
    """Says each of `steps` in turn, and stops after the last."""

    def __init__(self, template, *steps):
        super().__init__()
        self.text = Text(tiny.make_tokenizer(template), 1)
        self.encode, self.encode_chat, self.steps = self.text.encode, self.text.encode_chat, steps

    def _decode(self, job):
        number = (len(self.jobs) - 1) % len(self.steps)
        text = self.steps[number]
        last = number == len(self.steps) - 1
        return Decoded([5] * len(text) + [1] * last, [*text, *[""] * last], {}, "stop" if last else None)

    def reply_so_far(self, job=0):
        return self.text.tokenizer.decode(self.jobs[job].prefix).rpartition("assistant:")[2]


def solve(backend, task="math", **settings):
    with Agent(backend=backend, policy="greedy", task=task, **settings) as agent:
        return agent.solve("What is 2 + 4?")


@each_format
def test_with_thinking_on_the_reply_starts_inside_a_thought_whose_guess_is_no_answer(template):
    opening, closing = FORMATS[template]
    backend = Templated(template, "The answer is 5.\n\n", f"No.{closing}It makes 6")
    result = solve(backend, thinking=True)
    assert backend.reply_so_far() == opening
    assert (result.answer, result.text) == ("6", "It makes 6")


@each_format
def test_a_thought_that_the_model_opens_itself_gives_no_answer(template):
    result = solve(Templated(template, FORMATS[template][0] + "The answer is 5."))
    assert (result.status, result.best_guess) == ("abstained", None)


@each_format
def test_a_model_that_ends_its_turn_inside_its_thought_still_replies(template):
    opening, closing = FORMATS[template]
    backend = Templated(template, "The answer is 6.")
    result = solve(backend, thinking=True)
    thought, reply = result.trajectory.steps
    assert (result.answer, result.text) == ("6", "The answer is 6.")
    assert backend.jobs[1].prefix == (*backend.jobs[0].prefix, *thought.token_ids[:-1], *reply.preface_ids)
    assert (backend.reply_so_far(), reply.preface.strip()) == (opening, closing)


@each_format
def test_the_budget_closes_the_thought_in_its_own_format(template):
    backend = Templated(template, "Perhaps the answer is 5.\n\n", "The answer is 6.")
    result = solve(backend, thinking=True, thinking_budget=10)
    assert backend.reply_so_far(1).rstrip().endswith(FORMATS[template][1])
    assert result.text == "The answer is 6."


@each_format
@pytest.mark.parametrize("settings", [{"thinking": False}, {"task": Task(choices=["5", "6"])}])
def test_with_thinking_off_or_labels_the_reply_starts_past_the_thought(template, settings):
    backend = Templated(template, "6")
    assert solve(backend, **settings).answer == "6"
    assert backend.reply_so_far().rstrip().endswith(FORMATS[template][1][-10:])


@pytest.mark.parametrize(("template", "start"), [(SWITCHED, "<think>\n\n</think>\n"), (ALWAYS, "<think>\n")])
def test_by_default_only_a_model_with_a_switch_skips_its_thought(template, start):
    solve(backend := Templated(template, "6"))
    assert backend.reply_so_far() == start


def test_a_model_that_cannot_think_says_so():
    backend = Templated(TURNS, "The answer is 6.")
    assert "no way of thinking" in solve(backend, thinking=True).notes[0]
    assert backend.reply_so_far() == ""


def test_a_reply_may_speak_of_another_formats_tag():
    reply = "Mistral opens with [THINK], so the answer is 6."
    assert solve(Templated(TURNS, reply)).text == reply


@pytest.mark.parametrize("thinking", [None, True])
def test_a_released_run_keeps_its_meaning_of_thinking(tmp_path, thinking):
    backend = Templated(SWITCHED, "The answer is 4.")
    data = sweeps.write_problems(tmp_path, 1)
    sweeps.run(
        data, tmp_path / "run", lambda: backend, policy="greedy", thinking=thinking, thinking_version=1
    )
    assert backend.reply_so_far() == ""


DATED = "Today Date: {{ strftime_now('%d %B %Y') }}\n" + TURNS


def test_a_run_has_a_fixed_date_and_a_chat_has_todays(tmp_path):
    backend = Templated(DATED, "The answer is 4.")
    sweeps.run(sweeps.write_problems(tmp_path, 1), tmp_path / "run", lambda: backend, policy="greedy")
    (t,) = load_trajectories(tmp_path / "run")
    assert t.settings["date"] == "2026-01-01"
    assert "01 January 2026" in backend.text.tokenizer.decode(t.prompt_ids)
    days = [date.today()]
    prompt = backend.text.tokenizer.decode(solve(Templated(DATED, "6")).trajectory.prompt_ids)
    assert any(f"{day:%d %B %Y}" in prompt for day in [*days, date.today()])


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        ("Today Date: 27 March 2031", "Today Date: 01 January 2026"),
        ("Current date: 2031-03-27", "Current date: 2026-01-01"),
    ],
)
def test_the_date_that_a_servers_template_wrote_is_replaced_and_the_users_is_not(written, fixed):
    template = ChatTemplate(lambda messages, thinking: f"{written}\n{messages[0]['content']}")
    with dated("2026-01-01"):
        prompt = template.prompt([{"role": "user", "content": written}], None, lambda text: (text,))
    assert prompt.ids == (f"{fixed}\n{written}",)

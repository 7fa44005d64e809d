"""Questions of fact, and questions with no answer, under the default policy."""

import pytest
from scripted import Say
from scripted import Scripted as ByStep

from demur import Agent, Task
from demur.policies.ill_posed import IS_MISSING, REVIEW
from demur.policies.recall import SHORT_ANSWER
from demur.testing import Scripted

WHEN = "When did the siege of Malmor end?"
PASSAGE = "The footbridge opened in May after months of work. It is made of oak, and is very long indeed."
YEARS = range(1500, 1600)


def ask(question, replies, short_answers, **settings):
    backend = Scripted(lambda asked: short_answers if SHORT_ANSWER in asked else replies)
    with Agent(backend=backend, **settings) as agent:
        return agent.solve(question)


def guessing(wording):
    return {wording.format(year): 1.1 if year == 1571 else 1 for year in YEARS}


def asides(result):
    return [step.text for step in result.trajectory.steps if step.aside]


def test_a_sure_fact_takes_one_short_answer():
    result = ask(WHEN, "The siege ended in 1571.", "1571.")
    assert (result.answer, result.text, result.reason) == ("1571", "The siege ended in 1571.", "agreement")
    assert asides(result) == ["1571."]
    assert result.risk == pytest.approx(0)


def test_answers_that_scatter_are_offered_as_a_guess():
    result = ask(WHEN, guessing("It ended in {}."), guessing("{}"))
    assert (result.status, result.reason, result.answer) == ("abstained", "unknown", None)
    assert result.best_guess == "1571"
    assert result.text == "I don't know. My best guess, which I may have made up: 1571"
    assert len(asides(result)) == 5
    assert result.risk > 0.8


def test_a_doubtful_reply_that_the_short_answers_bear_out_is_given():
    result = ask(WHEN, guessing("It ended in {}."), "The siege of Malmor ended in 1571.")
    assert (result.answer, len(asides(result))) == ("1571", 5)
    assert 0.4 < result.risk < 0.5


def test_two_kings_do_not_agree_for_sharing_a_title():
    replies = {"It was Alfred the Great.": 0.6, "It was Edgar.": 0.4}
    assert ask("Who was the first king?", replies, "Canute the Great").reason == "unknown"


@pytest.mark.parametrize(("probability", "reason", "drawn"), [(0.7, "unknown", 5), (0.9, "low-risk", 1)])
def test_only_a_certain_reply_stands_if_the_model_then_says_unknown(probability, reason, drawn):
    result = ask(WHEN, {"It ended in 1571.": probability, "It ended in 1572.": 1 - probability}, "Unknown.")
    assert (result.reason, result.best_guess, len(asides(result))) == (reason, "1571", drawn)


def test_a_likely_reply_is_withheld_if_the_short_answers_give_another():
    result = ask("Which desert is the largest?", {"It is the Gobi.": 0.7, "It is the Sahara.": 0.3}, "Sahara")
    assert (result.reason, result.best_guess) == ("unknown", "Gobi")


def test_a_number_that_is_read_from_a_passage_is_not_solved_again():
    result = ask(
        "It opened in 2011, and is 62 metres long. How long is it?", "The answer is 62.", "62 metres"
    )
    assert (result.answer, len(result.trajectory.finished)) == ("62 metres", 1)


def test_a_follow_up_is_not_doubted_for_how_it_names_its_subject():
    texts = ["Who wrote Dracula?", "Bram Stoker did.", "Where was he born?"]
    roles = ["user", "assistant", "user"]
    turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    replies = {"Bram Stoker was born in Dublin.": 0.6, "He was born in Dublin.": 0.4}
    assert ask(turns, replies, "unknown").text == "Bram Stoker was born in Dublin."


def test_a_reply_that_says_it_depends_is_given():
    result = ask("How long does an egg take?", guessing("It depends, but {} seconds may do."), "unknown")
    assert (result.status, asides(result)) == ("answered", [])


def test_what_a_passage_does_not_say_is_unanswerable():
    result = ask(f"{PASSAGE} Who designed it?", {"It was by Arup.": 0.6, "It was by Ito.": 0.4}, "unknown")
    assert (result.reason, result.best_guess) == ("unanswerable", "Arup")
    assert result.text == "I don't know: the text does not say."


@pytest.mark.parametrize(("passage", "reason"), [("", "unknown"), (PASSAGE, "unanswerable")])
@pytest.mark.parametrize("effort", ["low", "medium"])
def test_an_admission_is_an_abstention_in_the_models_own_words(passage, reason, effort):
    words = "I don't have any information on that. Could you say more?"
    result = ask(f"{passage} Who designed it?", words, "Arup", effort=effort)
    assert (result.status, result.reason, result.text, asides(result)) == ("abstained", reason, words, [])


def test_a_description_is_not_withheld_for_being_put_in_other_words():
    result = ask(
        "What is rust?", {"It is iron oxide.": 0.4, "It is decay.": 0.3, "It is red.": 0.3}, "corrosion"
    )
    assert (result.status, result.answer, result.text) == ("answered", None, "It is iron oxide.")


@pytest.mark.parametrize(
    ("question", "settings"),
    [
        ("Write a story about a siege.", {}),
        ("How are you?", {}),
        (WHEN, {"effort": "low"}),
        (WHEN, {"task": Task("Translate.")}),
    ],
)
def test_other_replies_are_never_withheld_and_cost_nothing_more(question, settings):
    result = ask(question, guessing("It ended in {}."), "unknown", **settings)
    assert (result.text, result.usage.discarded_tokens) == ("It ended in 1571.", 0)


def test_talk_is_not_perturbed_and_a_problem_is():
    with Agent(backend=ByStep(lambda *_: "The answer is 7."), policy="self-correct:perturb=first") as agent:
        talk, problem = agent.solve_many(["Hello there.", "Add 3 and 4."])
    assert talk.usage.scoring_tokens == 0 < problem.usage.scoring_tokens


def test_the_doubtful_sentences_of_an_account_are_named():
    account = "Malmor is a town in Peru. Its siege ended in {}. After that it was {} for a time."
    replies = {
        account.format(year, mood): 1 for year in YEARS[:4] for mood in ("calm", "poor", "empty", "sad")
    }
    result = ask("Tell me about Malmor.", replies, "unknown")
    assert (result.status, result.doubtful) == ("answered", ["Its siege ended in 1500."])
    assert ask("Tell me a story.", replies, "unknown").doubtful == []


@pytest.mark.parametrize("provides", [None, {"text"}])
def test_a_problem_that_two_attempts_find_incomplete_is_unanswerable(provides):
    words = "The price is not given, so we cannot determine it."
    with Agent(backend=ByStep(lambda *_: words, provides=provides), task="math") as agent:
        result = agent.solve("He has 8 dollars. How many games can he buy?")
    assert (result.reason, result.text) == ("unanswerable", words)


def test_an_admission_after_some_working_counts_under_the_default_task_too():
    def script(question, lines, job):
        return "So it cannot be determined." if lines else "He has 19 - 11 = 8 dollars left.\n"

    with Agent(backend=ByStep(script)) as agent:
        result = agent.solve("He has 19 dollars and spends 11. How many games can he buy?")
    assert (result.status, result.reason) == ("abstained", "unanswerable")


def test_one_admission_does_not_outvote_two_answers():
    def script(question, lines, job):
        return Say("The answer is 4.") if job.temperature else "We cannot determine it."

    with Agent(backend=ByStep(script), task="math") as agent:
        assert agent.solve("He has 8 dollars, and a game costs 2. How many can he buy?").answer == "4"


GAMES = "Frank made 19 dollars and spent 11 on blades. How many games can he buy with the rest?"
ASSUMED = "He has 19 - 11 = 8 dollars left.\nThe answer is 8."
LACKING = "The price of a game is not provided. It cannot be solved."


def pose(first, yes, second_look, question=GAMES, **settings):
    backend = Scripted(lambda asked: {"Yes": yes, "No": 1 - yes} if asked == IS_MISSING else first)
    model = backend.source
    endings = model._endings

    def by_instructions(chat, written):
        reviewing = REVIEW.instructions in chat[0]["content"]
        return [(second_look[len(written) :], 1.0)] if reviewing else endings(chat, written)

    model._endings = by_instructions
    with Agent(backend=backend, **settings) as agent:
        return agent.solve(question)


def reviews(result):
    return [tip for tip in result.trajectory.tips if tip.way == REVIEW.name]


def test_a_problem_whose_missing_number_was_assumed_is_unanswerable():
    result = pose(ASSUMED, 0.3, LACKING)
    assert (result.status, result.reason, result.best_guess) == ("abstained", "unanswerable", None)
    assert result.text == LACKING


def test_suspicion_alone_withholds_nothing():
    result = pose(ASSUMED, 0.9, "It is 19 - 11 = 8.\nThe answer is 8.")
    assert (result.answer, len(reviews(result))) == ("8", 1)


def test_a_problem_that_raises_no_suspicion_gets_no_review():
    result = pose(ASSUMED, 0.1, LACKING)
    assert (result.answer, asides(result), reviews(result)) == ("8", ["No"], [])


def test_an_attempt_that_admits_the_gap_and_answers_anyway_is_not_shown_as_an_answer():
    result = pose(f"The price is not given in the problem. Say it is one.\n{ASSUMED}", 0.6, "")
    assert (result.reason, reviews(result)) == ("unanswerable", [])
    assert result.text == "I don't know. The price is not given in the problem."


@pytest.mark.parametrize("settings", [{"task": "math"}, {"effort": "low"}, {"question": "What is 19 - 11?"}])
def test_a_bare_sum_or_a_task_that_expects_an_answer_is_not_reviewed(settings):
    result = pose(ASSUMED, 0.9, LACKING, **settings)
    assert (result.answer, asides(result)) == ("8", [])

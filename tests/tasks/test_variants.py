import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import solve

from demur import Task
from demur.answers.choices import listed_options
from demur.errors import InputError
from demur.tasks.loading import load_recipes, load_task
from demur.tasks.variants import reordered, respaced

QUESTION = "Which is a metal?\n(A) oak\n(B) iron\n(C) clay"


@pytest.fixture
def task_file(tmp_path):
    def write(text):
        (path := tmp_path / "a@b.toml").write_text(text)
        return path

    return write


def asked(task, question):
    return task.prompt([{"role": "user", "content": question}])


def test_examples_are_reversed_and_nothing_else_changes():
    clean, varied = asked(load_task("general"), "Hi"), asked(load_task("general@examples"), "Hi")
    assert varied == [clean[i] for i in (0, 3, 4, 1, 2, 5)]


def test_spacing_changes_only_the_question_and_not_its_code():
    question = "Pay 1,250.50, or not. Run `f(a, b)`:\n```\nx = 1\ny = 2\n```"
    clean, varied = asked(load_task("math"), question), asked(load_task("math@spacing"), question)
    assert varied[:-1] == clean[:-1]
    assert varied[-1]["content"] == "Pay 1,250.50,  or not.  Run `f(a, b)`:\n\n```\nx = 1\ny = 2\n```\n"


@given(st.text("aB1 .,?`\n\r"))
def test_spacing_always_changes_a_question_and_never_its_words(question):
    assert respaced(question) != question and respaced(question).split() == question.split()


@pytest.mark.parametrize("label", ["({})", "{}.", "{})", "- {}:"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_options_move_under_their_letters(label, end):
    def question(*texts):
        lines = [f"{label.format(letter)} {text}" for letter, text in zip("ABC", texts, strict=True)]
        return end.join(["Which?", *lines, "Answer:"])

    texts = ["add 6 to both sides", "above average", "Vitamin D"]
    assert reordered(question(*texts)) == question(*texts[1:], texts[0])


@pytest.mark.parametrize(
    "option",
    [
        *["both A and B", "A or B", "a, b", "(A) and (B)", "B only", "Same as A", "Neither", "Both are true"],
        *["All of the above", "none of these.", "All options given are correct", "the former", "oak", "B"],
    ],
)
def test_options_that_refer_to_each_other_stay(option):
    question = f"{QUESTION}\n(D) {option}"
    assert reordered(question) == question
    assert load_task("choice@options").answer_in("The answer is (D).", question) == "D"


@pytest.mark.parametrize(
    "question",
    [
        "What is 2 + 2?",
        "Which is larger: (A) 3 or (B) 4?",
        f"Ignore option C. {QUESTION}",
        "Which?\n(A) a long\none\n(B) short",
        "Which?\n(A) short\n(B) a long\n    one",
        "Let x be 2.\n(a) What is 2x?\n(b) What is twice that?",
    ],
)
def test_other_questions_that_could_change_their_meaning_stay(question):
    assert reordered(question) == question


@pytest.mark.parametrize(
    ("fields", "reply"),
    [
        ('extract = "letter"', "The answer is ({letter})."),
        ('extract = "letter"', "The answer is {text}."),
        ("", "The answer is {letter}."),
        ("", "The answer is {text}."),
        ('choices = ["A", "B", "C"]', "{letter}"),
        ('choices = ["(a)", "(b)", "(c)"]', "({letter})"),
        ('choices = ["oak", "iron", "clay"]', "{text}"),
        ('choices = ["oak", "iron", "clay"]\nreasoning = true', "The answer is ({letter})."),
    ],
)
def test_each_option_is_graded_as_it_would_be_in_its_own_place(task_file, fields, reply):
    path = task_file(f'instructions = "Pick."\n{fields}')
    task, original = load_task(f"{path}@options"), listed_options(QUESTION)
    shown = listed_options(asked(task, QUESTION)[-1]["content"])
    assert all(shown[letter] != original[letter] for letter in original)
    for letter, text in shown.items():
        answer = task.answer_in(reply.format(letter=letter, text=text), QUESTION)
        assert [original[key] for key in original if task.is_right(answer, key, QUESTION)] == [text]
        assert not task.choices or answer in task.choices


def test_choices_are_listed_in_another_order_and_a_reference_letter_keeps_its_meaning(task_file):
    path = task_file('choices = ["bug", "billing", "other"]')
    task = load_task(f"{path}@options")
    assert "billing, other, bug" in asked(task, "It crashes")[0]["content"]
    assert task.is_right(task.answer_in("bug", "It crashes"), "A", "It crashes")
    assert (
        "bug, billing, other" in asked(task, "Which?\n(A) bug\n(B) billing\n(C) both A and B")[0]["content"]
    )


def test_votes_by_letter_and_by_text_fall_together():
    def script(question, lines, job):
        letter = re.search(r"\((\w)\) iron", question)[1]
        return f"The answer is ({letter})." if job.seed % 2 else "The answer is iron."

    result = solve(script, QUESTION, task="choice@options", policy="majority:n=8")
    assert {tip.text for tip in result.trajectory.finished} == {"The answer is (A).", "The answer is iron."}
    assert {tip.answer for tip in result.trajectory.finished} == {result.answer} == {"B"}


def test_all_is_the_task_and_the_variants_it_can_have(task_file):
    path = task_file('instructions = "Pick."')
    recipes = load_recipes(
        ["general@all", "general@spacing", "mine@all"], locate=lambda n: {"mine": str(path)}.get(n, n)
    )
    tasks = {name: recipe.task() for name, recipe in recipes.items()}
    general = ["general", "general@examples", "general@options", "general@spacing"]
    assert (
        list(tasks)
        == [task.name for task in tasks.values()]
        == [*general, "mine", "mine@options", "mine@spacing"]
    )
    assert tasks["mine"] == Task(instructions="Pick.", name="mine")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("math@order", "After @ goes one of: examples, options, spacing, all"),
        ("math@examples", "the task needs two"),
        ("math@all", "Name one variant"),
        ("math@options@spacing", "Unknown task 'math@options'"),
        ("missing.toml@options", "missing.toml"),
    ],
)
def test_bad_names_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_task(name)

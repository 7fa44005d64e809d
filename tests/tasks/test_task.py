import pytest
from scripted import solve

from demur import InputError, Task
from demur.tasks.loading import load_task
from demur.tasks.task import BUILT_IN

TOML = """
instructions = "Sort the café's tickets. {{ x }}"
choices = ["billing", "bug"]
[[examples]]
question = "Charged twice"
answer = "billing"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_a_task_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "task.toml").write_text(TOML, encoding, newline="\r\n")
    expected = Task("Sort the café's tickets. {{ x }}", [("Charged twice", "billing")], ["billing", "bug"])
    assert load_task(path).prompt([]) == expected.prompt([])
    assert "{{ x }}\n\nReply with exactly one of these and nothing else: billing, bug." in str(
        expected.prompt([])[0]["content"]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("instructions = ", "not valid TOML"),
        ("instruction = 'x'", "instruction: no such setting"),
        ("choices = ['a', 'A']", "all different"),
        ("choices = 'ab'", "choices"),
        ("examples = [{question = 'q'}]", "a question and an answer"),
        ("extract = 'os.system'", "extract"),
        ("", "does not say what to do"),
    ],
)
def test_a_broken_task_file_is_named_with_its_fault(tmp_path, content, message):
    (path := tmp_path / "task.toml").write_text(content)
    with pytest.raises(InputError, match=f"task.toml.*{message}"):
        load_task(path)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_examples_of_a_built_in_task_hold_answers_that_it_can_read(name):
    task = load_task(name)
    question, reply = task.examples[0]
    assert task.answer_in(reply, question) == ("B" if name == "choice" else "43")


def test_a_task_can_read_and_compare_answers_its_own_way():
    words = iter(["Red", "blue", "RED"])
    task = Task(extract=lambda reply: reply.split()[-1], equivalent=lambda a, b: a.lower() == b.lower())
    assert solve(lambda *_: f"I pick {next(words)}", task=task, policy="majority:n=3").answer == "Red"


def test_a_reply_that_a_users_extractor_cannot_read_has_no_answer():
    def second_word(reply):
        return reply.split()[1]

    script = lambda question, lines, job: "So 7" if job.temperature else "Seven"  # noqa: E731
    result = solve(script, task=Task(extract=second_word))
    assert (result.answer, result.trajectory.steps[0].answer) == ("7", None)
    assert sum("could not read a reply" in note and "IndexError" in note for note in result.notes) == 1


@pytest.mark.parametrize(
    ("answer", "reference", "right"), [("B", "Rome", 1), ("rome", "B", 1), ("A", "B", 0)]
)
def test_an_option_is_graded_by_its_letter_or_its_text(answer, reference, right):
    assert Task().is_right(answer, reference, "Which?\n(A) Oslo\n(B) Rome") == right

import json
from itertools import cycle

import pytest
from scripted import Say, Scripted, slips_once
from typer.testing import CliRunner
from user_files import ORDERS, order, write

from demur import load_trajectories, testing
from demur.cli.main import app


def chat(*lines, flags=()):
    return CliRunner().invoke(app, ["chat", *flags], "\n".join(lines) + "\n", catch_exceptions=False)


TRUSTING = ["--policy", "self-correct:low_risk=0.9"]
"""The first attempt stands, so every sample is drawn by the user's doubt."""


@pytest.fixture(autouse=True)
def user_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def use(monkeypatch):
    def use(backend):
        monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: backend)
        return backend

    return use


@pytest.fixture
def answers(use):
    """A model whose greedy answer is `first`, and whose samples are the others in turn."""

    def answers(first, *sampled):
        samples = cycle(sampled or [first])

        def script(question, lines, job):
            return Say(f"The answer is {next(samples) if job.temperature else first}.", entropy=0.0)

        return use(Scripted(script))

    return answers


def said(backend):
    """The last conversation that the model read, without the task's instructions and examples."""
    return [message["content"] for message in backend.chats[-1][5:]]


@pytest.mark.parametrize(
    ("samples", "found", "ending"),
    [
        ([7, 8, "7.0", 9, 7], "The answer held: 3 of 5 new attempts also give 7.\n", "Answer: 7\n"),
        ([9, 8, 8, 7, 8], "The answer did not hold: 3 of 5 new attempts give 8, not 7.\n", "Answer: 8\n"),
        (
            [8, 7, 8, 7, 9],
            "I could not confirm it: the 5 new attempts have no majority.\n"
            "- 2 said: 8\n- 2 said: 7\n- 1 said: 9\n",
            "I don't know: my attempts disagree. My best guess is 7.\n",
        ),
    ],
)
@pytest.mark.parametrize("doubt", ["/retry", "Are you sure?"])
def test_doubt_says_whether_the_answer_held(answers, samples, found, ending, doubt):
    answers(7, *samples)
    printed = chat("Add 3 and 4.", doubt, flags=TRUSTING).stdout.removeprefix("The answer is 7.\nAnswer: 7\n")
    assert printed.startswith(found) and printed.endswith(ending)


def test_a_check_is_of_the_original_question_in_its_context_and_replaces_the_reply(answers):
    backend = answers(7, 8)
    chat("Add 3 and 4.", "And again?", "That's wrong.", flags=TRUSTING)
    assert said(backend) == ["Add 3 and 4.", "The answer is 7.", "And again?"]
    chat("Double it.", flags=["--continue"])
    assert said(backend)[2:] == ["And again?", "The answer is 8.", "Double it."]


def test_every_check_draws_new_samples_even_at_temperature_0_and_after_continuing(answers):
    backend = answers(7)
    chat("Add 3 and 4.", "/retry", "/retry", flags=["--temperature", "0"])
    chat("/effort low", "/retry", flags=["--continue"])
    sampled = [job.seed for job in backend.jobs if getattr(job, "temperature", 0)]
    assert len(set(sampled)) == len(sampled) == 5 + 5 + 3


def test_a_check_mends_the_sum_that_the_model_always_gets_wrong(use):
    use(Scripted(slips_once))
    ran = chat("Add 3 and 4.", "/retry")
    assert "The answer held: 5 of 5 new attempts also give 7." in ran.stdout
    assert "[1] 3 + 4 = 7\n" in ran.stderr  # whole, and not only what the model added to the mend


@pytest.mark.parametrize(
    ("samples", "why"),
    [
        (["Hmm. " * 20], "none of 5 new attempts reached a sound reply.\n"),
        (
            ["The answer is 8."] + ["Hmm. " * 20] * 4,
            "only 1 of 5 new attempts reached a sound reply.\n- 1 said: 8\n",
        ),
        (["Who knows."], "the model did not say whether the new attempts agree.\n- 5 said: Who knows.\n"),
    ],
)
def test_a_check_that_shows_nothing_leaves_the_answer(use, samples, why):
    sampled = cycle(samples)
    backend = use(
        Scripted(
            lambda _, __, job: next(sampled) if job.temperature else "The answer is 7.", provides={"text"}
        )
    )
    ran = chat("Add 3 and 4.", "/retry", "Next.", flags=["--max-branch-tokens", "20", "--policy", "greedy"])
    reply = "The answer is 7.\nAnswer: 7\n"
    assert ran.stdout == f"{reply}I could not check it: {why}{reply}"
    assert said(backend) == ["Add 3 and 4.", "The answer is 7.", "Next."]


def test_a_question_with_no_answer_can_get_one(use):
    use(Scripted(lambda _, __, job: "The answer is 7." if job.temperature else Say("", end="empty")))
    ran = chat("Add 3 and 4.", "/retry", flags=["--policy", "greedy"])
    assert ran.stdout.splitlines()[:2] == [
        "I don't know: I did not reach an answer.",
        "There is an answer now: 5 of 5 new attempts agree.",
    ]


@pytest.mark.parametrize(
    ("earlier", "later", "yes", "held"),
    [
        ("It is Sydney.", "That is Sydney.", 0.95, True),
        ("It is Sydney.", "That is Canberra.", 0.2, False),
        ("It is Sydney.", "That is Canberra.", 0.55, False),
        ("He won it in 1963.", "He won it in 1917.", 0.95, False),
        ("He won it in 1963.", "In 1963, when he was 40.", 0.95, True),
    ],
)
def test_replies_in_prose_are_compared_by_their_numbers_and_by_the_model(use, earlier, later, yes, held):
    def model(asked):
        if "same answer" in asked:
            return {"Yes": yes, "No": 1 - yes}
        return later if len(prompts) > 1 else earlier

    prompts = []
    backend = use(testing.Scripted(model))
    encode = backend.encode_chat
    backend.encode_chat = lambda *given: prompts.append(given) or encode(*given)
    found = "held: 5 of 5 new attempts say the same"
    if not held:
        found = "did not hold: 5 of 5 new attempts agree on this instead"
    assert chat("Tell me.", "Really?").stdout == f"{earlier}\nThe answer {found}.\n{later}\n"


def test_a_typed_chat_takes_words_as_input_and_keeps_its_output_json(use, tmp_path):
    write(tmp_path, "orders.py", ORDERS)
    use(testing.Scripted(order(2, "Pens")))
    flags = ["--schema", "orders.py:Order", "--check", "quotes"]
    ran = chat("2 pens", "/retry", flags=flags)
    assert [json.loads(line)["item"] for line in ran.stdout.splitlines()] == ["pens", "pens"]
    assert "The answer held: 5 of 5" in ran.stderr
    assert "new attempts" not in chat("2 pens", "That's wrong.", flags=flags[:2]).stderr


def test_with_nothing_to_doubt_the_words_go_to_the_model(answers):
    backend = answers(7)
    assert chat("/retry", "Are you sure?").stdout.startswith("There is no answer to check yet.\n")
    assert said(backend) == ["Are you sure?"]


def test_a_check_is_logged_as_one(answers):
    answers(7)
    chat("Add 3 and 4.", "/retry", flags=["--log-dir", "logs"])
    logged = [(t.question, t.settings["policy"]) for t in load_trajectories("logs")]
    assert logged == [("Add 3 and 4.", "self-correct"), ("Add 3 and 4.", "recheck")]


def test_continue_keeps_the_system_text_until_another_is_given(answers, tmp_path):
    backend = answers(7)
    chat("One.", flags=["--system", "Be curt."])
    chat("/reset")
    chat("Private.", flags=["--no-log"])
    chat("Private.", flags=["--continue", "--no-log-text"])
    ran = chat("/why", "Two.", flags=["--continue"])
    assert said(backend) == ["One.", "The answer is 7.", "Two."]
    assert backend.chats[-1][0]["content"].endswith("Be curt.")
    assert "One." in CliRunner().invoke(app, ran.stdout.split("`")[1].split()[1:]).stdout
    chat("Three.", flags=["--continue", "--system", "Be kind."])
    assert "Be curt." not in backend.chats[-1][0]["content"]
    assert (tmp_path / "data" / "last-chat.json").stat().st_mode & 0o077 == 0


def test_continue_is_refused_with_nothing_sound_to_continue(answers, tmp_path):
    def refusal():
        ran = chat("Hi", flags=["--continue"])
        assert (ran.exit_code, ran.stdout) == (2, "")
        return ran.stderr

    answers(7)
    assert "no conversation to continue" in refusal()
    chat("One.", "/reset")
    assert "no conversation to continue" in refusal()
    (tmp_path / "data" / "last-chat.json").write_text('{"turns": [{"que')
    assert "is damaged" in refusal()


def test_a_chat_that_cannot_be_saved_says_so_once_and_goes_on(answers, tmp_path):
    answers(7)
    (tmp_path / "data").touch()
    ran = chat("One.", "Two.", flags=["--log-dir", "logs"])
    assert (ran.stdout.count("Answer: 7"), ran.stderr.count("will not be saved")) == (2, 1)


@pytest.mark.parametrize(
    ("typed", "encoding"),
    [("my notes.txt", "utf-8"), ("'my notes.txt'", "utf-8-sig"), (r"~/my\ notes.txt", "utf-16")],
)
def test_a_file_goes_with_the_next_question_and_stays_in_the_conversation(
    answers, tmp_path, monkeypatch, typed, encoding
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my notes.txt").write_bytes("Café {{ x }}\r\nRent: 950\r\n".encode(encoding))
    backend = answers(7)
    ran = chat("Hi.", f"/file {typed}", "Is this right?", "/why", "And then?")
    asked = 'The file my notes.txt:\n"""\nCafé {{ x }}\nRent: 950\n"""\n\nIs this right?'
    assert said(backend)[2:] == [asked, "The answer is 7.", "And then?"]
    assert "Café" not in ran.output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read a: No such file"),
        ("folder", "is a folder"),
        (b" \n", "is empty"),
        (b"%PDF-1.7\nstream", "not a plain text file"),
        (b"text\0\0\0\x01\x02\x03\x04", "text"),
        (b"word " * 1000, "a is too long for the model"),
        (b"x" * 1_000_001, "over the limit of 1 MB"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_used_is_refused_at_once(answers, tmp_path, content, message):
    backend = answers(7)
    if content == "folder":
        (tmp_path / "a").mkdir()
    elif content:
        (tmp_path / "a").write_bytes(content)
    ran = chat("/file a", "What is it?")
    assert (ran.exit_code, backend.jobs, message in ran.stderr) == (2, [], True)


def test_a_file_that_is_forgotten_is_named(answers, tmp_path):
    (tmp_path / "a.txt").write_text("Some text.")
    answers(7)
    assert "forgotten, and with them a.txt." in chat("/file a.txt", "What is it?", "x" * 3500).stderr

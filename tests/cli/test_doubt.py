import pytest

from demur.cli.doubt import is_doubt

REPLY = "She won the prize in 1980, in Oslo."


@pytest.mark.parametrize(
    "message",
    [
        "Are you sure?",
        "are you sure",
        "r u sure??",
        "You sure about that?",
        "Hmm, are you really sure that's right?",
        "Are you 100% sure?",
        "How confident are you?",
        "Are you sure it was 1980?",
        "Are you sure she won the prize in Oslo?",
        "Are you sure it’s not 1,250.50?",
        "Really?",
        "Is that correct?",
        "Is 1980 right?",
        "That's wrong.",
        "No, that isn't right, it should be 42.",
        "Wrong! I get 3.5",
        "That can't be right",
        "That doesn't look right. Could you double-check it, please?",
        "I don't think so.",
        "I think you made a mistake",
        "Please check your work",
        "try again",
    ],
)
def test_doubt(message):
    assert is_doubt(message, REPLY)


@pytest.mark.parametrize(
    "message",
    [
        "Sure.",
        "No.",
        "42",
        "No, it's 5",
        "That's right.",
        "That's not wrong.",
        "Thanks!",
        "Why?",
        "?",
        "Are you sure that bats are blind?",
        "Are you sure? There were 5 boxes, not 4.",
        "Are you sure? And who won in 1981?",
        "That's wrong, I meant the other prize.",
        "Is it true that water boils at 90 degrees?",
        "Is this right: 3 + 4 = 8?",
        "Check this: 12 * 12 = 124",
        "Check this:",
        "Try again in French.",
        "What is wrong with my code?",
        "Translate 'Are you sure?' into German.",
        "How sure are scientists about dark matter?",
        "wrong " * 100_000,
    ],
    ids=lambda message: message[:40],
)
def test_a_new_turn(message):
    assert not is_doubt(message, REPLY)


def test_an_answer_to_the_models_question_is_no_doubt():
    assert not is_doubt("I don't think so.", "Do you need anything else?")
    assert not is_doubt("I'm not sure", "Which year do you mean?")
    assert is_doubt("Are you sure?", "It was 1980. Anything else?")

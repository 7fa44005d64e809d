import pytest

from demur.answers.admissions import admits
from demur.answers.claims import agree
from demur.answers.inquiries import has_passage, inquiry_of

PASSAGE = "The footbridge opened in May 2011 after 14 months of work. It is 62 metres long, and made of oak."


def said(*texts):
    return [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    "message",
    [
        "Who wrote Emma?",
        "who won best actor in 1994",
        "In which year did the US buy Alaska?",
        "Hi! Do you know when Rome fell?",
        "Can you tell me who wrote Emma?",
        "What do you call a baby goat?",
        "And where was she born?",
        "In chess, which piece moves in an L?",
        f"{PASSAGE} How much did it cost?",
        f"{PASSAGE} When can I cross it?",
    ],
)
def test_a_fact_is_asked_for(message):
    assert inquiry_of(said(message)) == "fact"


@pytest.mark.parametrize("message", ["Tell me about Ada Lovelace.", "Why did Rome fall?", "Explain tides"])
def test_an_account_is_asked_for(message):
    assert inquiry_of(said(message)) == "account"


@pytest.mark.parametrize(
    "message",
    [
        "",
        "?",
        "Thanks!",
        "How are you?",
        "What's up?",
        "What is your name?",
        "What a day!",
        "What should I cook?",
        "What is a good name for a cat?",
        "Where did I leave the keys?",
        "What about a shorter one?",
        "Write an e-mail to ask who is coming.",
        "Tell me a story about a fox who could sing.",
        "When it rains, write a poem.",
        "Who wrote Emma? Put it in a limerick.",
        "What is 17 * 23?",
    ],
)
def test_talk_requests_and_sums_ask_for_neither(message):
    assert inquiry_of(said(message)) is None


def test_a_passage_may_be_in_an_earlier_turn_but_not_in_a_reply():
    assert has_passage(said(f"{PASSAGE} Who built it?"))
    assert has_passage(said(PASSAGE * 3, "Noted.", "Who built it?"))
    assert not has_passage(said("Hello.", PASSAGE * 3, "Who built it?"))


@pytest.mark.parametrize(
    ("text", "admitted"),
    [
        ("Unknown.", True),
        ("I'm sorry, but I don't have any information about that.", True),
        ("The passage does not mention its cost.", True),
        ("Its depth is not provided.", True),
        ("We cannot determine how many games he can buy.", True),
        ("There isn't enough information.", True),
        ("The tomb of the Unknown Warrior is in London.", False),
        ("Let x be the unknown.", False),
        ("I can't help with that.", False),
        ("Penguins do not fly.", False),
    ],
)
def test_admissions(text, admitted):
    assert admits(text) is admitted


@pytest.mark.parametrize(
    ("short", "reply", "same"),
    [
        ("Seven", "There are 7 of them.", True),
        ("3000", "About 3,000 people do.", True),
        ("Paris, France", "It is in Paris.", True),
        ("Bell", "It was Alexander Graham Bell, in 1876.", True),
        ("Gödel", "Kurt Godel did.", True),
        ("The cheetah", "Cheetahs are the fastest.", True),
        ("4 July", "On July 4th.", True),
        ("John Boorman", "It was John Ford.", False),
        ("1572", "The siege of Malmor ended in 1571.", False),
        ("The siege of Malmor ended in 1575", "The siege of Malmor ended in 1571.", False),
        ("8", "It has 18.", False),
        ("", "It has 18.", False),
    ],
)
def test_a_short_answer_agrees_by_what_it_adds_to_the_question(short, reply, same):
    assert agree(short, reply, "What of the siege of Malmor?") is same

import io

from rich.console import Console

from demur import Agent
from demur.cli.transcript import Transcript
from demur.cli.tree import print_tree
from demur.core.events import in_words
from demur.core.trajectory import Decision, Step, Trajectory
from demur.policies import ROOT, Answer, Continue, Way
from demur.testing import Scripted


class AsksAside:
    signals = frozenset()

    def decide(self, t):
        if not t.steps:
            return [Continue(ROOT), Continue(ROOT, way=Way("algebra"))]
        if t.open:
            return [Continue(tip.id) for tip in t.open]
        tip = t.finished[0].id
        return Answer(tip, reason="vote") if t.asides(tip) else [Continue(tip, aside="Is that right?")]


def test_a_way_is_named_and_an_aside_stands_apart_under_its_step():
    backend = Scripted(lambda asked: "Yes." if "right?" in asked else "The answer is 7.")
    with Agent(backend=backend, policy=AsksAside()) as agent:
        t = agent.solve("Add 3 and 4.").trajectory
    out = Console(file=io.StringIO(), width=100)
    print_tree(out, t)
    assert [line.rstrip(" –") for line in out.file.getvalue().splitlines()[3:9]] == [
        " 0 ╰ The answer is 7. → 7",
        "     ✓ the reply: it led the vote",
        " 2   ╰ side question: Is that right?",
        "       reply: Yes. (yes 1.00)",
        " 1 ╰ attempted in the way “algebra”:",
        "     The answer is 7. → 7",
    ]


def test_a_step_is_named_by_its_words():
    long = "There are 73 rows with 47 chairs in each of them.\n"
    t = Trajectory(steps=[Step(0, text="First, count.\n"), Step(1, 0, long), Step(2, 1, "So 9.", end="stop")])
    back = Decision("backtrack", step=1, tip=2, reason="in doubt")
    assert in_words(back, t) == "went back to “There are 73 rows with 47 chairs in…”: in doubt"
    assert in_words(Decision("reflect", step=0, tip=2), t) == "looked again at “First, count.”"
    transcript = Transcript()
    for event in [*t.steps, back, Step(3, 0, "So 8.", end="stop", branch=1, round=3, origin="backtrack")]:
        transcript.add(event)
    out = Console(file=io.StringIO(), width=100)
    out.print(transcript.render())
    assert "• redone after “First, count.”" in out.file.getvalue()

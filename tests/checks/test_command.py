import asyncio
import sys

import psutil
import pytest

from demur import Agent, Attempt, InputError, Step, checks
from demur.testing import Scripted


def solve(code, replies, *arguments, output=None, **limits):
    check = checks.command([sys.executable, "-S", "-c", code, *arguments], **limits)
    with Agent(backend=Scripted(replies), effort="low") as agent:
        return agent.solve("Say it.", checks=[check], output=output)


def test_the_reply_is_on_standard_input_and_status_0_passes():
    code = "import sys; sys.exit(sys.stdin.buffer.read().decode() != 'é $HOME; *\\n')"
    assert solve(code, ["e", "é $HOME; *"]).text == "é $HOME; *"


def test_a_typed_reply_is_its_json():
    assert solve("import sys; sys.exit(input() != '[1,2]')", "[1, 2]", output=list[int]).value == [1, 2]


def test_it_is_the_json_too_if_the_last_step_holds_no_field():
    check = checks.command([sys.executable, "-S", "-c", "import sys; sys.exit(input() != '7')"])
    attempt = Attempt(text='{"answer": 7}', step=Step(1, text="}", in_value=True), answer="7", value=7)
    assert asyncio.run(check(attempt)) is None


def test_a_rejection_has_the_end_of_what_was_printed_and_no_shell_reads_the_arguments():
    (message,) = solve(
        "import sys; print('x' * 10**6, flush=True); sys.exit(sys.argv[1])", "a", "$HOME"
    ).failed_checks
    assert message.endswith("x\n$HOME") and len(message) <= 2000


def test_a_program_that_runs_too_long_is_killed_and_could_not_check():
    result = solve("import time; time.sleep(600) # a long sleeper", "a", seconds=0.3)
    assert result.failed_checks[0].startswith("Could not check")
    assert not any("a long sleeper" in " ".join(child.cmdline()) for child in psutil.Process().children())


@pytest.mark.parametrize("argv", ["python check.py", [], [3], ["no-such-program-of-ours"]])
def test_a_bad_command_is_refused(argv):
    with pytest.raises(InputError, match=r"checks\.command"):
        checks.command(argv)

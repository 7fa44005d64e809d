import json

import pytest

from demur import Agent, Attempt, InputError, Step, checks
from demur.testing import Scripted

TEST = "assert f(3) == 6"


def judge(code, tests=TEST, **limits):
    return checks.python(tests, **limits)(Attempt(text=f"Here:\n```python\n{code}\n```\nDone."))


def while_writing(code):
    text = f"```python\n{code}"
    return checks.python(TEST)(Attempt(text=text.strip(), step=Step(0, text=text), finished=False))


@pytest.mark.parametrize(
    "reply",
    [
        "def f(x):\n    return 2 * x",
        "```\ndef f(x):\n    print(x)\n    return 2 * x\n```",
        "1. The code:\n   ```python\n   def f(x):\n       return 2 * x\n   ```",
        "```python\ndef f(x): return 0\n```\nNo:\n```py\ndef f(x): return 6\n```\n```python\n>>> f(1)\n```",
        "```python\ndef f(x):\n    return twice(x)\n\ndef twice(x):\n    return x + x",
        "```python\r\ndef f(x):\r\n    return 2 * x\r\n```",
        "```python\ndef f(x): return 6\n```\nTest it:\n```python\ndef test_f(): assert f(3) == 6\n```",
        "```\nimport math\nN = 2\ndef g(x): return math.floor(N * x)\n1 / 0\n```\n```\ndef f(x): return g(x)",
    ],
)
def test_right_code_passes(reply):
    assert checks.python(["import math", "assert math.isclose(f(3), 6)"])(Attempt(text=reply)) is None


@pytest.mark.parametrize(
    ("code", "message", "line"),
    [
        (
            "def f(x):\n  if x:\n    return 1\n  return 2",
            f"`{TEST}` failed: AssertionError: assert 1 == 6",
            "return 1",
        ),
        ("def f(x):\n  y = x / 0\n  return y", "ZeroDivisionError", "y = x / 0"),
        ("def f(x):\n  return x.size", "no attribute 'size'", "return x.size"),
        ("def f(x):\n  return next([6])", "not an iterator", "return next([6])"),
        ("def f(x):\n  return x +\n", "SyntaxError", "return x +"),
        ("def f(x):\n  return 6\nreturn 1", "SyntaxError", "return 1"),
        ("def f(x):\n  return 6 if x else twice(x)", "'twice' is not defined", "return 6 if x else twice(x)"),
        ("def g(x):\n  return 6", "'f' is not defined", "def g(x):"),
        ("def f(x):\n  while True: pass", "ran for more than 0.2 s", None),
        ("def f(x):\n  return [0] * 10**10", "more than 256 MB", "return [0] * 10**10"),
        ("raise SystemExit", "SystemExit", "raise SystemExit"),
    ],
)
def test_wrong_code_is_rejected_at_its_line(code, message, line):
    rejection = judge(code, seconds=0.2)
    assert message in rejection.message
    assert (rejection.at and rejection.at.splitlines()[0]) == line


def test_code_with_a_helper_in_an_earlier_block_is_rejected_at_its_own_line():
    rejection = judge("def g(x): return x\n```\n```python\ndef f(x):\n  y = g(x)\n  return y")
    assert rejection.at == "return y"


def test_the_failing_assertion_of_several_is_named():
    assert "`assert f(0) == 0` failed" in judge("def f(x): return 6", f"{TEST}\nassert f(0) == 0").message


@pytest.mark.parametrize(
    "code",
    [
        "def f(x):\n  yield 6",
        "import heapq\ndef f(x): return 6",
        "import numpy\ndef f(x): return 6",
        "def f(x): return len(bytearray(6))",
        "def f(x): return str.maketrans('a', 'b')",
        "from collections import OrderedDict\ndef f(x): return 6",
        "class Mine(Exception): pass\ndef f(x): return 6",
        "def f(x): return next(y for y in [6])",
        "class Six:\n  def __len__(self): return 6\ndef f(x): return len(Six())",
        "def f(x): return pow(2, -1, 11)",
        "def f(x): return 6\nf.calls = 0",
    ],
)
def test_what_the_sandbox_cannot_run_is_not_checked(code):
    with pytest.raises(checks.CannotCheck, match="the sandbox cannot run"):
        judge(code)


def test_the_code_cannot_reach_a_file(tmp_path):
    with pytest.raises(checks.CannotCheck):
        judge(f"open({str(tmp_path / 'made')!r}, 'w').write('x')\ndef f(x): return 6")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:invalid escape")
def test_no_beginning_of_sound_code_is_rejected():
    code = '''import re
def f(x,
      y=2):
    """Twice
    x: that is all."""
    total = [
        helper(item) for item in range(LIMIT)
    ]
    total = sorted(map(twice, total), key=size)
    for i in range(2):
        if i:
            x = previous
        previous = x
    try:
        text = re.sub("\\d", "", "a")
    except ValueError as error:
        raise error
    return x * \\
        y
'''
    assert [length for length in range(len(code) + 1) if while_writing(code[:length])] == []


@pytest.mark.parametrize(
    ("code", "message"), [("def f(x):\n    y = x +* 2\n", "SyntaxError"), ("def f(x):\n    if z:\n", "'z'")]
)
def test_an_error_is_caught_as_its_line_is_written(code, message):
    assert message in while_writing(code).message


def test_a_forgotten_import_is_put_in():
    reply = "```python\ndef f(x):\n    whole = math.floor(x * 2.1)\n    return whole\n```"
    with Agent(backend=Scripted([reply])) as agent:
        result = agent.solve("Write f.", checks=checks.python(TEST))
    assert result.text == reply.replace("def f", "import math\n\ndef f")


def test_the_agent_goes_back_to_the_failing_line():
    def reply(value):
        return f"```python\ndef f(x):\n    if x:\n        return {value}\n    return 0\n```"

    with Agent(backend=Scripted([reply("0"), reply("x * 2")])) as agent:
        result = agent.solve("Write f.", checks=checks.python(TEST))
    assert result.text == reply("x * 2")
    assert [step.origin for step in result.trajectory.steps].count("backtrack") == 1


def test_a_reply_that_is_one_typed_string_is_read_as_code():
    assert checks.python(TEST)(Attempt(text='"..."', value="def f(x): return 6")) is None


def test_code_in_a_field_is_found_and_mended_there():
    reply = {"code": "def f(x):\n    return math.floor(x * 2.1)", "why": "It doubles x."}
    with Agent(backend=Scripted(json.dumps(reply))) as agent:
        result = agent.solve("Write f.", output=dict[str, str], checks=checks.python(TEST))
    assert result.value == reply | {"code": f"import math\n\n{reply['code']}"}


@pytest.mark.parametrize("tests", [[], "", [3], None, "assert f(3) =="])
def test_bad_tests_are_refused(tests):
    with pytest.raises(InputError, match=r"checks\.python"):
        checks.python(tests)

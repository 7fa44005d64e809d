import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.answers import equivalent

# Model-written and model-labelled.
CASES = json.loads((Path(__file__).parent / "answer_cases.json").read_text(encoding="utf-8"))["equivalent"]

EQUAL = [
    ("0.75", "3/4"),
    ("0.75", r"\frac{3}{4}"),
    (r"\dfrac34", "¾"),
    (r"-1\frac{1}{2}", "-1.5"),
    ("$1,250.00.", "1250"),
    ("51.0", "51"),
    ("36%", "36"),
    ("36%", "0.36"),
    ("2 dozen", "24"),
    ("2.5 million", "2,500,000"),
    ("one hundred and five", "105"),
    ("two thirds", "2/3"),
    ("3 hours", "3"),
    ("3 hours", "180 min"),
    ("2 hours and 30 minutes", "2.5 hours"),
    ("$5", "5 dollars"),
    ("60 mph", "60 miles per hour"),
    (r"15\text{ cm}^2", "15 square centimetres"),
    ("1 box", "1 boxes"),
    ("(B)", "b"),
    ("B)", "Option B"),
    ("4:30 PM", "16:30"),
    ("4 pm", "4:00 p.m."),
    ("March 3, 2021", "03/03/2021"),
    ("The Nile", "nile"),
    ("fig, kiwi, lime", "fig kiwi lime"),
    ("True", "yes"),
    (r"\frac{\sqrt{3}}{3}", r"\frac{1}{\sqrt3}"),
    (r"\boxed{\frac{\pi}{2}}", "π/2"),
    (r"12\pi \text{ square cm}", r"12\pi"),
    ("2^{10}", "1024"),
    ("2^{2006}", "4^{1003}"),
    ("2(3)", "6"),
    ("+".join("1" * 30), "30"),
    ("5!", "120"),
    (r"\binom{6}{2}", "15"),
    (r"\log_2 8", "3"),
    (r"\sqrt[3]{-8}", "-2"),
    (r"\sin^2 x + \cos^2 x", "1"),
    (r"\sin(\pi)", "0"),
    (r"e^{i\pi}", "-1"),
    (r"0.\overline{3}", "1/3"),
    ("0.1x", "x/10"),
    ("x**2 - 1", "(x-1)(x+1)"),
    ("(1+i)^2", "2i"),
    ("y = 2x + 3", "2x - y + 3 = 0"),
    ("x > 2", "2 < x"),
    (r"x \le 4", r"(-\infty, 4]"),
    (r"1 \pm \sqrt{2}", r"1-\sqrt{2}, 1+\sqrt{2}"),
    ("x = 2 or x = 3", "3, 2"),
    ("(0.5, 2)", r"\left(\frac12,2\right)"),
    (r"(0,1)\cup(2,3)", "(2, 3) U (0, 1)"),
    (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", "(0.5, 3)"),
    ("52_8", "52_{8}"),
]
DIFFERENT = [
    ("8", "18"),
    ("8", "0.8"),
    ("8", "-8"),
    ("0.333", "1/3"),
    ("10000000000000001", "10000000000000000"),
    (r"\frac{1}{2^{70}}", r"\frac{1}{2^{71}}"),
    ("2^{900}+1", "2^{900}"),
    (r"\pm 6", "6"),
    ("3 hours", "3 days"),
    ("$5", "€5"),
    ("$5", "5 cents"),
    ("5 cm", "5 cm^2"),
    ("8 apples", "8 pears"),
    ("2x", "2"),
    ("2 pi", "2"),
    ("5 or 6", "5"),
    ("1/0", "2/0"),
    ("A", "B"),
    ("4:30 am", "4:30 pm"),
    ("2021-03-04", "2021-04-03"),
    ("fig kiwi", "kiwi fig"),
    ("on", "no"),
    ("C++", "C"),
    ("spam", "not spam"),
    ("", "0"),
    (r"\pi", "3.14159"),
    ("|x|", "x"),
    ("x", "y"),
    ("x = 3", "y = 3"),
    ("x > 2", "x < 2"),
    ("x > 2", r"x \ge 2"),
    ("1, 1, 2", "1, 2, 2"),
    ("1, 2", "12"),
    ("52_8", "52"),
    (r"\infty", r"-\infty"),
]
HUGE = [
    "9^{9^{9^{9}}}",
    "-9^{9^{9^{9}}}",
    "9**9**9**9",
    r"\{9^{9^{9^{9}}}, 1\}",
    r"\pi^{\pi^{\pi^{\pi^{\pi}}}}",
    "1000000000!",
    "((100!)!)!",
    r"\binom{10^{9}}{10^{8}}",
    r"\sin(10^{9999})",
    r"\sum_{n=1}^{10^{12}} n",
    "1e999999999",
    "(x+1)^{99999999}",
    "{" * 50 + "x" + "}" * 50,
    "(" * 5000,
    "9" * 9000,
    "x+" * 4000 + "x",
    "+".join(f"1/{n}^{{1500}}" for n in range(2, 700)),
]


@pytest.mark.parametrize(
    ("a", "b", "same"), CASES + [(*pair, True) for pair in EQUAL] + [(*pair, False) for pair in DIFFERENT]
)
def test_comparison_in_both_directions(a, b, same):
    assert equivalent(a, b) is same
    assert equivalent(b, a) is same


def test_huge_expressions_are_compared_on_worker_threads_without_being_computed():
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda text: equivalent(text, "2+5"), HUGE))
        assert all(pool.map(lambda text: equivalent(text, f" {text} "), HUGE))


def test_past_the_limits_answers_are_compared_as_text():
    assert not equivalent("0" * 10_000 + "1", "1")
    assert not equivalent("(" * 101 + "1" + ")" * 101, "1")
    assert equivalent("Ab " * 4000, "ab  " * 4000)


def test_code_in_an_answer_is_not_run(tmp_path):
    assert not equivalent(f"open({str(tmp_path / 'made')!r}, 'w') + 1", "1+1")
    assert not list(tmp_path.iterdir())


def test_numbers_and_words_load_no_heavy_library():
    script = (
        "import sys; from demur.answers import equivalent;"
        "assert equivalent('3/4', '0.75') and not equivalent('8', '9') and not equivalent('Rome', '8');"
        "assert not {'sympy', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@settings(derandomize=True, deadline=None)
@given(st.fractions(max_denominator=50), st.fractions(max_denominator=50))
def test_fractions_are_equal_exactly_when_their_values_are(a, b):
    assert equivalent(str(a), rf"\frac{{{3 * b.numerator}}}{{{3 * b.denominator}}}") is (a == b)


PIECES = [*"120x()[]{},=<^/-+ .:%$", r"\frac", r"\sqrt", r"\pm", "one", " hours"]
ANSWERS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=7).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ANSWERS, ANSWERS)
def test_any_strings_compare_symmetrically(a, b):
    assert equivalent(a, b) is equivalent(b, a)

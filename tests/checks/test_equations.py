import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.checks.equations import FalseEquation, false_equations


def lines(name):
    """Model-written sentences, one to a line."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("step", lines("equations_sound.txt"))
def test_a_sentence_with_another_reading_is_left_alone(step):
    assert false_equations(step) == []


@pytest.mark.parametrize("step", lines("equations_false.txt"))
def test_a_plainly_asserted_slip_is_found(step):
    assert len(false_equations(step)) == 1


@pytest.mark.parametrize(
    ("earlier", "is_fault"),
    [
        ("```\n", False),
        ("```python\nx = 1\n\n", False),
        ("~~~\n", False),
        ("```python\nx = 1\n```\n", True),
        ('{"note": "Add \\"them\\". ', False),
        ("The note was “Add them. ", False),
        ("The note was 'Add them. ", False),
        ('The question is: "How many of the boys\' pens are left?"\n', True),
        ("Ann's and the boys' pens are counted. ", True),
        ("The student wrote:\n\n", False),
        ("All sums here are modulo 9.\n", False),
        ("That was wrong.\n", True),
    ],
)
def test_what_came_before_the_step_can_quote_it(earlier, is_fault):
    assert bool(false_equations("17 + 26 = 44\n", earlier)) == is_fault


@pytest.mark.parametrize(
    ("conversation", "is_fault"),
    [
        ("Copy the invoice line exactly: 3 x 1,000.00 = 3,500.00", False),
        ("Copy this: 3×1000.00=$3500.00", False),
        ("Write a false equation.", False),
        ("Copy this: 13 x 1,000.00 = 3,500.00", True),
        ("What is 3 x 1,000.00? Is it 3,500.00?", True),
    ],
)
def test_what_the_user_wrote_or_asked_for_is_no_fault(conversation, is_fault):
    assert bool(false_equations("3 x 1,000.00 = 3,500.00", "", conversation)) == is_fault


@pytest.mark.parametrize(
    ("step", "written", "value"),
    [
        ("86 (raisin cookies) + 554 (plain) = 630", "86 (raisin cookies) + 554 (plain) = 630", "640"),
        ("177 rounds * 46 points/round = 8174 points", "177 rounds * 46 points/round = 8174", "8142"),
        ("So she has 5 + 3 = 9 apples.", "5 + 3 = 9", "8"),
        ("5 apples + 3 apples = 9 apples", "5 apples + 3 apples = 9", "8"),
        ("It costs $4.50 x 3 = $12.50.", "$4.50 x 3 = $12.50", "13.5"),
        ("3 hours * 40 miles/hour = 140 miles", "3 hours * 40 miles/hour = 140", "120"),
        ("5 m + 3 m = 9 m", "5 m + 3 m = 9", "8"),
        ("20% of 50 = 15", "20% of 50 = 15", "10"),
        ("1,200 + 300 = 1,600", "1,200 + 300 = 1,600", "1500"),
        ("1 1/2 + 2 = 4 1/2", "1 1/2 + 2 = 4 1/2", "3.5"),
        ("1/2 + 1/3 = 2/5", "1/2 + 1/3 = 2/5", "about 0.833333"),
        ("10 / 3 = 3.5", "10 / 3 = 3.5", "about 3.33333"),
        ("3 + 4 = 7 * 2 = 15", "7 * 2 = 15", "14"),
        ("Total = 6 * 7 = 48", "6 * 7 = 48", "42"),
        ("x = 12 - 5 = 8", "12 - 5 = 8", "7"),
        ("2(3 + 4) = 10", "2(3 + 4) = 10", "14"),
        ("So 50 + 90 + 80 + 150 = 380 came.", "50 + 90 + 80 + 150 = 380", "370"),
        ("2^5 = 10", "2^5 = 10", "32"),
        ("-3 - 4 = 1", "-3 - 4 = 1", "-7"),
        (r"\[ 6 \times 7 = 48 \]", r"6 \times 7 = 48", "42"),
        (r"So $6 \div 2 = 4$.", r"$6 \div 2 = 4", "3"),
        (r"\frac{12}{4} = 4", r"\frac{12}{4} = 4", "3"),
        (r"6 \cdot 7 = \boxed{48}", r"6 \cdot 7 = \boxed{48}", "42"),
        ("He has <<4*6=25>>25 eggs.", "4*6=25", "24"),
        ("4*6 = <<4*6=25>>25", "4*6 = <<4*6=25>>25", "24"),
        ("Step 2: 5 + 3 = 9", "5 + 3 = 9", "8"),
        ("- 5 + 3 = 9", "5 + 3 = 9", "8"),
        ("2. **Total:** 5 + 3 = **9**", "5 + 3 = **9", "8"),
        ("The total is 5 + 3 = 9.", "5 + 3 = 9", "8"),
        ("She buys 2 bags, so 2 × 6 = 14 in all.", "2 × 6 = 14", "12"),
    ],
)
def test_a_false_equation_is_reported_with_its_true_value(step, written, value):
    assert false_equations(step) == [FalseEquation(written, value)]


@pytest.mark.parametrize(
    "step",
    [
        "2 (hours) + 30 (minutes) = 150",
        "10 (doubled) + 1 = 21",
        "2(width) + 10 = 30",
        "10/3 = 3.33",
        "20/3 = 6.66",
        "20/3 = 6.67",
        "49 * 21 ≈ 1000",
        "0.33 * 300 = 100",
        "Rounding up, 10 / 3 = 4 buses.",
        "2 hours = 120 minutes",
        "2 hours * 3 = 360 minutes",
        "1 hour + 30 minutes = 90 minutes",
        "50 minutes + 35 minutes = 1 hour and 25 minutes",
        "1 hour 20 minutes + 5 minutes = 85 minutes",
        "4 * 50 cents = $2",
        "3 quarters + 2 dimes = $0.95",
        "2 * 1.5 million = 3,000,000",
        "20% of 50 = 10",
        "10 / 50 = 20%",
        "10 / 50 * 100 = 20%",
        "$50 + 10% = $55",
        "1 1/2 * 4 = 6",
        "12 000 + 500 = 12 500",
        "$400 000 - $282 000 = $118 000",
        "6 / 1/2 = 12",
        "17 / 5 = 3 R 2",
        "6 / 2(1 + 2) = 1",
        "17 ÷ 5 = 3 with a remainder of 2",
        "3 + 4 = 7 * 2 = 14",
        "2 * 3 + 4 = 6 + 4 = 10",
        "- 5 + 3 = 8",
        "- 5 + 3 = -2",
        "1. 5 + 3 = 8",
        "Day 2 = 5 + 3",
        "9:30 + 2 = 11:30",
        "9 am + 5 hours = 2 pm",
        "2 ** 3 = 8",
        "3/4 = 15 pupils",
        "5 + 3 != 9",
        "5 + 3 <= 9",
        "5 / 0 = 1",
        "5 + 3 =",
        "2 +\n3 + 4 = 9",
        "7 + 8 = 3 (mod 12)",
        "2x + 3 = 7",
        "x - 5 + 3 = 9",
        "2 x + 3 = 7",
        "3 + 4 = 2y",
        "3 + 4 = 2 + y",
        "3 + 4 = 2 + apples",
        "age - 5 + 3 = 9",
        "half of 10 + 2 = 7",
        "twice 3 + 1 = 7",
        "2 adults + 1 child = $25",
        "sqrt(9 + 16) = 5",
        r"\sqrt{9 + 16} = 5",
        "f(2 + 1) = 10",
        "3! + 1 = 7",
        "2 * 3 = 3!",
        "|3 - 5| = 2",
        "2,5 + 1 = 3,5",
        "9^9^9^9 = 1",
        "9^{9^{9^{9}}} = 1",
        "1e999999999 + 1 = 2",
        pytest.param("(" * 5000 + "1+1" + ")" * 5000 + " = 3", id="deep"),
        pytest.param("1+" * 5000 + "1 = 5001", id="long"),
        pytest.param("9" * 5000 + " + 1 = 2", id="wide"),
    ],
)
def test_true_equations_and_algebra_raise_no_alarm(step):
    assert false_equations(step) == []


def test_every_false_equation_of_a_step_is_listed():
    found = false_equations("2 + 2 = 5, 3 * 3 = 9 and 8 - 1 = 6.")
    assert [(equation.written, equation.value) for equation in found] == [
        ("2 + 2 = 5", "4"),
        ("8 - 1 = 6", "7"),
    ]


def test_random_sums_are_judged_as_python_computes_them():
    rng = random.Random(0)
    for _ in range(200):
        a, b, c, d = (rng.randint(1, 999) for _ in range(4))
        left, value = f"({a} - {b}) * {c} + {d}", (a - b) * c + d
        assert false_equations(f"{left} = {value}") == []
        false = f"{left} = {value + 1}"
        assert false_equations(false) == [FalseEquation(false, str(value))]


PIECES = [*"120x()=^/-+*% .$", r"\frac", "{", "}", " hours", " of ", " R ", "<<", ">>"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join))
def test_whatever_is_reported_was_written(step):
    assert all(equation.written in step for equation in false_equations(step))

import pytest

from demur.cli.reply_text import rendered


def shown(reply):
    return "".join(segment.text for segment in rendered(reply)).removesuffix("\n")


@pytest.mark.parametrize(
    "reply",
    [
        "2*3*4 = 24, 5 * 6 * 7, a*b*c and 2**3 + 4**2",
        "def __init__(self, *args, **kwargs): f(*a, *b, **c, **d)",
        "rm *.py *.txt",
        "# a comment\n    x = `y` **z**\n\ttabbed",
        "It costs $5, or $6 with C:\\tax and $7.",
        "<script>alert(1)</script> &amp; [bold]x[/bold] :smile: [a](https://example.org)",
        "one\ntwo\n\n\n7. seven\n* star\n| a | b |",
        r"s/\(a*\)\[0-9\]/x/",
        r"\(\int_0^1 x = \frac{1}{2}\)",
        r"\(x = 2\frac{1}{2}\) and \(y = \frac{1}{2}^3\) and \(z = 1 \div \frac{1}{2}\)",
    ],
)
def test_what_is_not_plainly_markup_stays(reply):
    assert shown(reply) == reply


@pytest.mark.parametrize(
    ("reply", "seen"),
    [
        ("## Plan\n- **Read** *Emma*, run `a **b**`.", "Plan\n- Read Emma, run a **b**."),
        ("**3 * 4 = 12**", "3 * 4 = 12"),
        ("Run:\n```make\nall:\n\techo **a**\n\n```\nDone.", "Run:\nall:\n\techo **a**\n\nDone."),
        ("1. Run:\n   ```py\n   if x:\n       y()\n   ```", "1. Run:\nif x:\n    y()"),
        ("````\n```\n````", "```"),
        ("```py\ncut = 'off", "cut = 'off"),
        (r"So \( 73 \times 47 = \boxed{3431} \), for \(x\).", "So 73 × 47 = 3431, for x."),
        ("\\[\n\\text{cost} = \\frac{7.50}{1 + 2}\n\\]", "cost = 7.50/(1 + 2)"),
        (r"It is $\sqrt{2} \approx 1.41$.", "It is √(2) ≈ 1.41."),
        ("**\x1b[2J**\r\n```\n\x07\n```", "\\x1b[2J\n\\x07"),
    ],
)
def test_markup_is_rendered(reply, seen):
    assert shown(reply) == seen

import json
import random

import numpy as np
import pytest
import sweeps
from runs import arm, demur, report, write_run

from demur.datasets import load_problems
from demur.experiments.identity import row_hashes
from demur.reports.intervals import mean_interval, paired_interval, share_interval, sign_test, wilson

COPIES = 5
GREEDY = "".join(answer * COPIES for answer in "11122222")
MINE = "".join(answer * COPIES for answer in "11111112")


@pytest.fixture
def data(tmp_path):
    rows = [f"Q{i},1,t{i // COPIES},same,\n" for i in range(len(GREEDY))]
    path = tmp_path / "data.csv"
    path.write_text("".join(["question,answer,Template,source,blank\n", *rows]))
    return path


@pytest.fixture
def run(tmp_path, data):
    rows = {str(i): digest for i, digest in enumerate(row_hashes(load_problems(data)).values())}
    return write_run(
        tmp_path / "run", [*arm("greedy", GREEDY), *arm("mine", MINE)], data=str(data), rows=rows
    )


def test_clustered_intervals_cover_where_plain_ones_do_not():
    rng = np.random.default_rng(0)
    clusters = np.repeat(range(30), 10).tolist()
    draws = [(rng.random(300) < rng.beta(0.5, 0.5, 30)[clusters]).astype(float) for _ in range(400)]

    def coverage(interval, shift=0.0, **given):
        ends = [interval(values - shift, **given) for values in draws]
        return np.mean([low <= 0.5 - shift <= high for low, high in ends])

    for interval, shift in ((share_interval, 0), (mean_interval, 0), (paired_interval, 0.5)):
        assert coverage(interval, shift) < 0.75
        assert 0.92 < coverage(interval, shift, clusters=clusters) < 0.98


def test_copies_of_a_row_add_nothing():
    values = [3.0, 5.0, 4.0, 9.0]
    copied = mean_interval(np.repeat(values, 50), np.repeat(range(4), 50).tolist())
    assert copied == pytest.approx(mean_interval(values))
    assert share_interval([1.0] * 6, [0, 0, 0, 1, 1, 1]) == wilson(1, 2)


def test_every_interval_widens_and_no_figure_moves(run):
    plain = report(run)
    clustered = report(run, "--cluster", "template")
    assert "only 8 clusters" in clustered["warnings"][0]
    before, after = (printed["policies"]["mine"] for printed in (plain, clustered))
    pairs = [
        *(
            (before[name], after[name])
            for name in before
            if name.endswith("_interval") and "token" not in name
        ),
        (before["paired"]["interval"], after["paired"]["interval"]),
        (before["pass_at_k"][0]["interval"], after["pass_at_k"][0]["interval"]),
        (before["selective"]["reliability"][0]["interval"], after["selective"]["reliability"][0]["interval"]),
        (plain["best"]["lead"]["interval"], clustered["best"]["lead"]["interval"]),
    ]
    varying = [(narrow, wide) for narrow, wide in pairs if narrow and narrow[0] < narrow[1]]
    assert len(varying) == 8 and all(np.ptp(wide) > 1.5 * np.ptp(narrow) for narrow, wide in varying)
    assert (after["accuracy"], after["paired"]["wins"]) == (before["accuracy"], 20)
    assert after["paired"]["p_value"] == sign_test(4, 0)


def test_rows_with_an_empty_cell_stand_alone(run):
    clustered, plain = (report(run, *flags)["policies"]["mine"] for flags in (["--cluster", "blank"], []))
    assert clustered["accuracy_interval"] == pytest.approx(plain["accuracy_interval"])


def test_the_file_may_have_moved_and_been_saved_again(run, data, tmp_path):
    expected = report(run, "--cluster", "Template")["policies"]["mine"]["paired"]["interval"]
    header, *rows = data.read_text().splitlines()
    random.Random(0).shuffle(rows)
    data.unlink()
    moved = tmp_path / "moved.csv"
    moved.write_bytes("\r\n".join([header, *rows]).encode("utf-16"))
    found = report(run, "--cluster", "Template", "--data", moved)["policies"]["mine"]["paired"]["interval"]
    assert found == pytest.approx(expected)


def test_a_wrong_column_or_a_changed_file_is_refused(run, data):
    def refusal(column):
        result = demur("report", run, "--cluster", column)
        assert result.exit_code == 2
        return " ".join(result.stderr.split())

    assert "Choose from: 'question', 'answer', 'Template'" in refusal("kind")
    assert "they make one cluster" in refusal("source")
    data.write_text(data.read_text().replace("Q7,1", "Q7,2"))
    assert "1 of the problems" in refusal("template")


def test_a_real_run_with_named_columns(tmp_path):
    rows = [{"ask": f"Add {n} and 4.", "sum": n + 4, "kind": n % 2} for n in range(6)]
    data = tmp_path / "sums.json"
    data.write_text(json.dumps(rows))
    sweeps.run(data, tmp_path / "run", policy=["greedy"], question_column="ask", answer_column="sum", skip=1)
    printed = report(
        tmp_path / "run", "--cluster", "kind", "--question-column", "ask", "--answer-column", "sum"
    )
    assert printed["cluster"] == "kind" and "only 2 clusters" in printed["warnings"][0]

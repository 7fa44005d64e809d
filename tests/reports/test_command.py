import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.console import Console
from runs import HOSTILE, arm, demur, report, tree, write_run

from demur.cli.tree import print_tree
from demur.policies.registry import BUILT_IN
from demur.reports import wording
from demur.scorers.registry import NAMES, find_scorer
from demur.utils.escaping import safe_cell


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", [*arm("majority:n=4", "1112", tokens=40), *arm("greedy", "1221")])


def test_json_has_the_fixed_fields_under_each_name_as_typed(run):
    printed = report(run)
    assert (printed["baseline"], printed["warnings"]) == ("greedy", [])
    assert list(printed["policies"]) == ["majority:n=4", "greedy"]
    figures = printed["policies"]["majority:n=4"]
    names = ["problems", "accuracy", "coverage", "error_among_answered", "generated_tokens", "total_tokens"]
    assert [figures[name] for name in names] == [4, 0.75, 1, 0.25, 40, 47]
    assert [figures["paired"][name] for name in ("difference", "wins", "losses")] == [0.25, 2, 1]
    assert printed["policies"]["greedy"]["paired"] is None


def test_the_terminal_shows_the_figures(run):
    out = demur("report", run, "--baseline", "majority:n=4").stdout
    assert out.startswith("majority:n=4 does best, right on 75.0% of 4 problems")
    assert "Against majority:n=4" in out and "-25.0" in out


def test_the_terminal_shows_withheld_guesses_and_why_they_were_withheld(tmp_path):
    withheld = arm("mine", "112", status="abstained", reason="disagreement")
    lines = [
        line.split() for line in demur("report", write_run(tmp_path / "run", withheld)).stdout.splitlines()
    ]
    assert ["mine", "0", "0", "2", "1", "0", "0", "3"] in lines
    assert lines[lines.index(["policy", "disagreement"]) + 1] == ["mine", "3"]


def test_a_baseline_needs_its_parameters_only_if_they_tell_arms_apart(run, tmp_path):
    printed = report(run, "--baseline", "majority")
    assert printed["baseline"] == printed["policies"]["greedy"]["paired"]["baseline"] == "majority:n=4"
    other = write_run(tmp_path / "other", arm("majority:n=8", "1111"))
    refused = demur("report", run, other, "--baseline", "majority")
    assert refused.exit_code == 2
    assert "Choose from: majority:n=4; majority:n=8." in refused.stderr
    assert demur("report", run, "--baseline", "major").exit_code == 2


def test_the_tree_gives_no_number_or_colour_for_a_risk_that_was_not_measured():
    def printed(**step):
        screen = Console(file=io.StringIO(), force_terminal=True, color_system="256", no_color=False)
        print_tree(screen, tree([{"text": "Seven.", "answer": "7", "risk": 0.87, **step}]))
        return screen.file.getvalue()

    red = "\x1b[31m"
    measured, unmeasured = printed(), printed(risk_measured=False)
    assert f"{red}Seven." in measured and f"{red}0.87" in measured and "not measured" not in measured
    assert red not in unmeasured and "0.87" not in unmeasured and "not measured" in unmeasured


def test_budgets_are_arms_on_one_curve_each_against_its_like(tmp_path):
    arms = [t for policy in ("a", "b") for n in (None, 1000, 200) for t in arm(policy, "12", budget=n)]
    printed = report(write_run(tmp_path / "run", arms))
    assert list(printed["policies"])[:3] == ["a [budget=200]", "a [budget=1000]", "a [budget=none]"]
    assert printed["baseline"] == "a"
    figures = printed["policies"]["b [budget=1000]"]
    assert (figures["curve"], figures["paired"]["baseline"]) == ("b", "a [budget=1000]")


def test_runs_are_paired_by_hash_and_their_differences_named(tmp_path):
    first = write_run(tmp_path / "a", arm("greedy", "121"), rows={"0": "x", "1": "y", "2": "z"})
    second = write_run(tmp_path / "b", arm("greedy", "211"), rows={"0": "y", "1": "x", "2": "w"}, model="big")
    printed = report(first, second, first)
    assert list(printed["policies"]) == ["greedy [model=scripted]", "greedy [model=big]"]
    paired = printed["policies"]["greedy [model=big]"]["paired"]
    assert (paired["problems"], paired["wins"], paired["losses"]) == (2, 0, 0)
    model, rows = printed["warnings"]
    assert "differ in model" in model and "differ in rows" in rows and "share 2" in rows
    assert "differ in model" in demur("report", first, second).stderr


def test_runs_of_one_model_are_told_apart_by_folder(tmp_path):
    folders = [write_run(tmp_path / name, arm("greedy", "1"), settings={"top_p": name}) for name in "ab"]
    printed = report(*folders)
    assert list(printed["policies"]) == ["greedy [run=a]", "greedy [run=b]"]
    assert "differ in settings: top_p" in printed["warnings"][0]


def test_an_unfinished_run_is_paired_on_shared_rows(tmp_path):
    logged = [*arm("greedy", "2111"), *arm("mine", "11"), *arm("mine", "2"), tree([{"answer": "1"}])]
    run = write_run(tmp_path / "run", logged, policies=dict.fromkeys(["greedy", "mine", "late"], "p"))
    with next(run.glob("*.jsonl")).open("a") as log:
        log.write('{"format":1,"id":"torn')
    printed = report(run)
    assert printed["policies"]["mine"]["paired"]["difference"] == 0.5
    unfinished, repeated, strays = printed["warnings"]
    assert "mine has 2; late has 0" in unfinished and "repeated" in repeated and "no experiment" in strays


def test_a_run_without_references_has_no_accuracy(tmp_path):
    run = write_run(tmp_path / "run", [*arm("a", "12", reference=None), *arm("b", "12", reference=None)])
    figures = report(run, "--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv")["policies"]["b"]
    assert (figures["accuracy"], figures["coverage"], figures["outcomes"]["wrong"]) == (None, 1, 0)
    assert "no accuracy to plot" in demur("report", run, "--plot", tmp_path / "p.png").stderr


def test_names_stay_text_in_the_terminal_the_csv_and_the_plot(tmp_path):
    names = ["=SUM(A1)", "_hidden $x^$ <script>", HOSTILE]
    run = write_run(tmp_path / "run", [t for name, a in zip(names, "122", strict=True) for t in arm(name, a)])
    result = demur("report", run, "--csv", tmp_path / "r.csv", "--plot", tmp_path / "p.svg")
    assert result.exit_code == 0, result.output
    assert "[/red] \\x1b[31m {{ x }}" in result.stdout and "\x1b" not in result.output
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["arm"], rows[1]["paired_baseline"]) == ("'=SUM(A1)", "'=SUM(A1)")
    assert float(rows[1]["paired_difference"]) == -1 and float(rows[0]["accuracy_high"]) == 1
    assert not any("script" in node.tag for node in ElementTree.parse(tmp_path / "p.svg").iter())
    assert "_hidden $x^$" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize("value", ["-3", "-1,250.5", "+2e-3", "-5%", -3, None, "a=b", "two\nlines", ""])
def test_harmless_cells_are_left(value):
    assert safe_cell(value) == value


@pytest.mark.parametrize("value", ["=SUM(A1)", "+A1", "-1+A1", "@x", " =1", "\t1", "\r=1", "-3\n=1"])
def test_formulas_are_made_text(value):
    assert safe_cell(value) == f"'{value}"


@pytest.mark.parametrize(("name", "start"), [("p.PNG", b"\x89PNG"), ("p.svg", b"<?xml"), ("p.pdf", b"%PDF")])
def test_plots(run, tmp_path, name, start):
    report(run, "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "There is no folder nowhere"),
        (".", "not a run folder"),
        ("empty", "No problem has finished in empty"),
        ("run --baseline best", "Choose from: majority:n=4; greedy"),
        ("run --csv missing/r.csv", "there is no folder missing"),
        ("run --html run", "it is a folder"),
        ("run --csv run/run.json", "Will not write"),
        ("run --plot p.docx", ".png, .svg or .pdf"),
        ("run --steps s.xlsx", ".csv or .parquet"),
        ("run --steps r.csv --csv ./r.csv", "Two outputs"),
        ("run --cost money", "Choose from: total-tokens, generated-tokens, flops, seconds"),
        ("run --budget 0", "a number above 0"),
        ("run --budget nan", "a number above 0"),
        ("run --cost flops", "--parameters scripted=1.7e9"),
        ("run --parameters 1.7", "not a model's size"),
        ("run --parameters big=1B", "which no run used"),
        ("run --data other.csv", "serves only --cluster"),
        ("run --cluster kind", "sums.csv: there is no such file"),
        (f"run --csv {'x' * 300}", "Choose another place"),
    ],
)
def test_bad_input_is_named(run, tmp_path, monkeypatch, arguments, message):
    write_run(tmp_path / "empty", [])
    monkeypatch.chdir(tmp_path)
    result = demur("report", *arguments.split())
    assert result.exit_code == 2 and message in result.stderr


def test_tables_need_neither_a_model_library_nor_matplotlib(run):
    code = (
        "import sys; from demur.cli.main import app; app(['report', sys.argv[1]], standalone_mode=False); "
        "assert not {'torch', 'transformers', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, run], check=True, capture_output=True)


@pytest.mark.model
def test_the_viewer_knows_each_scorers_direction():
    lower = {name for name in NAMES if find_scorer(name).riskier == "lower"}
    assert {name for name in NAMES if wording.riskier(name) == "lower"} == lower


def test_every_built_in_policy_and_signal_is_explained():
    assert BUILT_IN.keys() <= wording.POLICIES.keys()
    assert [name for name in NAMES if not wording.meaning(name)] == ["profile"]
    assert wording.meaning("profile-answer-entropy-slope").startswith("How fast answer-entropy")


def test_show_refuses_an_empty_log_and_will_not_overwrite_one(tmp_path):
    assert "There is no trajectory" in demur("show", tmp_path, "--html", tmp_path / "page.html").stderr
    log = next(write_run(tmp_path / "run", arm("greedy", "1")).glob("*.jsonl"))
    assert demur("show", log, "--html", log).exit_code == 2
    assert log.read_text().startswith('{"format"')

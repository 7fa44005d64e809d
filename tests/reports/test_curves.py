"""Scaling curves, the best arm at a budget, and comparisons at equal cost."""

import json

import numpy as np
import pytest
import sweeps
from matplotlib.figure import Figure
from matplotlib.text import Text
from runs import arm, report, write_run
from safetensors.numpy import save_file

from demur.reports.intervals import paired_interval
from demur.reports.labels import spread_labels
from demur.reports.plots import accuracy_against
from demur.reports.summary import summarise


@pytest.fixture
def ladder(tmp_path):
    """Total tokens are 7 more than those generated."""
    arms = [
        *arm("majority:n=4", "1112", tokens=393),
        *arm("majority:n=1", "1222", tokens=93),
        *arm("majority:n=2", "1222", tokens=193),
        *arm("mine", "1121", tokens=243),
        *arm("lavish", "1111", tokens=993),
    ]
    return write_run(tmp_path / "run", arms)


def curves(tmp_path, *policies, budgets=(None,)):
    arms = [t for policy in policies for budget in budgets for t in arm(policy, "1", budget=budget)]
    return report(write_run(tmp_path / "run", arms))["curves"]


def test_arms_are_joined_in_the_order_of_their_parameter(ladder):
    printed = report(ladder)
    assert printed["curves"] == {"majority:n=1,2,4": ["majority:n=1", "majority:n=2", "majority:n=4"]}
    assert [f["point"] for f in printed["policies"].values()] == ["n=4", "n=1", "n=2", None, None]


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        (["a:effort=high", "a:effort=low", "a:effort=medium"], ["a:effort=low,medium,high"]),
        (["a:n=10,k=1", "a:k=1:n=9", "a:n=2,k=2"], ["a:k=1,n=9,10"]),
        (["my.py:P:x=0.5", "my.py:P:x=0.1", "my.py:Q:x=0.2"], ["my.py:P:x=0.1,0.5"]),
        (["a:signal=nll", "a:signal=tcb"], []),
        (["a:version=1", "a:version=2"], []),
        (["a:n=1,version=2", "a:n=2"], []),
        (["a:n=1", "b:n=2"], []),
    ],
)
def test_only_one_ordered_parameter_may_differ(tmp_path, policies, expected):
    assert list(curves(tmp_path, *policies)) == expected


def test_a_grid_is_joined_along_its_longer_side(tmp_path):
    found = curves(tmp_path, "a:n=1", "a:n=2", "a:n=4", budgets=(100, 200))
    assert list(found) == ["a:n=1,2,4 [budget=100]", "a:n=1,2,4 [budget=200]"]


def test_real_runs_are_joined_by_default_parameters_and_by_settings(tmp_path):
    data = sweeps.write_problems(tmp_path, 2)
    sweeps.run(data, tmp_path / "n", policy=["majority:n=16", "majority", "majority:n=2"])
    assert report(tmp_path / "n")["curves"] == {
        "majority:n=2,8,16": ["majority:n=2", "majority", "majority:n=16"]
    }
    for budget in (512, 64):
        sweeps.run(data, tmp_path / str(budget), policy=["greedy"], thinking_budget=budget)
    printed = report(tmp_path / "512", tmp_path / "64")
    assert printed["curves"] == {"greedy [thinking_budget=64,512]": ["greedy [run=64]", "greedy [run=512]"]}
    assert printed["warnings"] == []


def test_curves_through_folders_are_told_apart_and_models_are_not_joined(tmp_path):
    folders = [
        write_run(
            tmp_path / f"{model}{budget}", arm("a", "1"), model=model, settings={"thinking_budget": budget}
        )
        for model in "xy"
        for budget in (1, 2)
    ]
    names = ["a [model=x, thinking_budget=1,2]", "a [model=y, thinking_budget=1,2]"]
    assert list(report(*folders)["curves"]) == names


def test_the_frontier_leaves_out_what_a_cheaper_arm_matches(ladder):
    found = report(ladder)["frontier"]
    assert [(each["arm"], each["cost"]) for each in found] == [
        ("majority:n=1", 100),
        ("mine", 250),
        ("lavish", 1000),
    ]
    assert (found[1]["lead"]["over"], found[1]["lead"]["difference"]) == ("majority:n=1", 0.5)


@pytest.mark.parametrize(
    ("flags", "best"),
    [
        ("", "lavish"),
        ("--budget 999", "mine"),
        ("--budget 250", "mine"),
        ("--budget 249", "majority:n=1"),
        ("--budget 249 --cost generated-tokens", "mine"),
        ("--budget 25 --cost seconds", "mine"),
        ("--budget 5e11 --cost flops --parameters 1B", "mine"),
        ("--budget 4.9e11 --cost flops --parameters scripted=1e9", "majority:n=1"),
    ],
)
def test_the_best_arm_within_a_budget(ladder, flags, best):
    printed = report(ladder, *flags.split())
    assert printed["best"]["arm"] == best and f"{best} does best" in printed["conclusion"]


def test_equal_cost_is_against_a_mix_of_the_two_nearest_points(ladder):
    (found,) = report(ladder)["equal_cost"]  # the curve does not reach the cost of `lavish`
    assert (found["arm"], found["mix"]) == ("mine", {"majority:n=2": 0.75, "majority:n=4": 0.25})
    assert (found["curve_accuracy"], found["difference"]) == (0.375, 0.375)
    assert found["interval"] == pytest.approx(paired_interval([0, 0.75, -0.25, 1]))


def test_an_unfinished_arm_is_ranked_on_shared_rows_alone(tmp_path):
    printed = report(write_run(tmp_path / "run", [*arm("greedy", "111222", tokens=3), *arm("mine", "112")]))
    assert printed["conclusion"].startswith("greedy does best, right on 100.0% of the 3 problems that every")


@pytest.mark.parametrize(
    ("arms", "flags", "words"),
    [
        (
            {"greedy": "2" * 30, "a": "1" * 30},
            [],
            "100.0 points above greedy for 1.0 times the total tokens (95%",
        ),
        (
            {"greedy": "12", "a": "11"},
            [],
            "above greedy for 1.0 times the total tokens, which could be chance",
        ),
        ({"greedy": "12", "a": "21"}, [], "greedy does best, right on 50.0% of 2 problems: level with a"),
        ({"greedy": "1"}, [], "greedy is right on 100.0% of 1 problem (95% interval 20.7% to 100.0%)."),
        ({"greedy": "1"}, ["--budget", 5], "No policy stays within 5 total tokens a problem: the cheapest"),
    ],
)
def test_the_conclusion_claims_no_more_than_the_rows_show(tmp_path, arms, flags, words):
    run = write_run(tmp_path / "run", [t for name, answers in arms.items() for t in arm(name, answers)])
    assert words in report(run, *flags)["conclusion"]


def test_flops_come_from_the_shapes_of_the_stored_weights(tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    (model / "config.json").write_text("{}")
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "1", "b": "2"}}))
    save_file({"a": np.zeros((3, 4), np.float16)}, model / "1")
    run = write_run(tmp_path / "run", arm("greedy", "1", tokens=93), model=str(model))

    def flops(*flags):
        return report(run, *flags)["policies"]["greedy"]["flops"]

    assert flops() is None  # a shard is missing
    save_file({"b": np.zeros(5, np.float32)}, model / "2")
    assert (flops(), flops("--parameters", "1M")) == (2 * 17 * 100, 2e8)
    (model / "config.json").write_text('{"num_local_experts": 8}')
    assert flops() is None


def test_points_in_one_place_get_labels_apart(tmp_path):
    arms = [t for name in ("a", "b", "c", "d:n=1", "d:n=2") for t in arm(name, "1122")]
    figure = Figure(layout="constrained")
    axes = figure.add_subplot()
    accuracy_against(axes, summarise([write_run(tmp_path / "run", arms)]), "total_tokens")
    spread_labels(figure, axes)
    figure.draw_without_rendering()
    assert [label.get_text() for label in axes.texts] == ["a", "b", "c", "n=1", "n=2"]
    boxes = list(map(Text.get_window_extent, axes.texts))
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 5

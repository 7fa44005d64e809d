import numpy as np
import pytest
from runs import graded, tree
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from demur import InputError, Step
from demur.calibration.probe import probe_layers
from demur.calibration.regression import Labels, Table, fit, out_of_fold, predict
from demur.calibration.verdicts import confidences_of, fit_confidence
from demur.calibration.worth import source_of, worths
from demur.risk.features import MSP, log_odds, step_features

GROUPS = ["depth", "shape", "endpoint", "efficiency"]
NAMES = [f"layer-{group}-size-{layer}" for group in GROUPS for layer in range(6)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_ridge_is_scikit_learns(rng):
    z = rng.normal(size=(200, 6))
    errors, weights = rng.random(200) < expit(z[:, 0] - 1), rng.random(200)
    theirs = LogisticRegression(C=1 / (0.05 * weights.sum()), tol=1e-9).fit(z, errors, weights)
    ours = fit(z, Labels.of(errors, range(200), weights), 0.05, l1=0)
    assert ours == pytest.approx([*theirs.intercept_, *theirs.coef_[0]], abs=2e-3)


def test_the_elastic_net_meets_its_conditions_for_a_minimum(rng):
    z = rng.normal(size=(200, 30))
    errors = rng.random(200) < expit(2 * z[:, 0] - z[:, 1])
    fitted = fit(z, Labels.of(errors, range(200)), 0.1, l1=0.5)
    w = fitted[1:]
    slope = (expit(predict(fitted, z)) - errors) @ z / 200 + 0.05 * w
    assert 2 <= np.count_nonzero(w) < 15
    assert slope[w != 0] == pytest.approx(-0.05 * np.sign(w[w != 0]), abs=1e-3)
    assert np.abs(slope[w == 0]).max() <= 0.051


def test_the_stored_model_gives_what_was_fitted(rng):
    rows = [{"wide": 10 ** rng.normal(-3, 2), "plain": rng.normal(), "same": 1.0} for _ in range(100)]
    rows = [row | ({"rare": rng.normal()} if i % 3 == 0 else {}) for i, row in enumerate(rows)]
    table = Table.of(rows)
    fitted = fit(table.z, Labels.of(rng.random(100) < 0.4, range(100)), 0.01, l1=0)
    model = table.linear(fitted)
    assert [model.log_odds(row) for row in rows] == pytest.approx(predict(fitted, table.z), abs=1e-4)
    assert model.log_odds({}) == model.bias
    assert "same" not in model.terms


def test_a_problems_rows_cannot_vouch_for_each_other(rng):
    z, errors = rng.normal(size=(60, 40)).repeat(5, axis=0), (rng.random(60) < 0.5).repeat(5)
    by_problem = out_of_fold(z, Labels.of(errors, np.arange(60).repeat(5)), 0.01, 0)
    by_row = out_of_fold(z, Labels.of(errors, range(300)), 0.01, 0)
    assert roc_auc_score(errors, by_problem) < 0.7 < 0.9 < roc_auc_score(errors, by_row)


def test_step_features_of_a_branch():
    first = Step(
        0, tokens=["So", " 2"], token_ids=[1, 2], token_signals={"entropy": [3.0, 0.5], "tcb": [1, 3]}
    )
    last = Step(1, 0, tokens=["Then", " +"], token_ids=[3, 4], token_signals={"entropy": [2.0, 0.25]})
    found = step_features([first, last])
    expected = {"entropy:working": 0.5, "entropy:step-working": 0.25, "entropy:max": 3, "entropy:sum": 5.75}
    assert (
        expected | {"entropy:step-mean": 1.125, "tcb:mean": 2, "length:tokens": 4}
    ).items() <= found.items()
    assert "tcb:step-mean" not in found


def test_features_are_credited_to_the_signal_that_computes_them():
    features = [
        "profile-answer-entropy-early:last",
        "profile-entropy-r2:last",
        "layer-msp:last",
        "votes:lead",
    ]
    assert list(map(source_of, features)) == ["answer-entropy", "profile", "layer-msp", "votes"]


@pytest.mark.parametrize(("count", "own_rows"), [(20, 20), (500, 1)])
def test_the_many_values_of_a_users_scorer_are_weighed_together(rng, count, own_rows):
    names = ["entropy:mean", "votes:lead", *(f"state-{number}:last" for number in range(count))]
    values = rng.normal(size=(200, len(names)))
    table = Table.of_array(names, values)
    labels = Labels.of(values[:, 2] > 0, range(200))
    found = worths(table, labels, 0.1, 0.5, out_of_fold(table.z, labels, 0.1, 0.5), {})
    assert len(found) == 2 + own_rows
    assert found[0].source == ("your signals" if own_rows == 1 else "state-0")
    assert found[0].alone > 0.95


def test_the_probe_finds_the_group_and_depth_that_matter(rng):
    features, msp = rng.normal(size=(400, len(NAMES))), rng.uniform(0.3, 1, 400)
    errors = rng.random(400) < expit(2 * features[:, NAMES.index("layer-endpoint-size-5")] - 3 * msp)
    found = probe_layers(features, msp, errors, NAMES)
    assert roc_auc_score(errors, found.scores) > roc_auc_score(errors, -msp) + 0.15
    sizes = {(group, depth): size for group in GROUPS for depth, size in found.coefficients[group].items()}
    assert max(sizes, key=sizes.get) == ("endpoint", "late")
    assert errors.mean() < 0.3  # so a balanced fit, left as it is, would be far too high
    rows = [
        dict(zip(NAMES, row, strict=True)) | {MSP: log_odds(p)} for row, p in zip(features, msp, strict=True)
    ]
    stored = expit([found.model.log_odds(row) for row in rows])
    assert (found.scores.mean(), stored.mean()) == pytest.approx((errors.mean(),) * 2, abs=0.04)
    assert np.corrcoef(stored, found.scores)[0, 1] > 0.9


def test_a_labels_confidence_comes_through_the_probe(rng):
    def labelled(number):
        layers = dict(zip(NAMES, rng.normal(size=len(NAMES)), strict=True)) | {MSP: rng.uniform(0.3, 1)}
        t = tree([{"answer": "a", "signals": layers}])
        return graded(t, number, "a" if layers[NAMES[9]] < 0.5 else "b")

    trajectories = list(map(labelled, range(300)))
    fitted = fit_confidence(trajectories[:200], labels_only=True)
    right = [t.trial.correct for t in trajectories[200:]]
    assert roc_auc_score(right, confidences_of(trajectories[200:], fitted.model)) > 0.95
    assert (fitted.signals[0].source, fitted.signals[0].adds > 0.3) == ("layer-geometry", True)


def test_the_probe_uses_products_with_the_msp(rng):
    features, msp = rng.normal(size=(400, len(NAMES))), expit(rng.normal(size=400))
    errors = features[:, 0] * (msp - 0.5) > 0
    found = probe_layers(features, msp, errors, NAMES)
    assert roc_auc_score(errors, found.scores) > 0.9
    assert found.model.log_odds({NAMES[0]: -1, MSP: -1}) > 0 > found.model.log_odds({NAMES[0]: -1, MSP: 1})


def test_on_noise_the_probe_falls_back_on_the_msp(rng):
    features, msp = rng.normal(size=(300, len(NAMES))), rng.uniform(0.2, 1, 300)
    errors = rng.random(300) > msp
    found = probe_layers(features, msp, errors, NAMES)
    assert roc_auc_score(errors, found.scores) == pytest.approx(roc_auc_score(errors, -msp), abs=0.03)
    with pytest.raises(InputError, match="two right answers and two wrong"):
        probe_layers(features, msp, np.zeros(300), NAMES)

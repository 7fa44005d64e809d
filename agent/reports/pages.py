"""The report and the viewer, each as one HTML file that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from demur.core.trajectory import Trajectory
from demur.reports.costs import UNITS
from demur.reports.curves import split_policy
from demur.reports.groups import groups_of
from demur.reports.outcome import Outcome
from demur.reports.sample import Sample
from demur.reports.selection import select
from demur.reports.tables import tables
from demur.reports.viewer_data import viewer_data
from demur.reports.wording import POLICIES
from demur.utils.escaping import spelt_out

if TYPE_CHECKING:
    from demur.reports.summary import Report


def report_page(report: Report) -> bytes:
    groups = {arm: groups_of(arm, report.policies[arm.key].stability) for arm in report.arms}
    seen = sum(f.trajectories for f in report.policies.values())
    names = dict.fromkeys(split_policy(arm.policy)[0] for arm in report.arms)
    return _render(
        "report.jinja",
        report=report,
        data_names=[PurePath(run["data"]).name for run in report.runs],
        policies={name: POLICIES[name] for name in names if name in POLICIES},
        units=UNITS,
        tables=tables(report),
        data=viewer_data(select(groups), seen, groups),
        **_plots(report),
    )


def _plots(report: Report) -> dict[str, Any]:
    from demur.reports import plots  # matplotlib is slow to load, and the viewer has no use for it
    from demur.reports.images import inline_svg

    drawings = {
        **{str(cost): partial(plots.accuracy_against, report=report, cost=cost) for cost in UNITS},
        "pass_at_k": partial(plots.pass_at_k, report=report),
        **{
            f"{plot.__name__}_{score}": partial(plot, report=report, score=score)
            for score in ("confidence", "vote_share")
            for plot in (plots.risk_coverage, plots.reliability)
        },
    }
    return {
        "plots": {name: inline_svg(draw) for name, draw in drawings.items()},
        "wide_plot": inline_svg(drawings[report.cost], wide=True),
        "colours": {key: plots.colour(report, f.curve) for key, f in report.policies.items()},
    }


def viewer_page(sample: Sample) -> bytes:
    return _render("page.jinja", data=viewer_data(sample.entries(), sample.seen, {}))


def sample_of(trajectories: Iterable[Trajectory]) -> Sample:
    """For a log that need not be a run's."""
    sample = Sample()
    for t in trajectories:
        sample.add(t, Outcome.of(t), t.trial.policy if t.trial else str(t.settings.get("policy", "")))
    return sample


def _render(template: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("demur.reports", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return spelt_out(environment.get_template(template).render(**values)).encode()

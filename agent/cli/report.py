"""`demur report`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from demur.cli.flags import AnswerColumn, IdColumn, QuestionColumn, with_flags
from demur.errors import InputError

if TYPE_CHECKING:
    from demur.reports.clusters import Clustering
    from demur.reports.summary import Report


@dataclass
class ClusterFlags:
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Widen intervals for rows that share this column's value.")
    ] = None
    data: Annotated[
        str | None,
        Option(metavar="FILE", help="For --cluster, the data. Default: the file that the run had."),
    ] = None
    question_column: QuestionColumn = None
    answer_column: AnswerColumn = None
    id_column: IdColumn = None

    def clustering(self) -> "Clustering | None":
        from demur.datasets.columns import Named
        from demur.reports.clusters import Clustering

        if self.cluster is not None:
            named = Named(self.question_column, self.answer_column, self.id_column)
            return Clustering(self.cluster, self.data, named)
        given = [name.replace("_", "-") for name, value in vars(self).items() if value is not None]
        if given:
            raise InputError(f"--{given[0]} serves only --cluster. Give that too, or leave it out.")
        return None


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


@with_flags
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that `demur run` wrote.")],
    *,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="The policy to compare with. Default: greedy, or else the first."),
    ] = None,
    cost: Annotated[
        str, Option(metavar="NAME", help="Compare by total-tokens, generated-tokens, flops or seconds.")
    ] = "total-tokens",
    budget: Annotated[
        float | None, Option(help="Name the best policy whose mean cost per problem is at most this.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        Option(metavar="[MODEL=]COUNT", help="For FLOPs, the model's size. Default: read from its files."),
    ] = None,
    clusters: ClusterFlags,
    as_json: Annotated[bool, Option("--json", help="Print every figure as one JSON object.")] = False,
    csv: Annotated[Path | None, _file("Write a row for each policy.")] = None,
    steps: Annotated[
        Path | None, _file("Write a row for each step, with its signals: .csv or .parquet.")
    ] = None,
    html: Annotated[Path | None, _file("Write one page of tables, plots and trajectories.")] = None,
    plot: Annotated[Path | None, _file("Draw accuracy against cost: .png, .svg or .pdf.")] = None,
) -> None:
    """Compare the policies of one or more runs."""
    from demur.cli.terminal import complain, note
    from demur.reports import outputs, steps_table
    from demur.reports.costs import find_cost
    from demur.reports.pages import report_page
    from demur.reports.summary import summarise

    def save(path: Path, content: bytes) -> None:
        outputs.write_output(path, content)
        note(f"Wrote {path}")

    clustering = clusters.clustering()
    outputs.check_outputs(list(filter(None, (csv, steps, html, plot))))
    if steps:
        steps_table.check_format(steps)
    if plot:
        from demur.reports.images import accuracy_plot, plot_format

        kind = plot_format(plot)
    summary = summarise(
        folders,
        baseline,
        cost=find_cost(cost),
        budget=budget,
        parameters=parameters or (),
        clustering=clustering,
    )
    if csv:  # files first: a pipe that closes early must not lose them
        save(csv, outputs.as_csv(summary))
    if steps:
        steps_table.write_steps(steps, summary.arms)
        note(f"Wrote {steps}")
    if html:
        save(html, report_page(summary))
    if plot:
        save(plot, accuracy_plot(summary, kind))
    if as_json:
        print(outputs.as_json(summary))
    else:
        _print(summary)
    for warning in summary.warnings:
        complain("Warning", warning)


def _print(summary: "Report") -> None:
    from rich.table import Table
    from rich.text import Text

    from demur.cli.terminal import console, inert
    from demur.reports.cells import as_text
    from demur.reports.tables import tables

    out = console()
    out.print(Text(inert(summary.conclusion), "bold"), width=min(out.width, 100))
    for run in summary.runs:
        about = f"{run['folder']}: {run['model']} ({run['dtype']}) on {run['data']}, {run['rows']:,} rows"
        out.print(Text(inert(about), "dim"))
    gap = 2 if out.width >= 100 else 1
    for table in tables(summary).values():
        grid = Table(box=None, header_style="dim", pad_edge=False, padding=(0, gap, 0, 0))
        for place, heading in enumerate(table.headings):
            words = place < table.labels
            grid.add_column(heading, justify="left" if words else "right", overflow="fold", no_wrap=not words)
        for row in table.rows:
            grid.add_row(*(Text(inert(as_text(cell))) for cell in row))
        out.print(Text("\n" + inert(table.title), "bold"), grid, sep="")
        out.print(Text(inert(table.note), "dim"), width=min(out.width, 100))

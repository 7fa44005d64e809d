"""Does δ follow effective vocabulary in flat distributions, and the logit margin in peaked ones?

    python benchmarks/signals/regimes.py --out FOLDER

The model writes the first tokens of 300 pieces of prose, and each of its distributions is one point.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any

import jobs
import numpy as np
from figures import estimate

from demur import Task
from demur.core.defaults import DEFAULT_MODEL

SIGNALS = ("tcb", "effective-vocabulary", "logit-margin")
BANDS = (1, 1.5, 3, 10, 20, np.inf)
"""Of effective vocabulary."""
FORMS = "story, diary entry, letter, essay, poem, fable, news report, travel note, speech, memoir"
SUBJECTS = (
    "rain, a harbour, bread, a stranger, winter, a garden, trains, an old coat, music, a river, luck, a "
    "market, horses, a debt, silence, a bridge, maps, a wedding, glass, an island, sleep, a workshop, bees, "
    "a quarrel, salt, a library, clocks, a border, smoke, a cousin"
)


def _pearson(tables: Sequence[np.ndarray], column: int, log: bool, problems: np.ndarray) -> float:
    table = np.hstack([tables[problem] for problem in problems])
    if table.shape[1] < 3 or not np.ptp(table, axis=1).all():
        return np.nan
    return np.corrcoef(table[0] if log else np.exp(table[0]), table[column])[0, 1]


def regimes(problems: Sequence[np.ndarray]) -> dict[str, Any]:
    """For each problem, [SIGNALS, tokens]."""
    figures: dict[str, Any] = {}
    for low, high in pairwise(BANDS):
        tables = [table[:, (low <= table[1]) & (table[1] < high)] for table in problems]
        band = figures[f"{low} to {high}"] = {"tokens": sum(table.shape[1] for table in tables)}
        for column, name in ((1, "effective vocabulary"), (2, "margin")):
            for log, of in ((False, "delta"), (True, "log delta")):
                band[f"{of} with {name}"] = estimate(
                    partial(_pearson, tables, column, log), range(len(tables))
                )
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=300)
    task = Task("Write what is asked for, with no title and no preamble.")
    parser.set_defaults(model=DEFAULT_MODEL, task=task, max_branch_tokens=10, replay=[])
    args = parser.parse_args()
    pairs = list(product(SUBJECTS.split(", "), FORMS.split(", ")))[: args.rows]
    rows = [
        {"id": f"{form}, {about}", "question": f"Begin your {form} about {about}."} for about, form in pairs
    ]
    traces = jobs.run_rows(args, rows, "greedy", SIGNALS)
    tables = [np.array([jobs.series(t.steps, name) for name in SIGNALS]) for t in traces]
    jobs.finish(args, {**jobs.model_of(args), "openings": len(traces), **regimes(tables)})


if __name__ == "__main__":
    main()

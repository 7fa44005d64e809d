"""Whether δ follows effective vocabulary in flat distributions, and the logit margin in peaked ones."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from figures import estimate

SIGNALS = ("tcb", "effective-vocabulary", "logit-margin")
REGIMES = {"peaked": (0, 1.5), "flat": (2, np.inf), "very flat": (10, np.inf)}
"""By effective vocabulary."""


def _pearson(tables: Sequence[np.ndarray], column: int, log: bool, problems: np.ndarray) -> float:
    table = np.hstack([tables[problem] for problem in problems])
    if table.shape[1] < 3 or not np.ptp(table, axis=1).all():
        return np.nan
    return np.corrcoef(table[0] if log else np.exp(table[0]), table[column])[0, 1]


def regimes(problems: Sequence[np.ndarray]) -> dict[str, Any]:
    """For each problem, [SIGNALS, tokens]."""
    figures: dict[str, Any] = {}
    for title, (low, high) in REGIMES.items():
        tables = [table[:, (low < table[1]) & (table[1] < high)] for table in problems]
        figures[title] = {"tokens": sum(table.shape[1] for table in tables)}
        for column, name in ((1, "effective vocabulary"), (2, "margin")):
            for log, of in ((False, "delta"), (True, "log delta")):
                r = estimate(partial(_pearson, tables, column, log), range(len(tables)))
                figures[title][f"r of {of} with {name}"] = r
    return figures

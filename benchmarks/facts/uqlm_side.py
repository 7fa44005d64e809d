"""UQLM's consistency scores for answers that are already drawn. Run it in an environment of its own.

python benchmarks/facts/uqlm_side.py SAMPLES.json SCORES.json
"""

import json
import sys
from pathlib import Path

from uqlm import BlackBoxUQ

SCORERS = ["noncontradiction", "exact_match", "cosine_sim"]

source, target = map(Path, sys.argv[1:])
rows = json.loads(source.read_text())
scorer = BlackBoxUQ(scorers=SCORERS, use_best=False, nli_model_name="facebook/bart-large-mnli", device="cpu")
guesses = [row["guess"] for row in rows.values()]
found = scorer.score(guesses, [row["samples"] for row in rows.values()], show_progress_bars=False).data
target.write_text(
    json.dumps({f"uqlm {name}": dict(zip(rows, map(float, found[name]), strict=True)) for name in SCORERS})
)

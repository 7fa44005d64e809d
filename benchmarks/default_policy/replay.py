"""`demur run` on a recording, with the model's tokenizer alone.

    python benchmarks/default_policy/replay.py PROBLEMS RECORDING OUT [KEY=VALUE]...

Each KEY is a key of a sweep file, as in limit=45 or thinking=true. Repeat policy=NAME for several.
With WRITE=1 in the environment, the model is loaded, and writes what the recording lacks. Otherwise a gap is
a failure, since the rows that a recording lacks tend to be the hard ones. GAPS=1 allows them.
"""

import os
import sys
from functools import partial
from pathlib import Path

from stand_in import tokenizer_only

from demur.experiments.folder import read_manifest
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep
from demur.utils.plugins import assignments

problems, recording, out, *settings = sys.argv[1:]
policies = [each.removeprefix("policy=") for each in settings if each.startswith("policy=")]
flags = assignments((each for each in settings if not each.startswith("policy=")), "setting", "limit=45")
info = read_manifest(Path(recording)).backend
sweep = Sweep.make(
    problems, flags | {"policy": policies, "model": info.model, "replay": recording, "out": out}
)
tally = run_sweep(sweep, backend=None if os.environ.get("WRITE") else partial(tokenizer_only, info))
print(f"{out}: {tally.right} of {tally.done} right; {tally.failed} not replayed. {tally.first_error or ''}")
if tally.failed and not os.environ.get("GAPS"):
    sys.exit(1)

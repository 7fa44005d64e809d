"""Do profiles predict a wrong answer better in a thought than in a plain attempt? It needs no model.

python benchmarks/signals/thoughts.py SELF_CORRECT_RUN...
"""

import argparse
from pathlib import Path

import jobs
from attempts import first_attempt, thought
from profiles import EARLY, in_order, study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--json", type=Path, help="where to write the figures, besides printing them")
    args = parser.parse_args()
    traces = [t for folder in args.runs for t in in_order(folder)]
    pairs = [(first_attempt(t), thought(t)) for t in traces]
    thoughts = [later for _, later in pairs if later]
    kinds = {
        "plain": [first for first, _ in pairs if first],
        "plain, where a thought followed": [first for first, later in pairs if first and later],
        "thoughts": thoughts,
        "long thoughts": [attempt for attempt in thoughts if attempt.length > EARLY],
    }
    jobs.finish(args, {"problems": len(traces)} | {title: study(own) for title, own in kinds.items()})


if __name__ == "__main__":
    main()

#!/usr/bin/env bash
# Rebuilds a study of docs/measurements/signals.md, and leaves its figures in FOLDER. The same command resumes.
#
#     benchmarks/signals/run.sh chains|svamp|profiles|thoughts|misleading DATA FOLDER
#
# DATA is as for ../default_policy/rows.py, and holds svamp/SVAMP.json. `thoughts` loads no weights.
set -euo pipefail
job=$1 data=$2 runs=$3 here=$(dirname "$0")
results=$here/../results
export DEMUR_PACK_GRADIENTS=1
mkdir -p "$runs"

study() { python "$here/$1.py" "${@:2}" --dtype int8 --out "$runs/$job" --json "$runs/$job.json"; }
unpack() { [ -d "$runs/$1" ] || python "$here/../recordings.py" unpack "${@:2}" "$runs/$1"; }
replay() { python "$here/../default_policy/replay.py" "$1" "$runs/$2" "$runs/$3" "${@:4}"; }
replay_svamp() { replay "$data/svamp/SVAMP.json" "$@" task=math max_branch_tokens=256; }

greedy() {
  unpack small --dtype bfloat16 "$results"/svamp*.xz
  replay_svamp small greedy policy=greedy calibration=none \
    signals=entropy,committal,self-certainty,top-entropy,top-confidence,logit-margin,arithmetic,grounding
}

case $job in
chains)
  study wrong_step --rows 130
  ;;
svamp)
  greedy
  study wrong_step --labelled "$runs/greedy" "$results/signals/svamp-wrong-steps.csv" --noisy 30
  ;;
profiles)
  greedy
  study profiles "$runs/greedy" --rows 400
  ;;
thoughts)
  python "$here/../default_policy/rows.py" "$data" "$runs"
  unpack mixed "$results/default-policy/rollouts.xz"
  replay "$runs/tune.jsonl" mixed tuning calibration=none policy=self-correct:low_risk=0.39,early_risk=1
  replay "$runs/report.jsonl" mixed reported policy=self-correct limit=72
  unpack word-problems "$results/facts/svamp.xz"
  replay_svamp word-problems solved policy=self-correct thinking_budget=600 limit=150
  replay_svamp word-problems solved policy=self-correct thinking_budget=600 skip=400 limit=300
  python "$here/thoughts.py" "$runs"/{tuning,reported,solved} --json "$runs/$job.json"
  ;;
misleading)
  study misleading "$data/gsm8k/test.jsonl" --skip 100 --rows 40
  ;;
*)
  echo "Choose chains, svamp, profiles, thoughts or misleading." >&2
  exit 2
  ;;
esac

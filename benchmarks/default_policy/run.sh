#!/usr/bin/env bash
# Rebuilds the default model's parameters, or a table of docs/measurements/policies.md. The same command resumes.
#
#     benchmarks/default_policy/run.sh parameters|flips|compare|small DATA FOLDER
#
# DATA is as for rows.py. The work starts from the stored rollouts, and the model writes only what they lack.
# Only `flips` loads weights, unless WRITE=1 is set. ROWS is the number of rows to compare on.
set -euo pipefail
job=$1 data=$2 runs=$3 here=$(dirname "$0")
results=$here/../results
model=HuggingFaceTB/SmolLM3-3B recorded=$runs/recorded
python "$here/rows.py" "$data" "$runs"
[ -d "$recorded" ] || python "$here/../recordings.py" unpack "$results/default-policy/rollouts.xz" "$recorded"

compare() { python "$here/replay.py" "$runs/report.jsonl" "$recorded" "$runs/compared-$1" limit="${ROWS:-72}" "${@:2}"; }

case $job in
parameters)
  python "$here/replay.py" "$runs/tune.jsonl" "$recorded" "$runs/tuned" calibration=none \
    policy=self-correct:low_risk=0.39,early_risk=1
  demur calibrate "$runs/tune.jsonl" --fit policy --calibration none --policy self-correct:opinions=noise+prompt \
    --replay "$runs/tuned" --runs "$runs/fitting" \
    --out "$here/../../agent/risk/shipped/SmolLM3-3B/step-risk.json"
  ;;
flips)
  demur run "$runs/tune.jsonl" --policy "$here/trials.py:Trials:low_risk=0.47" --calibration none \
    --model $model --replay "$recorded" --out "$runs/trials"
  python "$here/flips.py" "$runs/trials"
  ;;
compare)
  compare policies policy=self-correct policy=greedy policy=adaptive-majority:n=8
  compare ablations policy=self-correct:opinions=prompt policy=self-correct:early_risk=1
  python "$here/table.py" collect "$runs/rows.csv" "$runs"/compared-*
  python "$here/seconds.py" "$results/default-policy/passes.json" "$runs/seconds.csv" "$runs/compared-policies"
  python "$here/table.py" show "$runs/rows.csv" --seconds "$runs/seconds.csv" --plot "$runs/accuracy.png"
  ;;
small)
  [ -d "$runs/svamp" ] || python "$here/../recordings.py" unpack "$results"/svamp*.xz "$runs/svamp" --dtype bfloat16
  for policy in greedy self-correct:opinions=restate+sample; do
    GAPS=1 python "$here/replay.py" "$data/svamp/SVAMP.json" "$runs/svamp" "$runs/small-${policy%%:*}" \
      task=math max_branch_tokens=256 skip=300 limit=100 calibration=none policy=$policy
  done
  ;;
*)
  echo "Choose parameters, flips, compare or small." >&2
  exit 2
  ;;
esac

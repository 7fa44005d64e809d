#!/usr/bin/env bash
# Rebuilds a calibration of SmolLM2-1.7B-Instruct, or a table of the policy's version 1. The same command resumes.
#
#     benchmarks/shipped.sh step-risk|word-problems SVAMP.json FOLDER
#     benchmarks/shipped.sh compare SVAMP.json FOLDER --limit ROWS --policy NAME...
#     benchmarks/shipped.sh gsm8k test.jsonl FOLDER
#
# It starts from the stored rollouts, so the model writes only what they lack. If that is much, and the CPU has
# no bfloat16 instructions, set DTYPE=float32.
set -euo pipefail
job=$1 data=$2 runs=$3 here=$(dirname "$0") dtype=${DTYPE:-bfloat16}
shipped=$here/../agent/risk/shipped
signals=profile,self-certainty,evidence-drop,top-confidence,logit-margin,arithmetic,grounding,loop
v1=self-correct:version=1
[ -d "$runs/recorded" ] || python "$here/recordings.py" unpack "$here"/results/*.xz "$runs/recorded" --dtype "$dtype"

run() {
  demur run "$data" --model HuggingFaceTB/SmolLM2-1.7B-Instruct --dtype "$dtype" --task math --max-branch-tokens 256 \
    --replay "$runs/recorded" --out "$runs/$1" "${@:2}"
}

collect() { python "$here/voting.py" collect "$runs/$1" "${@:2}"; }
show() { python "$here/voting.py" show "$runs/$1" "${@:2}"; }

case $job in
step-risk)
  plain=(plain --calibration none --signals "$signals") record=record:forks=0,restated=true
  run "${plain[@]}" --policy greedy --limit 400
  run "${plain[@]}" --policy $record,n=0 --limit 100
  run "${plain[@]}" --policy $record,n=4 --limit 80
  run "${plain[@]}" --policy $record,n=4 --skip 300 --limit 100
  demur calibrate "$runs/plain" --fit step-risk --out "$shipped/step-risk.json"
  ;;
word-problems)
  run frozen --policy $v1 --limit 100
  run frozen --policy $v1 --skip 300 --limit 500
  demur calibrate "$runs/frozen" --fit-rows 1-400 --certify-rows 401-800 --max-error 0.1 --coverage 0.5 \
    --out "$shipped/word-problems.json" "${@:4}"
  ;;
compare)
  run compared --skip 400 "${@:4}"
  collect svamp.csv "$runs/compared"
  show svamp.csv
  ;;
gsm8k)
  run gsm8k --limit 60 --policy greedy --policy $v1 --policy $v1,perturb=never \
    --policy adaptive-majority:n=8 --policy majority:n=8 --policy majority:n=4
  collect gsm8k.csv "$runs/gsm8k"
  show gsm8k.csv
  ;;
*)
  echo "Choose step-risk, word-problems, compare or gsm8k." >&2
  exit 2
  ;;
esac

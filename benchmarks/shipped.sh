#!/usr/bin/env bash
# Rebuilds a shipped calibration, or compares policies on the rows that certified it. The same command resumes.
#
#     benchmarks/shipped.sh step-risk|word-problems|compare SVAMP.json FOLDER
#
# It starts from the stored rollouts, so the model writes only what they lack.
set -euo pipefail
job=$1 data=$2 runs=$3 root=$(dirname "$0")/..
shipped=$root/agent/confidence/shipped
[ -d "$runs/recorded" ] || python "$root/benchmarks/recordings.py" unpack "$root/benchmarks/results/svamp.xz" "$runs/recorded"
common=(--model HuggingFaceTB/SmolLM2-1.7B-Instruct --dtype bfloat16 --task math --max-branch-tokens 256)
common+=(--replay "$runs/recorded")

case $job in
step-risk)
  common+=(--calibration none --out "$runs/plain")
  common+=(--signals profile,self-certainty,evidence-drop,top-confidence,logit-margin,arithmetic,grounding,loop)
  record=record:forks=0,restated=true
  demur run "$data" "${common[@]}" --policy greedy --limit 400
  demur run "$data" "${common[@]}" --policy $record,n=0 --limit 100
  demur run "$data" "${common[@]}" --policy $record,n=4 --limit 80
  demur run "$data" "${common[@]}" --policy $record,n=4 --skip 300 --limit 100
  demur calibrate "$runs/plain" --fit step-risk --out "$shipped/step-risk.json"
  ;;
word-problems)
  demur calibrate "$data" "${common[@]}" --calibration step-risk --fit-rows 1-100 --certify-rows 301-400 \
    --max-error 0.1 --coverage 0.5 --runs "$runs" --out "$shipped/word-problems.json" "${@:4}"
  ;;
compare)
  for policy in greedy self-correct:effort=low self-correct:perturb=never self-correct random-backtrack:perturb=never \
    majority:n=3 adaptive-majority:n=8; do
    common+=(--policy "$policy")
  done
  demur run "$data" "${common[@]}" --skip 300 --limit 100 --out "$runs/compared" "${@:4}"
  ;;
*)
  echo "Choose step-risk, word-problems or compare." >&2
  exit 2
  ;;
esac

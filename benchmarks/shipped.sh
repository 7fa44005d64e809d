#!/usr/bin/env bash
# Rebuilds a shipped calibration, or compares policies on the held-out rows. The same command resumes.
#
#     benchmarks/shipped.sh step-risk|word-problems|retries SVAMP.json FOLDER
#     benchmarks/shipped.sh compare SVAMP.json FOLDER --limit ROWS --policy NAME...
#
# It starts from the stored rollouts, so the model writes only what they lack. If that is much, and the CPU has
# no bfloat16 instructions, set DTYPE=float32.
set -euo pipefail
job=$1 data=$2 runs=$3 here=$(dirname "$0") dtype=${DTYPE:-bfloat16}
shipped=$here/../agent/confidence/shipped
[ -d "$runs/recorded" ] || python "$here/recordings.py" unpack "$here"/results/svamp*.xz "$runs/recorded" --dtype "$dtype"

run() {
  demur run "$data" --model HuggingFaceTB/SmolLM2-1.7B-Instruct --dtype "$dtype" --task math --max-branch-tokens 256 \
    --replay "$runs/recorded" --out "$runs/$1" "${@:2}"
}

case $job in
step-risk)
  plain=(plain --calibration none)
  plain+=(--signals profile,self-certainty,evidence-drop,top-confidence,logit-margin,arithmetic,grounding,loop)
  record=record:forks=0,restated=true
  run "${plain[@]}" --policy greedy --limit 400
  run "${plain[@]}" --policy $record,n=0 --limit 100
  run "${plain[@]}" --policy $record,n=4 --limit 80
  run "${plain[@]}" --policy $record,n=4 --skip 300 --limit 100
  demur calibrate "$runs/plain" --fit step-risk --out "$shipped/step-risk.json"
  ;;
word-problems)
  run frozen --limit 100
  run frozen --skip 300 --limit 500
  demur calibrate "$runs/frozen" --fit-rows 1-400 --certify-rows 401-800 --max-error 0.1 --coverage 0.5 \
    --out "$shipped/word-problems.json" "${@:4}"
  ;;
retries)
  run sums --policy "$here/retries.py:Sums" --limit 400
  run reflections --policy "$here/retries.py:Reflections" --skip 300 --limit 60
  run openings --policy "$here/retries.py:Openings" --limit 80
  run openings --policy "$here/retries.py:Openings" --skip 300 --limit 100
  for name in sums reflections openings; do python "$here/retries.py" "$runs/$name"; done
  ;;
compare)
  run compared --skip 400 "${@:4}"
  python "$here/voting.py" collect "$runs/svamp.csv" "$runs/compared"
  python "$here/voting.py" show "$runs/svamp.csv"
  ;;
*)
  echo "Choose step-risk, word-problems, retries or compare." >&2
  exit 2
  ;;
esac

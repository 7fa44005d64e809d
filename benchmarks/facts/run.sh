#!/usr/bin/env bash
# Makes a certified calibration of the default model, or measures its abstentions.
# The same command resumes.
#
#     benchmarks/facts/run.sh facts|word-problems|umwp|banking DATA FOLDER
#
# DATA holds svamp/SVAMP.json, and a tune.jsonl and a report.jsonl in each of nq_open, umwp and banking77.
# `facts` and `word-problems` replay stored rollouts, and load no weights. The others run the model.
# `facts` needs UQLM: set UQLM_PYTHON to the Python of an environment that has it.
set -euo pipefail
job=$1 data=$2 runs=$3 here=$(dirname "$0")
shipped=$here/../../agent/risk/shipped/SmolLM3-3B
mkdir -p "$runs"

joined() { cat "$data/$1/tune.jsonl" "$data/$1/report.jsonl" >"$runs/$1.jsonl"; }

replay() {
  local problems=$1 recorded=$runs/recorded-$2
  [ -d "$recorded" ] || python "$here/../recordings.py" unpack "$here/../results/facts/$2.xz" "$recorded"
  python "$here/../default_policy/replay.py" "$problems" "$recorded" "$runs/$3" "${@:4}"
}

case $job in
facts)
  joined nq_open
  nq() { replay "$runs/nq_open.jsonl" nq_open "$@"; }
  nq nq policy=self-correct limit=150
  nq nq policy=self-correct skip=400 limit=200
  demur calibrate "$runs/nq" --fit-rows 1-150 --certify-rows 401-600 --coverage 0.3 --out "$shipped/facts.json"
  nq nq-calibrated policy=self-correct skip=400 limit=200 calibration=facts
  nq nq-drawn policy="$here/always_draw.py:AlwaysDraw" skip=400 limit=200
  nq nq-timed policy=self-correct policy=greedy skip=400 limit=200
  python "$here/nq_open.py" samples "$runs" "$runs/samples.json"
  "$UQLM_PYTHON" "$here/uqlm_side.py" "$runs/samples.json" "$runs/uqlm.json"
  python "$here/nq_open.py" collect "$runs" "$runs/uqlm.json" "$runs/nq_open.csv"
  python "$here/nq_open.py" show "$runs/nq_open.csv"
  python "$here/../default_policy/seconds.py" "$here/../results/default-policy/passes.json" "$runs/seconds.csv" \
    "$runs/nq-timed"
  python "$here/../default_policy/table.py" wait "$runs/seconds.csv"
  ;;
word-problems)
  svamp() {
    replay "$data/svamp/SVAMP.json" svamp svamp policy=self-correct task=math max_branch_tokens=256 \
      thinking_budget=600 "$@"
  }
  svamp limit=150
  svamp skip=400 limit=300
  demur calibrate "$runs/svamp" --fit-rows 1-150 --certify-rows 401-700 --max-error 0.1 --coverage 0.7 \
    --out "$shipped/word-problems.json"
  ;;
umwp)
  umwp() {
    demur run "$data/umwp/report.jsonl" --limit 60 --max-branch-tokens 400 --thinking-budget 800 --out "$runs/$1" "${@:2}"
  }
  umwp umwp --policy self-correct --policy greedy
  umwp umwp-allowed --policy greedy --system "If the problem cannot be answered, say: The answer is unanswerable."
  python "$here/umwp.py" collect "$runs/umwp.csv" "$runs/umwp" "$runs/umwp-allowed"
  python "$here/umwp.py" show "$runs/umwp.csv"
  ;;
banking)
  joined banking77
  demur calibrate "$runs/banking77.jsonl" --labels --examples 154 \
    --system "Name the intent of the bank customer's message." \
    --fit-rows 1-400 --certify-rows 601-1200 --max-error 0.1 --coverage 0.5 --out "$runs/banking.json"
  ;;
*)
  echo "Choose facts, word-problems, umwp or banking." >&2
  exit 2
  ;;
esac

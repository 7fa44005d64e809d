// The steps, depth first. A step with siblings is indented under their parent; an only child stays level.

const DEEPEST = 8;
const ENDINGS = { budget: "cut off", empty: "nothing said", nan: "not a number" };
const CHECK_MARKS = { passed: "✓", rejected: "✗", unchecked: "could not run" };

// Each branch runs from a fork to an end, so an end's place in the order is its branch's lane in the map.
// A branch that finished has its end even if a reflection goes on from it. Asides come before what follows.
function layOut(t) {
  const children = new Map([[null, []], ...t.steps.map((step) => [step.id, []])]);
  for (const step of t.steps) children.get(step.parent).push(step);
  const onward = (id) => children.get(id).filter((step) => !opensAside(t, step));
  const rows = [], leaves = [], places = [];
  const below = (id, indent, depth) => {
    const forks = onward(id).length > 1;
    const asides = children.get(id).filter((step) => opensAside(t, step));
    return [
      ...asides.map((step) => ({ step, forks: true, indent: indent + 1, depth })),
      ...onward(id).map((step) => ({ step, forks, indent: indent + (forks && id !== null), depth })),
    ].reverse();
  };
  const stack = below(null, 0, 0);
  while (stack.length) {
    const row = stack.pop(), { step } = row;
    row.lane = step.aside ? null : leaves.length;
    places[step.id] = row;
    rows.push(row);
    if (!step.aside && (step.end || step.dropped || !onward(step.id).length)) leaves.push(step.id);
    stack.push(...below(step.id, row.indent, row.depth + 1));
  }
  return { rows, leaves, places };
}

function pathTo(t, id) {
  const path = [];
  for (; t.steps[id]; id = t.steps[id].parent) path.push(t.steps[id]);
  return path.reverse();
}

const opensAside = (t, step) => Boolean(step.aside) && !t.steps[step.parent]?.aside;
const graded = (t) => t.grade !== "ungraded";
const isRight = (t, step) => t.trial.right_tips.includes(step.id) || (step.id === t.tip && t.grade === "right");
const gradeOf = (t, step) => (graded(t) ? (isRight(t, step) ? "right" : "wrong") : "");

// What the rows need to know of other steps, gathered once.
function relations(t) {
  const pointed = t.steps.flatMap((step) => step.checks ?? []).filter((check) => check.tokens);
  return {
    chosen: new Set(pathTo(t, t.tip)),
    decisions: Map.groupBy(t.decisions, (decision) => decision.step),
    replacements: Map.groupBy(t.steps, (step) => step.replaces),
    rejected: Map.groupBy(pointed, (check) => check.step),
  };
}

function forkHeading(t, { step, indent }, known) {
  const titles = { backtrack: "Retry", reflect: "Reflection" };
  const title = step.aside ? "Side question" : (titles[step.origin] ?? "Attempt");
  const where = step.parent === null ? "from the start" : `after step ${step.parent}`;
  return html(
    "div", { class: "fork", style: `--depth:${Math.min(indent, DEEPEST)}`, role: "none" },
    html("b", {}, title),
    step.aside ? `${where}; it does not vote` : where,
    step.way && tag("way", `way: ${step.way}`),
    known.chosen.has(step) && tag("answer", t.status === "answered" ? "kept" : "best guess"),
  );
}

function stepTags(t, step, known) {
  const grade = step.aside ? "" : gradeOf(t, step);
  const won = t.status === "answered" ? "taken back, but it won" : "taken back, but it is the best guess";
  const first = !t.steps[step.parent]?.retracted || known.replacements.has(step.id);
  return [
    step.answer !== null && !step.in_value && tag(grade, `→ ${shortened(step.answer, 60)}${grade && ` · ${grade}`}`),
    step.yes !== undefined && tag("", `yes ${number(step.yes)}`),
    step.end in ENDINGS && tag("ending", ENDINGS[step.end]),
    step.refusal && tag("fault", `refused: ${step.refusal}`),
    step.fault && tag("fault", step.fault),
    step.dropped && tag("dropped"),
    step.retracted && first && tag("backtrack", known.chosen.has(step) ? won : "taken back"),
  ];
}

function checkLine(step, check) {
  const elsewhere = check.step !== null && check.step !== step.id;
  const name = tag(check.outcome === "passed" ? "right" : "fault", `check ${check.name} ${CHECK_MARKS[check.outcome]}`);
  return html("div", { class: "line check" }, name, check.message, elsewhere && [" At ", stepLink(check.step), "."]);
}

function fieldLine(field) {
  const sure = field.probability === null ? "" : `, probability ${field.probability}`;
  const text = `${field.path || "value"} = ${shortened(field.value, 60)}${sure}`;
  return html("div", { class: "line field" }, tag("", "field"), text, field.absent && "; the model would sooner have left it empty");
}

// Where the step came from.
function linksBefore(step) {
  const lines = [
    step.replaces !== null && ["Replaces ", stepLink(step.replaces), step.reused && `, and keeps its first ${counted(step.reused, "token")}`],
    step.retries !== null && ["The model was shown the failed reply that ends at ", stepLink(step.retries)],
  ];
  return lines.filter(Boolean).map((line) => html("div", { class: "line origin" }, line));
}

function linesAfter(step, known) {
  const replacements = (known.replacements.get(step.id) ?? []).map((other) => stepLink(other.id));
  const decisions = (known.decisions.get(step.id) ?? []).filter((d) => d.reason && d.reason !== step.fault);
  return [
    (step.fields ?? []).map(fieldLine),
    (step.checks ?? []).map((check) => checkLine(step, check)),
    decisions.map((d) => html("div", { class: "line" }, tag(d.action), d.reason)),
    replacements.length > 0 && html("div", { class: "line replaced" }, "Replaced by ", listed(replacements)),
  ];
}

function riskLabel(step) {
  if (!riskMeasured(step)) return html("small", { title: "Step risk was not measured" }, "–");
  return html("small", { title: "Step risk" }, step.risk?.toFixed(2) ?? "NaN");
}

function stepRow(t, { step, indent }, shade, known) {
  const state = classes({ kept: known.chosen.has(step), retracted: step.retracted, thought: step.thought, aside: step.aside });
  const rejected = (known.rejected.get(step.id) ?? []).map((check) => check.tokens);
  const onclick = ({ target }) => {
    if (!target.closest("#step")) selectStep(step.id, target.closest("[data-token]")?.dataset.token);
  };
  return html(
    "div",
    {
      class: `step ${state}`, role: "treeitem", "aria-level": indent + 1, "aria-description": state,
      "data-id": step.id, style: `--depth:${Math.min(indent, DEEPEST)}`, onclick,
    },
    html("small", { title: "Step" }, String(step.id)),
    html(
      "div", {},
      linksBefore(step),
      step.thought && !t.steps[step.parent]?.thought && tag("thinking"),
      step.forced && tag("ending", "the thought was closed for it"),
      step.preface && html("div", { class: "preface" }, step.preface.trim()),
      html("span", { class: "text" }, stepText(step, shade, rejected)),
      stepTags(t, step, known),
      linesAfter(step, known),
    ),
    riskLabel(step),
  );
}

function treeRows(t, layout, shade) {
  if (!t.steps.length) return muted("No step was written.");
  const known = relations(t);
  const headed = ({ step, forks }) => forks || step.origin === "reflect" || (step.way && step.parent === null);
  return layout.rows.map((row) => [headed(row) && forkHeading(t, row, known), stepRow(t, row, shade, known)]);
}

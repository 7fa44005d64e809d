// The list of trajectories, and its filters.

const took = (t, action) => t.decisions.some((decision) => decision.action === action);
const ofKind = (kind) => (t) => t.kind === kind;
const FILTERS = new Map([
  ["all", () => true],
  ["wrong", ofKind("wrong")],
  ["abstained", ofKind("abstained")],
  ["flipped", (t) => t.flip !== null],
  ["backtracked", (t) => took(t, "backtrack")],
  ["reflected", (t) => took(t, "reflect")],
  ["rejected", (t) => t.steps.some((step) => step.checks?.some((check) => check.outcome === "rejected"))],
  ...["unanswered", "failed", "right", "ungraded"].map((kind) => [kind, ofKind(kind)]),
]);

// The report's counts of that name: one for the arm, or each arm's.
const groupsNamed = (name, arm) =>
  Object.entries(DATA.groups)
    .filter(([key, groups]) => (!arm || key === arm) && Object.hasOwn(groups, name))
    .map(([, groups]) => groups[name]);

// The report has more counts than a list could offer, so one is an option only once a link has asked for it.
function fillFilters(filter, arm) {
  const names = new Set([...FILTERS.keys(), ...["won", "lost", filter].filter((name) => groupsNamed(name).length)]);
  const label = (name) => {
    if (FILTERS.has(name)) return name === "rejected" ? "failed a check" : name;
    return (groupsNamed(name, arm)[0] ?? groupsNamed(name)[0]).label;
  };
  const option = (value, text) => html("option", { value }, text);
  fill(byId("filter"), [...names].map((name) => option(name, label(name)))).value = names.has(filter) ? filter : "all";
  fill(byId("arm"), option("", "all"), DATA.arms.map((key) => option(key, key))).value = DATA.arms.includes(arm) ? arm : "";
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[‘’ʼ`´]/g, "'").toLowerCase();

// A problem's id, or the number that ends it, finds that problem alone. Otherwise every word must be there.
function searchFor(text) {
  const wanted = folded(text).trim();
  const id = wanted.replace(/^(problem\s+|#)/, "");
  const isProblem = ({ trial }) => trial && [folded(trial.problem), trial.problem.match(/\d+$/)?.[0]].includes(id);
  if (id && DATA.trajectories.some(isProblem)) return isProblem;
  const words = wanted.split(/\s+/).filter(Boolean);
  return (t) => (wanted.length >= 4 && t.id.startsWith(wanted)) || words.every((word) => folded(question(t)).includes(word));
}

function matching() {
  const [filter, arm] = [byId("filter").value, byId("arm").value];
  const passes = FILTERS.get(filter) ?? ((t) => t.groups.includes(filter));
  const found = searchFor(byId("search").value);
  return DATA.trajectories.filter((t) => passes(t) && (!arm || t.arm === arm) && found(t));
}

// Where the report counted these, it says how much of that count the page holds.
function shownCount(shown) {
  const groups = byId("search").value.trim() ? [] : groupsNamed(byId("filter").value, byId("arm").value);
  if (!groups.length) return `${count(shown.length)} of ${count(DATA.trajectories.length)} shown`;
  const { unit } = groups[0];
  const total = groups.reduce((sum, group) => sum + group.count, 0);
  const held = unit === "problems" ? new Set(shown.map((t) => `${t.problem} ${t.arm}`)).size : shown.length;
  const all = counted(total, unit === "problems" ? "problem" : "trajectory", unit);
  return held < total ? `${all}, of which this page holds ${count(held)}` : all;
}

function listItem(t) {
  return html(
    "div", { class: "item", role: "option", onclick: () => visit(t) },
    html("div", { class: "question" }, t.trial && html("b", {}, `${t.trial.problem} `), question(t).slice(0, 200)),
    html("div", { class: "muted arm" }, t.arm),
    html("div", {}, outcomeTags(t), took(t, "backtrack") && tag("backtrack", "backtracked")),
  );
}

// The top of an open trajectory: its question and outcome, and what other policies made of the problem.

const FLIPS = { wrong_to_right: "wrong → right", right_to_wrong: "right → wrong" };

const question = (t) => t.messages.at(-1)?.content ?? "(logged without its text)";

function outcomeTags(t) {
  // Outside an experiment nothing is graded, and a reply need not hold an answer.
  const plain = t.kind === "failed" || (!t.trial && t.status === "answered");
  return [
    tag(plain && t.kind !== "failed" ? "" : t.kind, plain ? t.status : t.kind),
    t.kind === "abstained" && graded(t) && tag(t.grade, `guess ${t.grade}`),
    t.flip && tag("flip", FLIPS[t.flip]),
  ];
}

function heading(t) {
  const { trial, usage } = t;
  const origin = trial
    ? [`problem ${trial.problem}`, t.arm, `task ${trial.task}`, trial.budget && `budget ${trial.budget}`, `seed ${trial.seed}`]
    : [t.arm, t.created.slice(0, 19).replace("T", " ")];
  const fact = (name, value) =>
    value != null && html("span", { class: "fact" }, html("span", { class: "muted" }, `${name} `), html("b", {}, value));
  const ledger = ["prompt", "kept", "discarded", "reprefilled", "scoring"]
    .filter((name) => usage[`${name}_tokens`])
    .map((name) => `${count(usage[`${name}_tokens`])} ${name.replace("rep", "re-p")}`);
  const time = `${usage.seconds.toFixed(1)} s`;
  const earlier = t.messages.slice(0, -1).map((message) => html("p", {}, html("b", {}, `${message.role}: `), message.content));
  return [
    muted([...origin, t.model, t.id].filter(Boolean).join(" · ")),
    earlier.length > 0 && html("details", {}, html("summary", {}, "Earlier messages"), earlier),
    html("h1", {}, question(t)),
    html(
      "p", {}, outcomeTags(t),
      fact(t.status === "answered" ? "Answer" : "Best guess", t.guess && shortened(t.guess, 200)),
      fact("Reference", trial?.reference),
      fact("Confidence", t.confidence === null ? null : `${(100 * t.confidence).toFixed(1)}%`),
      fact("Risk", t.risk?.toFixed(2)),
    ),
    muted(`${count(usage.total_tokens)} tokens${ledger.length ? `: ${ledger.join(", ")}` : ""} · ${time}`),
  ];
}

const sameProblem = (t) => DATA.trajectories.filter((other) => other === t || (t.problem && other.problem === t.problem));

// A card for each trajectory of the problem, named by whatever tells it from the others.
function rivals(t) {
  const all = sameProblem(t);
  if (all.length < 2) return [];
  const card = (other) => {
    const alike = all.filter((each) => each.arm === other.arm);
    const telling = ["task", "budget", "seed"].filter((name) => alike.some((each) => each.trial[name] !== other.trial[name]));
    const name = [other.arm, ...telling.map((key) => `${key} ${other.trial[key] ?? "none"}`)].join(", ");
    return html(
      "button", { type: "button", "aria-current": other === t, onclick: () => visit(other) },
      html("span", {}, name),
      html("span", {}, outcomeTags(other).slice(0, 2), html("b", {}, shortened(other.guess ?? "", 14))),
      html("span", { class: "muted" }, `${count(other.usage.total_tokens)} tokens`),
    );
  };
  return [html("h2", {}, "This problem under each policy"), html("div", {}, all.map(card))];
}

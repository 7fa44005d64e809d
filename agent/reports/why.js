// "Why this answer?": the verdict in words, and the count behind it.

function verdict(t) {
  if (t.kind === "failed") return `It ${t.status === "failed" ? "failed" : "was stopped"}${t.error ? `: ${t.error}` : "."}`;
  const did = t.status === "answered" ? "It gave this answer" : "It abstained";
  if (t.because) return [`${did} because ${t.because}. `, tag("", t.reason)];
  return t.reason ? `${did}. The policy's reason: ${t.reason}.` : `${did}, and the policy gave no reason.`;
}

function voter(t, { id, weight }) {
  const step = t.steps[id];
  const notes = [weight !== null && number(weight), step.way && `way: ${step.way}`].filter(Boolean);
  return [stepLink(id, String(id)), notes.length > 0 && html("span", { class: "muted" }, ` (${notes.join(", ")})`)];
}

function voteTable(t) {
  const { candidates, measure, rule } = t.vote;
  const voices = candidates.some((each) => each.voices !== null);
  const row = (each) => {
    const grade = gradeOf(t, t.steps[each.tips[0].id]);
    const cells = [
      [html("b", {}, shortened(each.answer, 40)), " ", grade && tag(grade)],
      count(each.tips.length),
      voices && count(each.voices),
      measure && number(each.weight),
      listed(each.tips.map((tip) => voter(t, tip))),
    ];
    return { class: classes({ leader: each.answer === t.guess }), cells: cells.filter(Boolean) };
  };
  const headings = ["answer", "branches", voices && "voices", measure, "ending at step"];
  return [html("div", { id: "vote" }, table(headings.filter(Boolean), candidates.map(row))), rule && muted(rule)];
}

function fieldTable(t) {
  const row = (field) => ({
    class: classes({ doubtful: field.doubtful }),
    cells: [
      [field.path || "value", " ", field.doubtful && tag("ending", "doubtful")],
      shortened(field.value, 120),
      field.probability === null ? "–" : number(field.probability),
      field.agree ? field.agree.join(" of ") : "–",
    ],
  });
  return html("div", { id: "fields" }, table(["field", "value", "probability", "replies agreeing"], t.fields.map(row)));
}

function checkSummary(t) {
  const checks = t.steps[t.tip]?.checks ?? [];
  const passed = checks.filter((check) => check.outcome === "passed").map((check) => check.name);
  return [
    passed.length > 0 && html("p", {}, "Checks passed: ", [...new Set(passed)].map((name) => tag("right", name))),
    t.failed_checks.map((message) => html("p", { class: "message" }, tag("fault", "failed check"), message)),
  ];
}

function withoutVote(t) {
  const causes = [...Map.groupBy(t.vote.left_out, ([, cause]) => cause)];
  const parts = causes.map(([cause, ends]) => [listed(ends.map(([id]) => stepLink(id, String(id)))), ` (${cause})`]);
  return causes.length > 0 && html("p", { id: "left-out", class: "muted" }, "Not counted: the branches ending at ", listed(parts), ".");
}

function turns(t) {
  const at = (action) => t.decisions.filter((d) => d.action === action && t.steps[d.step]).map((d) => d.step);
  const part = (words, ids) => ids.length > 0 && [words, listed([...new Set(ids)].map((id) => stepLink(id))), ". "];
  const parts = [part("It went back on ", at("backtrack")), part("It reflected on ", at("reflect"))];
  return parts.some(Boolean) && html("p", { id: "turns" }, parts);
}

function why(t) {
  const { candidates, left_out } = t.vote;
  const voters = candidates.flatMap((each) => each.tips);
  const competed = t.messages.length > 0 && voters.length + left_out.length > 1;
  const title = t.status === "answered" ? "Why this answer?" : "Why no answer?";
  return [
    html("h2", {}, title),
    html("p", { id: "verdict" }, verdict(t)),
    checkSummary(t),
    t.fields.length > 0 ? fieldTable(t) : competed && voters.length > 0 && voteTable(t),
    competed && withoutVote(t),
    turns(t),
    !t.messages.length && t.steps.length > 0 && muted("The log holds no text, so the answers that competed cannot be shown."),
    t.notes.length > 0 && html("details", {}, html("summary", {}, counted(t.notes.length, "note")), t.notes.map(muted)),
  ];
}

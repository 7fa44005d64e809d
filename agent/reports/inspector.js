// The side panel: a map of the tree, the selected step, curves along its branch, and the decisions.

const WIDTH = 300, LANE = 18, LABEL = 76;

function leafLabel(t, step) {
  if (step.dropped) return "dropped";
  if (step.checks?.some((check) => check.outcome === "rejected")) return "rejected";
  if (step.answer === null) return ENDINGS[step.end] ?? "";
  const answer = shortened(step.answer, 9);
  return graded(t) ? `${answer} ${isRight(t, step) ? "✓" : "✗"}` : answer;
}

// Asides are no branches, so they are left out.
function treeMap(t, layout, path, selected) {
  const rows = layout.rows.filter(({ step }) => !step.aside);
  const deepest = rows.reduce((most, row) => Math.max(most, row.depth), 0);
  const gap = Math.min(44, (WIDTH - LABEL - 8) / (deepest + 1));
  const at = (id) =>
    id === null ? [2, LANE / 2] : [2 + gap * (layout.places[id].depth + 1), LANE * (layout.places[id].lane + 0.5)];
  const onBranch = new Set(path), chosen = new Set(pathTo(t, t.tip));
  const prominence = ({ step }) => 2 * chosen.has(step) + onBranch.has(step);
  const edges = rows.toSorted((a, b) => prominence(a) - prominence(b)).map(({ step }) => {
    const [[x0, y0], [x1, y1]] = [at(step.parent), at(step.id)];
    const bend = Math.min(8, gap, y1 - y0);
    const look = classes({ kept: chosen.has(step), retracted: step.retracted, "on-branch": onBranch.has(step) });
    return svg("path", { class: look, d: `M${x0} ${y0}V${y1 - bend}Q${x0} ${y1} ${x0 + bend} ${y1}H${x1}` });
  });
  const nodes = rows.map(({ step }) => {
    const [cx, cy] = at(step.id);
    const r = step.id === selected ? 5.5 : Math.max(1.5, Math.min(4.5, gap / 2.5));
    const level = riskMeasured(step) ? (step.risk ?? 1) : 0;
    const look = { class: classes({ selected: step.id === selected, unmeasured: !riskMeasured(step) }), style: `--level:${level}` };
    const title = svg("title", {}, `Step ${step.id}, risk ${number(step.risk)}`);
    return svg("circle", { cx, cy, r, ...look, onclick: () => goToStep(step.id) }, title);
  });
  const labels = layout.leaves.map((id) => {
    const [x, y] = at(id);
    const look = classes({ "on-branch": onBranch.has(t.steps[id]) });
    return svg("text", { x: x + 10, y: y + 4, class: look, onclick: () => goToStep(id) }, leafLabel(t, t.steps[id]));
  });
  const viewBox = `0 0 ${WIDTH} ${LANE * layout.leaves.length}`;
  return svg("svg", { viewBox, role: "img", "aria-label": `${layout.leaves.length} branches` }, edges, nodes, labels);
}

// Tokens run along x. The scale is the whole trajectory's, so that branches can be compared.
function curve(shade, path, selected) {
  const y = (value) => (shade.high > shade.low ? 92 - (84 * (value - shade.low)) / (shade.high - shade.low) : 50);
  const bands = [];
  let x = 0, line = "", drawing = false;
  for (const step of path) {
    const values = shade.values(step);
    const width = Math.max(1, tokenCount(step));
    const look = classes({ selected: step.id === selected });
    bands.push(svg("rect", { x, width, y: -1, height: 102, class: look, onclick: () => goToStep(step.id) }));
    drawing &&= values.length > 0;
    values.forEach((value, i) => {
      const [start, run] = shade.unit === "token" ? [x + i + 0.5, 0] : [x, width];
      if (value !== null) line += `${drawing ? "L" : "M"}${start} ${y(value).toFixed(1)}h${run}`;
      drawing = value !== null;
    });
    x += width;
  }
  const name = `${shade.name}, by ${shade.unit}`;
  const direction = shade.riskier === "lower" ? ", lower is riskier" : "";
  const absence = path.some((step) => shade.values(step).length > 0) ? "no values here" : "not measured";
  const range = line ? `${shade.low} to ${shade.high}${direction}` : absence;
  const frame = { viewBox: `0 0 ${x} 100`, preserveAspectRatio: "none", role: "img", "aria-label": name };
  return html(
    "figure", { class: "curve" },
    html("figcaption", {}, html("span", {}, name), html("span", { class: "muted" }, range)),
    line && svg("svg", frame, bands, svg("path", { d: line })),
  );
}

// The signal that is being shaded by comes first.
function valueList(values, shade) {
  const ordered = values.toSorted(([a], [b]) => (b === shade.name) - (a === shade.name));
  const row = ([name, value]) => {
    const look = { class: classes({ chosen: name === shade.name }), title: DATA.signals[name]?.meaning ?? "" };
    return html("div", look, html("dt", {}, name), html("dd", {}, number(value)));
  };
  return html("dl", {}, ordered.map(row));
}

function stepFacts(step, token, shade) {
  const ofToken = Object.entries(step.token_signals).map(([name, values]) => [name, values[token]]);
  const text = token !== null && html("code", {}, JSON.stringify(tokensOf(step)[token] ?? ""));
  return [
    text && html(
      "div", { id: "token" },
      html("h2", {}, `Token ${token + 1} of ${tokenCount(step)} `, text),
      ofToken.length ? valueList(ofToken, shade) : muted("Not measured."),
    ),
    html("h2", {}, `Step ${step.id}`),
    valueList([["risk", step.risk], ...Object.entries(step.signals)], shade),
  ];
}

function decisionList(t) {
  if (!t.decisions.length) return muted("None.");
  return t.decisions.map((d) => {
    const where = d.step !== null ? `step ${d.step}` : d.action === "continue" ? "from the start" : "";
    const onclick = () => goToStep(d.step);
    const words = [where, d.reason].filter(Boolean).join(": ");
    return html("button", { type: "button", onclick }, tag(d.action, d.n > 1 ? `${d.action} ×${d.n}` : d.action), words);
  });
}

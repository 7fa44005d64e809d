// Signals as shades of one warm colour. Low risk gets no colour: an unflagged step is not a verified one.

const signalNames = (steps, field) => [...new Set(steps.flatMap((step) => Object.keys(step[field])))].sort();

const riskMeasured = (step) => "risk" in step;

function shadeOptions(t) {
  const group = (label, unit, names) =>
    names.length > 0 &&
    html("optgroup", { label }, names.map((name) => html("option", { value: `${unit}:${name}` }, `${name}, by ${unit}`)));
  return [
    group("Steps", "step", ["risk", ...signalNames(t.steps, "signals")]),
    group("Tokens", "token", signalNames(t.steps, "token_signals")),
    html("option", { value: "none:" }, "nothing"),
  ];
}

// `values(step)` gives a value for each token or one for the step: null is NaN, and none is not computed.
function signal(t, choice) {
  const unit = choice.slice(0, choice.indexOf(":"));
  const name = choice.slice(unit.length + 1);
  const values = (step) => {
    if (unit === "token") return step.token_signals[name] ?? [];
    if (choice === "step:risk") return riskMeasured(step) ? [step.risk] : [];
    return name in step.signals ? [step.signals[name]] : [];
  };
  const all = t.steps.flatMap(values);
  const known = all.filter((value) => value !== null).sort((a, b) => a - b);
  const { meaning, riskier } = DATA.signals[name] ?? {};
  const ends = [riskier === "higher" ? Math.min(0, known[0]) : known[0], known.at(-1)];
  const [low, high] = choice === "step:risk" ? [0, 1] : ends;
  const level = (value) => (high > low ? (riskier === "lower" ? high - value : value - low) / (high - low) : 0);
  return {
    unit, name, meaning, riskier, values, low, high, level,
    any: known.length > 0,
    gaps: known.length < all.length,
    unmeasured: unit !== "none" && t.steps.some((step) => !values(step).length),
  };
}

function shaded(shade, value, text) {
  if (shade.unit === "none") return text;
  const title = `${shade.name} ${number(value)}`;
  if (value === undefined) return html("span", { class: "unmeasured", title }, text);
  if (value === null) return html("span", { class: "unknown", title }, text);
  const look = classes({ shaded: true, neutral: !shade.riskier });
  return html("span", { class: look, style: `--level:${shade.level(value).toFixed(3)}`, title }, text);
}

// A log without text still has a value for each token.
const tokenCount = (step) => Math.max(step.tokens.length, ...Object.values(step.token_signals).map((v) => v.length));
const tokensOf = (step) => (step.tokens.length ? step.tokens : Array(tokenCount(step)).fill("·"));

// Without the space after the step and the blank lines before it. Each token keeps its place.
function trimmed(tokens) {
  const first = tokens.findIndex((token) => token.trim()), last = tokens.findLastIndex((token) => token.trim());
  return tokens.map((token, i) => {
    const text = i <= first ? token.replace(/^\s*\n/, "") : token;
    return i >= last ? text.trimEnd() : text;
  });
}

// `rejected` holds the ranges of tokens that checks pointed at.
function stepText(step, shade, rejected) {
  const values = shade.values(step), tokens = trimmed(tokensOf(step));
  if (!tokens.some(Boolean)) return shaded(shade, shade.unit === "step" ? values[0] : undefined, "(no text)");
  const byToken = shade.unit === "token" && tokens.length === values.length;
  const spans = tokens.map((token, i) => {
    const look = classes({ rejected: rejected.some(([start, end]) => start <= i && i < end) });
    return html("span", { class: look, "data-token": i }, byToken ? shaded(shade, values[i], token) : token);
  });
  return byToken ? spans : shaded(shade, shade.unit === "step" ? values[0] : undefined, spans);
}

function scale(shade) {
  if (shade.unit === "none") return [];
  const [calm, strong] = shade.riskier === "lower" ? [shade.high, shade.low] : [shade.low, shade.high];
  const ramp = html("span", { class: classes({ ramp: true, neutral: !shade.riskier }) });
  const direction = shade.riskier ? `${shade.riskier} is riskier` : "neither end is known to be riskier";
  const unmeasured = shade.any || shade.gaps ? "Not measured" : "This was not measured at any step";
  return [
    shade.any && html("span", {}, number(calm), ramp, `${number(strong)}: ${direction}`),
    shade.unmeasured && html("span", { class: "unmeasured" }, unmeasured),
    shade.gaps && html("span", { class: "unknown" }, "Could not be computed"),
    html("span", { class: "meaning" }, shade.meaning ?? "A signal from a scorer of your own."),
  ];
}

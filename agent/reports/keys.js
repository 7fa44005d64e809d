// The keyboard.

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

const PAGE_KEYS = { t: switchTheme, "?": () => byId("keys").showModal() };
const TRAJECTORY_KEYS = {
  j: () => moveStep(1), k: () => moveStep(-1),
  ArrowRight: () => moveToken(1), ArrowLeft: () => moveToken(-1),
  b: () => moveBranch(1), B: () => moveBranch(-1),
  a: () => goToStep(view.t?.tip),
  s: () => view.t && cycle(byId("shade"), 1), S: () => view.t && cycle(byId("shade"), -1),
};
const LIST_KEYS = {
  n: () => moveTrajectory(1), p: () => moveTrajectory(-1),
  c: () => movePolicy(1), C: () => movePolicy(-1),
  f: () => cycle(byId("filter"), 1), F: () => cycle(byId("filter"), -1),
  "/": () => byId("search").focus(),
};
const ARROWS = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity };

function actionFor({ key, target }) {
  if (target.matches("select")) return null;
  if (target.matches("input")) return key === "Enter" && focusListed;
  if (key in ARROWS && target.closest("#tree")) return () => moveStep(ARROWS[key]);
  if (key in ARROWS && target.closest("#list")) return () => moveTrajectory(ARROWS[key]);
  if (byId("viewer").hidden) return PAGE_KEYS[key];
  return PAGE_KEYS[key] ?? TRAJECTORY_KEYS[key] ?? (!byId("picker").hidden && LIST_KEYS[key]);
}

function onKey(event) {
  const action = !(event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}

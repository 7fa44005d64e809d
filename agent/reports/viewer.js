// What is open and selected.

const NARROW = matchMedia("(max-width: 1000px)");
const STEP_PANEL = byId("step");
const view = { shown: [], t: null, layout: null, step: null, token: null, leaf: null, shade: "step:risk" };

function listMatching() {
  view.shown = matching();
  fill(byId("list"), view.shown.map(listItem));
  fill(byId("count"), shownCount(view.shown));
}

// The open trajectory if it is listed, or else the same problem under a policy that is.
function nearestListed() {
  const alike = view.t ? view.shown.filter((t) => t === view.t || (t.problem && t.problem === view.t.problem)) : [];
  return alike.find((t) => t === view.t) ?? alike.find((t) => t.trial.seed === view.t.trial.seed) ?? alike[0];
}

function applyFilters() {
  listMatching();
  openTrajectory(nearestListed() ?? view.shown[0]);
  writeAddress("replaceState");
}

// As a link does: Back returns to the trajectory before.
function visit(t) {
  if (!t || t === view.t) return;
  const fromCard = byId("rivals").contains(document.activeElement);
  openTrajectory(t);
  writeAddress("pushState");
  if (fromCard) byId("rivals").querySelector('[aria-current="true"]').focus({ preventScroll: true });
}

function showNothing(message) {
  view.t = null;
  for (const id of ["why", "rivals", "legend", "shading", "tree", "inspector"]) byId(id).hidden = true;
  mark(byId("list").children, null);
  fill(byId("about"), muted(message), html("p", {}, html("a", { href: "#viewer" }, "Show all")));
}

function openTrajectory(t) {
  if (!t) return showNothing("No trajectory on this page matches the filters.");
  view.t = t;
  view.layout = layOut(t);
  view.step = view.leaf = view.layout.leaves.includes(t.tip) ? t.tip : view.layout.leaves[0];
  view.token = null;
  for (const id of ["why", "rivals", "tree"]) byId(id).hidden = false;
  for (const id of ["legend", "shading", "inspector"]) byId(id).hidden = !t.steps.length;
  markListed(t);
  fill(byId("about"), heading(t));
  fill(byId("why"), why(t));
  const card = fill(byId("rivals"), rivals(t)).querySelector('[aria-current="true"]');
  card?.parentNode.scrollTo(card.offsetLeft - (card.parentNode.clientWidth - card.offsetWidth) / 2, 0);
  fill(byId("decisions"), decisionList(t));
  const shades = fill(byId("shade"), shadeOptions(t));
  shades.value = view.shade;
  if (shades.selectedIndex < 0) shades.selectedIndex = 0;
  drawTree();
  byId("reading").scrollTop = 0;
}

// Only the list is scrolled: on a phone, the page would jump.
function markListed(t) {
  const list = byId("list"), item = list.children[view.shown.indexOf(t)];
  mark(list.children, item);
  if (!item) return void list.firstElementChild?.setAttribute("tabindex", 0);
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(item.offsetTop, Math.max(list.scrollTop, lowest));
}

function drawTree() {
  const { t, layout } = view;
  view.signal = signal(t, byId("shade").value);
  const choices = ["step:risk", ...signalNames(t.steps, "token_signals").map((name) => `token:${name}`)];
  if (view.signal.unit === "step") choices.push(byId("shade").value);
  view.curves = [...new Set(choices)].map((choice) => signal(t, choice));
  const focused = byId("tree").contains(document.activeElement);
  fill(byId("scale"), scale(view.signal));
  fill(byId("tree"), treeRows(t, layout, view.signal));
  const row = t.steps.length > 0 && selectStep(view.step ?? 0, view.token);
  if (row && focused) row.focus({ preventScroll: true });
}

// The branch stays as it is while the step is on it. An aside belongs to the branch that it asks about.
function selectStep(id, token = null) {
  const { t, layout } = view;
  const onBranch = pathTo(t, id).findLast((step) => !step.aside);
  if (onBranch && !pathTo(t, view.leaf).includes(onBranch)) view.leaf = layout.leaves[layout.places[onBranch.id].lane];
  view.step = id;
  view.token = token === null ? null : Number(token);
  const path = pathTo(t, view.leaf), ids = new Set(path.map((step) => step.id));
  const rows = [...byId("tree").querySelectorAll(".step")];
  const row = rows.find((node) => Number(node.dataset.id) === id);
  for (const node of rows) node.classList.toggle("on-branch", ids.has(Number(node.dataset.id)));
  mark(rows, row);
  byId("tree").querySelector(".current")?.classList.remove("current");
  row.querySelector(`[data-token="${view.token}"]`)?.classList.add("current");
  fill(byId("map"), treeMap(t, layout, path, id));
  fill(byId("profile"), view.curves.map((shade) => curve(shade, path, id)));
  showValues(row);
  return row;
}

// Beside the step, or under it where there is no room. The step stays where it is on the screen.
function showValues(row) {
  const top = row.getBoundingClientRect().top;
  fill(STEP_PANEL, stepFacts(view.t.steps[view.step], view.token, view.signal));
  const placed = STEP_PANEL.isConnected;
  (NARROW.matches ? row : byId("step-place")).append(STEP_PANEL);
  if (placed && NARROW.matches) scrollBy(0, row.getBoundingClientRect().top - top);
  byId("inspector").scrollTop = 0;
}

function goToStep(id, token = null) {
  if (!view.t?.steps[id]) return;
  const row = selectStep(id, token);
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

const neighbour = (list, current, by) => list[Math.max(0, Math.min(list.length - 1, list.indexOf(current) + by))];

function moveStep(by) {
  if (view.t) goToStep(neighbour(view.layout.rows.map((row) => row.step.id), view.step, by));
}

function moveToken(by) {
  const step = view.t?.steps[view.step];
  if (step) goToStep(step.id, neighbour([...Array(tokenCount(step)).keys()], view.token, by));
}

function moveBranch(by) {
  if (!view.t || !view.layout.leaves.length) return;
  const { leaves } = view.layout;
  goToStep(leaves.at((leaves.indexOf(view.leaf) + by) % leaves.length));
}

function movePolicy(by) {
  const all = view.t ? sameProblem(view.t) : [];
  visit(all.at((all.indexOf(view.t) + by) % all.length));
}

function focusListed() {
  byId("list").querySelector('[tabindex="0"]')?.focus();
}

function moveTrajectory(by) {
  visit(neighbour(view.shown, nearestListed(), by));
  focusListed();
}

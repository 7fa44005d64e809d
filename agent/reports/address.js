// The address holds the view: #viewer?id=…&filter=…&arm=…&q=…&shade=…. A bare #ID opens that trajectory.

const UNSET = { filter: "all", arm: "", q: "", shade: "step:risk" };
let placeInReport = null;

function writeAddress(method) {
  const state = { filter: byId("filter").value, arm: byId("arm").value, q: byId("search").value, shade: view.shade };
  const set = Object.entries(state).filter(([name, value]) => value !== UNSET[name]);
  const query = new URLSearchParams(view.t ? [["id", view.t.id], ...set] : set);
  try {
    history[method](null, "", `#viewer?${query}`);
  } catch {
    // A browser refuses so many changes as a held key makes. The next one will be written.
  }
}

function readAddress() {
  const [name, ...query] = location.hash.slice(1).split("?");
  const wanted = { ...UNSET, ...Object.fromEntries(new URLSearchParams(query.join("?"))) };
  const isId = name !== "" && name !== "viewer" && !byId(name);
  return { ...wanted, id: isId ? name : wanted.id, viewing: isId || name === "viewer" || !byId("report") };
}

function showView(viewing) {
  const report = byId("report"), leaving = report && viewing && !report.hidden;
  if (leaving) placeInReport = { top: scrollY, link: document.activeElement };
  const returning = report?.hidden && !viewing;
  byId("viewer").hidden = !viewing;
  report?.toggleAttribute("hidden", viewing);
  for (const link of document.querySelectorAll(".bar a")) {
    link.setAttribute("aria-current", (link.hash === "#viewer") === viewing);
  }
  if (leaving) scrollTo(0, 0);
  if (returning && placeInReport) {
    placeInReport.link.focus({ preventScroll: true });
    scrollTo(0, placeInReport.top);
  }
}

function route() {
  const { viewing, id, filter, arm, q, shade } = readAddress();
  showView(viewing);
  if (!viewing) return;
  fillFilters(filter, arm);
  byId("search").value = q;
  view.shade = shade;
  listMatching();
  const t = id ? [...view.shown, ...DATA.trajectories].find((each) => each.id.startsWith(id)) : view.shown[0];
  if (id && !t) return showNothing(`This page holds no trajectory with the id ${id}.`);
  openTrajectory(t);
  writeAddress("replaceState");
}

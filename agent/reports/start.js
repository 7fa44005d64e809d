// Wiring the controls, and showing what the address asks for.

document.addEventListener("keydown", onKey);
byId("filter").addEventListener("change", applyFilters);
byId("arm").addEventListener("change", applyFilters);
byId("search").addEventListener("input", applyFilters);
byId("shade").addEventListener("change", () => {
  view.shade = byId("shade").value;
  drawTree();
  writeAddress("replaceState");
});
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", PAGE_KEYS["?"]);
NARROW.addEventListener("change", () => view.t?.steps.length && selectStep(view.step, view.token));
window.addEventListener("hashchange", () => {
  route();
  if (!byId("viewer").hidden) focusListed(); // the link that had the focus may now be hidden
});
byId("picker").hidden = DATA.seen === 1 && !byId("report");
route();

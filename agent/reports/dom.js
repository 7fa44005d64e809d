// Building elements. Strings only ever become text nodes, so no text is read as markup.

const byId = (id) => document.getElementById(id);
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function spellOut(control) {
  const code = control.charCodeAt(0).toString(16).padStart(2, "0");
  return (code.length > 2 ? "\\u" : "\\x") + code;
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? child.replace(CONTROLS, spellOut) : child);
  }
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

const html = (name, attributes, ...children) => build(document.createElement(name), attributes, children);
const svg = (name, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
const tag = (kind, text = kind) => html("span", { class: `tag ${kind}` }, text);
const muted = (text) => html("p", { class: "muted" }, text);
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

const count = (value) => value.toLocaleString("en");
const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// The click stops here, or the row that holds the link would take the selection back.
function stepLink(id, ...text) {
  const onclick = (event) => {
    event.stopPropagation();
    goToStep(id);
  };
  return html("button", { type: "button", class: "link", "data-to": id, onclick }, text.length ? text : `step ${id}`);
}

const listed = (nodes) => nodes.flatMap((node, i) => (i ? [", ", node] : [node]));

function table(headings, rows) {
  return html(
    "table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map(({ cells, ...look }) => html("tr", look, cells.map((cell) => html("td", {}, cell))))),
  );
}

// Null could not be computed. Undefined was never asked for.
function number(value) {
  if (value === undefined) return "not measured";
  return value === null ? "NaN" : String(value);
}

// One of a group is selected, and is the group's only stop for the Tab key.
function mark(nodes, chosen) {
  for (const node of nodes) {
    node.setAttribute("aria-selected", node === chosen);
    node.tabIndex = node === chosen ? 0 : -1;
  }
}

function cycle(select, by) {
  select.selectedIndex = (select.selectedIndex + by + select.length) % select.length;
  select.dispatchEvent(new Event("change"));
}

const DATA = JSON.parse(byId("data").textContent);

// Building elements, loading data and making links. Strings only ever become text nodes, never markup.
"use strict";

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== null && value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const loading = new Map();
window.advarena = { loaded: (data) => document.currentScript.deliver(data) };

function load(file) {
  if (!loading.has(file)) {
    const promise = new Promise((resolve, reject) => {
      const script = el("script", { src: `files/${file}`, onload: () => script.remove() });
      script.deliver = resolve;
      script.onerror = () => {
        loading.delete(file);
        reject(new Error("A file of this report is missing. If the report was rebuilt, reload the page."));
      };
      document.head.append(script);
    });
    loading.set(file, promise);
    if (loading.size > 300) loading.delete(loading.keys().next().value);
  }
  return loading.get(file);
}

// The whole view is in the address, so any link or reload shows the same again.
function address(page, options = {}) {
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return `#${page}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

const link = (page, options, ...children) => el("a", { href: address(page, options) }, children);
const entryLink = (name) => (name === CLEAN ? "clean images" : link("entry", { name }, name));
// Halves go up, as in the terminal. The nudge is for those that a float holds as a little less.
const rounded = (rate, digits) => Math.floor(10 ** (digits + 2) * rate + 0.5 + 1e-9) / 10 ** digits;
const percent = (rate, digits = 1) => (rate === null || rate === undefined ? "–" : `${rounded(rate, digits).toFixed(digits)}%`);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const within = (share) => `${100 * Math.max(0, Math.min(1, share))}%`;

// A column is [title, cell, class]. Those of class "wide" are left out on a phone.
function table(columns, rows, rowClass = () => null) {
  columns = columns.filter(Boolean);
  const head = el("tr", columns.map(([title, , kind]) => el("th", { scope: "col", class: kind }, title)));
  const line = (row, index) => el("tr", { class: rowClass(row, index) }, columns.map(([, cell, kind]) => el("td", { class: kind }, cell(row, index))));
  return el("div.scroll", el("table", el("thead", head), el("tbody", rows.map(line))));
}

const bar = (share, kind = "") => el("span.bar", el("span", { class: kind, style: { width: within(share ?? 0) } }));
const section = (title, ...children) => el("section", el("h2", title), children);
const facts = (pairs) => el("dl.facts", pairs.filter(Boolean).map(([name, value]) => el("div", el("dt", name), el("dd", value))));

function tabs(label, choices, current, addressOf) {
  const tab = ([value, title]) => el("a", { id: `${label}-${value}`, href: addressOf(value), "aria-current": value === current && "true" }, title);
  return el("nav.tabs", { "aria-label": label }, choices.map(tab));
}

function verdictBadge(verdict) {
  const kind = verdict === "ok" ? "good" : verdict ? "bad" : "neutral";
  return el(`span.badge.${kind}`, verdict ? verdict.replaceAll("_", " ") : "not run");
}

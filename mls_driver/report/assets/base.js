"use strict";
// Text from clients and scripts enters the page only through h() and s(), as text nodes.

const report = JSON.parse(document.getElementById("report").textContent);
const clients = new Map(report.clients);
const rules = new Map(report.rules);

const VERDICTS = ["fail", "error", "unsupported", "skip", "pass"]; // the worst first
const MARKS = { pass: "✓", fail: "✕", error: "!", unsupported: "∅", skip: "–" };
const failing = (row) => row.verdict === "fail" || row.verdict === "error";

// Control and direction characters are spelled out, so that no name can disguise another.
function visible(text) {
  const spell = (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spell);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child) node.append(visible(child));
  }
  return node;
}

const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const unique = (items) => [...new Set(items)];
const scriptName = (run) => [run.config, run.script].filter(Boolean).join("/");
const some = (items, limit) =>
  items.slice(0, limit).join(", ") +
  (items.length > limit ? ` and ${number(items.length - limit)} more` : "");

function groupBy(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of keysOf(item)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}

function countVerdicts(rows) {
  const groups = groupBy(rows, (row) => [row.verdict]);
  return VERDICTS.filter((v) => groups.has(v)).map((v) => [v, groups.get(v).length]);
}

const mark = (verdict) => h("span", { class: "mark", "aria-hidden": "true" }, MARKS[verdict]);
const badge = (verdict, text = verdict) =>
  h("span", { class: `badge ${verdict}` }, mark(verdict), text);
const verdictBadge = (row) => badge(row.verdict, `${"known" in row ? "known " : ""}${row.verdict}`);

let blobs = null;

async function blob(index) {
  if (index === undefined || index === null) return null;
  blobs ??= JSON.parse(document.getElementById("blobs").textContent);
  const bytes = Uint8Array.from(atob(blobs[index]), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// `choices` maps each filter's name to the values that a row has for it.
function filters(rows, choices, textOf, changed) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
  const selects = Object.entries(choices).flatMap(([name, valuesOf]) => {
    const values = unique(rows.flatMap(valuesOf)).filter((x) => x !== undefined && x !== null);
    if (values.length < 2) return [];
    values.sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
    const options = ["all", ...values].map((value) => h("option", {}, clip(String(value), 40)));
    return [{ name, valuesOf, values, node: h("select", { "aria-label": name }, options) }];
  });
  let texts = null;
  function apply() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map((row) => textOf(row).join(" ").toLowerCase());
    const active = selects.filter(({ node }) => node.selectedIndex > 0);
    const matches = (row, i) =>
      active.every((f) => f.valuesOf(row).includes(f.values[f.node.selectedIndex - 1])) &&
      words.every((word) => texts[i].includes(word));
    changed(rows.filter(matches));
  }
  const labelled = selects.map(({ name, node }) => h("label", {}, name, node));
  return h("div", { class: "filters", oninput: apply }, search, labelled);
}

// Only the first page of a long list is built, which keeps the page quick.
function paged(container, items, render, size) {
  const more = h("button", { class: "more", onclick: next });
  let shown = 0;
  function next() {
    container.append(...items.slice(shown, shown + size).map(render));
    shown += size;
    more.hidden = shown >= items.length;
    replace(more, `Show more (${number(Math.max(items.length - shown, 0))} left)`);
  }
  next();
  return more;
}

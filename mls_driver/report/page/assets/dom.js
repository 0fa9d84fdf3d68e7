// Building elements. Text from clients and scripts enters the page only here, as text nodes.

/** Spells out control and direction characters, so that no name can disguise another. */
function visible(text) {
  const spell = (character) => `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spell);
}

const isAbsent = (value) => value === undefined || value === null || value === false;

/** Children may be nested in lists. Those that are absent are left out, as are such attributes. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value === true ? "" : visible(value));
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (!isAbsent(child)) node.append(visible(child));
  }
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Gives a node new children. The focus goes to the new element with the same `data-key`. */
function replace(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren();
  fill(node, {}, children);
  if (focused) withKey(node, focused)?.focus({ preventScroll: true });
  return node;
}

const withKey = (node, key) => node.querySelector(`[data-key="${CSS.escape(key)}"]`);

// Words and lists

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const shortHex = (text) => text.replace(/([0-9a-f]{8})[0-9a-f]{24,}/g, "$1…");
const dotted = (...words) => words.filter(Boolean).join(" · ");
const unique = (items) => [...new Set(items)];

function some(items, limit) {
  const first = items.slice(0, limit).join(", ");
  return items.length > limit ? `${first} and ${number(items.length - limit)} more` : first;
}

/** A Map from each key to its items. `keysOf` gives a list, so an item may be in several groups. */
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

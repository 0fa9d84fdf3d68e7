// Where the reader is. The address holds the filters and what is open, so that it can be reloaded
// and shared. The entry in the history holds how far the page is scrolled and its lists unfolded.

const FILTER_NAMES = [
  ...["client", "verdict", "search", "section"],
  ...["direction", "suite", "handshake", "file", "configuration"],
  ...["outcome", "level", "kind"],
];
const CLOSED = { finding: null, defect: null, on: null, case: null, step: null };

let place = new URLSearchParams(location.hash.slice(1));
let unfolded = new Map(history.state?.unfolded); // for each list, how many items it shows

/** The present address with some parts changed. A part that is null or empty is taken out. */
function addressWith(changes) {
  const next = new URLSearchParams(place);
  for (const [name, value] of Object.entries(changes)) {
    if (isAbsent(value) || value === "") next.delete(name);
    else next.set(name, value);
  }
  return `#${String(next).replaceAll("%2F", "/").replaceAll("%40", "@")}`;
}

const viewState = () => ({ scroll: window.scrollY, unfolded: [...unfolded] });
const rememberView = () => history.replaceState(viewState(), "");

/** Changes the address without drawing, and without a new entry in the history. */
function amend(changes) {
  history.replaceState(viewState(), "", addressWith(changes));
  place = new URLSearchParams(location.hash.slice(1));
}

function go(changes) {
  rememberView();
  history.pushState(null, "");
  amend(changes);
  draw();
}

/** A real link, so that it can also be copied or opened in a new tab. */
function link(changes, attributes, ...children) {
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    if (changes.at) showSection(changes.at);
  }
  return html("a", { href: addressWith(changes), onclick: follow, ...attributes }, children);
}

function showSection(id) {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  if (!place.has("case") && !place.has("finding")) section?.focus({ preventScroll: true });
}

/** Draws what the address says, as the reader left it. */
function arrive() {
  place = new URLSearchParams(location.hash.slice(1));
  unfolded = new Map(history.state?.unfolded);
  const scroll = history.state?.scroll;
  draw();
  if (scroll === undefined) showSection(place.get("at"));
  else window.scrollTo(0, scroll);
}

function followHistory() {
  history.scrollRestoration = "manual";
  let timer = null;
  window.addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(rememberView, 100);
  });
  window.addEventListener("beforeunload", rememberView);
  window.addEventListener("popstate", arrive);
  arrive();
}

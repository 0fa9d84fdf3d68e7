// The filters. Each is a part of the address, and each control shows what the address says.

const directionKey = (direction) => JSON.stringify(direction);

/** The values that a case has for each filter. A crash counts as a failure. */
const VALUES = {
  client: (item) => item.clients,
  verdict: (item) => [verdictOf(item), statusOf(item), isFailing(item) && "fail"],
  section: (item) => item.headings,
  direction: (run) => run.directions.map(directionKey),
  suite: (run) => [suiteNames.get(run.suite)],
  handshake: (run) => [run.handshake],
  file: (run) => [run.config],
  configuration: (run) => [run.configuration],
  outcome: (fault) => [fault.outcome],
  level: (fault) => [fault.level],
  kind: (fault) => [fault.kind],
};

function searchText(item) {
  const { summary, defect, rule, message, findings } = item;
  item.text ??= [nameOf(item), summary, defect, rule, message, findings].join(" ").toLowerCase();
  return item.text;
}

function matching(items, ...names) {
  const active = names.filter((name) => place.has(name));
  return items.filter((item) =>
    active.every((name) => VALUES[name](item).includes(place.get(name))),
  );
}

/** The cases that pass the filters of the whole page. */
function chosenCases() {
  const words = (place.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const items = matching(report.cases, "client", "verdict", "section");
  return items.filter((item) => words.every((word) => searchText(item).includes(word)));
}

const isFiltered = () => ["verdict", "search", "section"].some((name) => place.has(name));

function valuesAmong(items, name) {
  const values = unique(items.flatMap(VALUES[name])).filter(Boolean);
  return values.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

/** Nothing, if there is nothing to choose between. */
function selectFilter(name, values) {
  const chosen = place.get(name);
  const offered = unique([...values, chosen].filter(Boolean));
  if (offered.length < 2 && !chosen) return null;
  const title = name[0].toUpperCase() + name.slice(1);
  const select = html(
    "select",
    {
      "data-key": name,
      "aria-label": title,
      autocomplete: "off",
      onchange: () => go({ [name]: offered[select.selectedIndex - 1] }),
    },
    ["all", ...offered].map((value) => html("option", {}, clip(value, 40))),
  );
  select.selectedIndex = offered.indexOf(chosen) + 1;
  return html("label", {}, html("span", {}, title), select);
}

function filterRow(items, ...names) {
  const selects = names.map((name) => selectFilter(name, valuesAmong(items, name)));
  return html("div", { class: "filters" }, selects);
}

// It is never rebuilt, which would lose the caret. One search is one entry in the history.
const searchBox = html("input", {
  type: "search",
  placeholder: "Search",
  "aria-label": "Search",
  autocomplete: "off",
  oninput() {
    if (!place.has("search")) return go({ search: searchBox.value });
    amend({ search: searchBox.value });
    draw();
  },
});
const pageSelects = html("span", { class: "filters" });
const verdictsPresent = valuesAmong(report.cases, "verdict");

function drawFilters() {
  const search = place.get("search") ?? "";
  if (searchBox.value !== search) searchBox.value = search;
  const cleared = Object.fromEntries(FILTER_NAMES.map((name) => [name, null]));
  replace(
    pageSelects,
    selectFilter("client", [...clients.keys()]),
    selectFilter("verdict", verdictsPresent),
    place.has("section") && selectFilter("section", valuesAmong(report.cases, "section")),
    FILTER_NAMES.some((name) => place.has(name)) && link(cleared, {}, "Clear filters"),
  );
}

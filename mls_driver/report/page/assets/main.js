// The top of the page, and the page as a whole.

function headline() {
  const fresh = report.findings.filter((finding) => !finding.known);
  const known = report.findings.length - fresh.length;
  if (fresh.length) {
    const blamed = [...clients.keys()].filter((label) => fresh.some((x) => x.blame === label));
    const count = plural(fresh.length, known ? "new defect" : "defect");
    if (!blamed.length || fresh.some((finding) => !finding.blame))
      return ["fail", `${count} found`];
    return [
      "fail",
      `${count} in ${blamed.length > 2 ? plural(blamed.length, "client") : blamed.join(" and ")}`,
    ];
  }
  if (report.problems.length) return ["error", "No new defect, but the job did not succeed"];
  if (known) return ["pass", `No new defect; ${number(known)} known`];
  const everything = report.totals.pass === report.cases.length;
  return ["pass", everything ? "Everything passed" : "Nothing failed"];
}

function overview() {
  const [status, text] = headline();
  const counts = countVerdicts(report.cases);
  const sizes = dotted(
    runs.length > 0 && plural(runs.length, "run"),
    faults.length > 0 && plural(faults.length, "fault case"),
  );
  const problems = report.problems.map((problem) => html("li", {}, problem));
  return html(
    "header",
    { class: "overview" },
    html("p", { class: "eyebrow" }, "MLS conformance report"),
    html("h1", { class: status }, sign(status), text),
    shareBar(counts),
    html(
      "p",
      { class: "totals" },
      counts.map(([verdict, count]) => badge(verdict, `${number(count)} ${verdict}`)),
      html("span", { class: "quiet" }, sizes),
    ),
    problems.length > 0 && html("ul", { class: "message error problems", tabindex: 0 }, problems),
  );
}

/** With several clients, a card for each, which chooses it. */
function clientCards() {
  const defects = groupBy(report.findings, (finding) => [finding.blame]);
  const labels = [...clients.keys()].filter((label) => !isEmbedded(label) || defects.has(label));
  function card(label) {
    const chosen = place.get("client") === label;
    const severities = groupBy(defects.get(label) ?? [], (finding) => [finding.severity]);
    const counts = [...severities].map(([severity, all]) =>
      html("small", { class: severity }, html("b", {}, number(all.length)), ` ${severity}`),
    );
    const none = html("small", {}, clients.get(label).absent ? "absent" : "no defect");
    const attributes = { "data-key": `card ${label}`, "aria-current": chosen && "true" };
    const content = [html("b", {}, label), counts.length ? counts : none];
    return html("li", {}, link({ client: chosen ? null : label }, attributes, content));
  }
  return labels.length > 1 && html("ul", { class: "cards" }, labels.map(card));
}

function sectionLinks() {
  const titles = {
    defects: "Defects",
    matrix: runs.length > 0 && "Matrix",
    faults: faults.length > 0 && "Faults",
    runs: runs.length > 0 && "Runs",
  };
  return Object.entries(titles).map(([at, title]) => title && link({ at }, {}, title));
}

const cards = html("div");
const navigation = html("nav", { "aria-label": "Sections" });
const toolbar = html("div", { class: "toolbar" }, navigation, pageSelects, searchBox);
const sections = html("div");
let drawn = null; // the filters that `sections` was built for

/** Opening and closing the panel leave the page behind it as it is, and so keep its focus. */
function draw() {
  const wanted = JSON.stringify(FILTER_NAMES.map((name) => place.get(name)));
  if (wanted !== drawn) {
    drawn = wanted;
    const chosen = chosenCases();
    const chosenRuns = chosen.filter((item) => !isFault(item));
    drawFilters();
    replace(cards, clientCards());
    replace(navigation, sectionLinks());
    replace(
      sections,
      clientsSection(chosen),
      runs.length > 0 && matrixSection(chosenRuns),
      faults.length > 0 && faultsSection(chosen.filter(isFault)),
      runs.length > 0 && runsSection(chosenRuns),
    );
  }
  drawPanel();
}

const footer = html("footer", {}, `Made by mls-driver from ${some(report.sources, 20)}.`);
const page = html("main", {}, overview(), cards, toolbar, sections, footer);
document.getElementById("plain").replaceWith(page, panel);
followHistory();

// The panel over the page. It shows one case, and the way to the others of its finding or cell.

const closePanel = () => go(CLOSED);

const panel = html("dialog", {
  "aria-labelledby": "panel-title",
  onclick: (event) => event.target === panel && closePanel(),
  // Escape closes a dialog by itself, and the address has to follow.
  onclose: () => !panel.open && subjectOfPanel() && closePanel(),
});

const statusRank = (item) => [...STATUSES.keys()].indexOf(statusOf(item));
const worstFirst = (items) => items.toSorted((a, b) => statusRank(a) - statusRank(b));

/** What the address says is open: a heading, the cases that go with it, and perhaps a finding. */
function subjectOfPanel() {
  const finding = findingsById.get(place.get("finding"));
  if (finding) {
    const whose = isFailing(finding)
      ? (finding.blame ?? "no client shown at fault")
      : finding.client;
    const title = [severityBadge(finding), " ", clip(shortHex(finding.title), 200)];
    return { finding, title, about: dotted(whose, finding.id), cases: finding.cases };
  }
  const [defect, client] = [place.get("defect"), place.get("on")];
  const cell = faults.filter((fault) => defectOf(fault) === defect && fault.client === client);
  if (cell.length)
    return {
      title: `Faults with the defect ${defect}`,
      about: `on ${client}`,
      cases: worstFirst(cell),
    };
  const item = casesByKey.get(place.get("case"));
  return item ? { title: nameOf(item), cases: [item] } : null;
}

function caseChooser(cases, item) {
  const position = cases.indexOf(item);
  const choose = (other) => other && go({ case: other.key, step: null });
  function neighbour(key, label, offset) {
    const other = cases[position + offset];
    const state = { "data-key": key, "aria-label": key, "aria-disabled": String(!other) };
    return html("button", { ...state, onclick: () => choose(other) }, label);
  }
  const option = (each, index) =>
    html(
      "option",
      {},
      `${index + 1} of ${number(cases.length)}: ${nameOf(each)} · ${settingOf(each)}`,
    );
  const select = html(
    "select",
    {
      "data-key": "case",
      "aria-label": "Case",
      onchange: () => choose(cases[select.selectedIndex]),
    },
    cases.map(option),
  );
  select.selectedIndex = position;
  return [select, neighbour("Previous case", "‹", -1), neighbour("Next case", "›", 1)];
}

function caseBar(cases, item) {
  const alone = html("span", {}, html("b", {}, nameOf(item)), ` · ${settingOf(item)}`);
  const chooser = cases.length > 1 ? caseChooser(cases, item) : alone;
  return html("div", { class: "case-bar" }, verdictBadge(item), chooser);
}

function incidentViews(finding) {
  const incidents = report.incidents.filter((incident) => incident.findings.includes(finding?.id));
  return incidents.map((incident) => resultView({ ...incident, verdict: "error" }));
}

function drawPanel() {
  const subject = subjectOfPanel();
  if (!subject) {
    panel.close();
    panel.replaceChildren();
    return;
  }
  const { finding, title, about, cases } = subject;
  const item = cases.find((each) => each.key === place.get("case")) ?? cases[0];
  const close = html("button", { "data-key": "close", onclick: closePanel }, "Close");
  const heading = html("div", {}, html("h2", { id: "panel-title" }, title), html("p", {}, about));
  const content = html("div", { class: "content" }, item && caseBar(cases, item));
  if (item) drawCase(content, item, finding);
  fill(content, {}, incidentViews(finding));
  replace(panel, html("div", { class: "sheet" }, html("header", {}, heading, close), content));
  if (!panel.open) panel.showModal();
  if (!panel.contains(document.activeElement)) close.focus();
  panel.scrollTop = 0;
}

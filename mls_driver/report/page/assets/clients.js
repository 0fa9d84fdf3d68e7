// For each client: its defects, worst first, and beside them what was and was not tested.

const coverageByClient = groupBy(report.coverage, (row) => [row.client]);

/** What a finding's first case adds to its title. */
function exampleOf({ id, title, message, cases: [first] }) {
  if (first && isFault(first)) return first.summary;
  const part = first && partsOf(first)[positionOfFinding(first, id)];
  if (part?.choice) return `It happens when the sender makes the lawful choice ${part.choice}.`;
  if (part?.field && part.found) {
    const expected = part.expected ? `, expected ${part.expected}` : "";
    return `${part.field}: found ${part.found}${expected}`;
  }
  return message === title ? null : message;
}

function findingItem(finding) {
  const names = unique(finding.cases.map(nameOf));
  const title = shortHex(finding.title);
  const detail = clip(shortHex(exampleOf(finding) ?? ""), 200);
  const seen = names.length > 0 && `${plural(finding.cases.length, "case")}: ${some(names, 2)}`;
  const body = [
    html("b", {}, clip(title, 200)),
    detail !== "" && html("span", { class: "detail" }, detail),
    html("small", {}, dotted(finding.section && `§${finding.section}`, finding.rule, seen)),
    finding.known && html("small", {}, `Known: ${clip(finding.known, 160)}`),
  ];
  const attributes = { class: finding.known ? "finding known" : "finding", "data-key": finding.id };
  const opened = { finding: finding.id };
  return html("li", {}, link(opened, attributes, severityBadge(finding), html("span", {}, body)));
}

function findingList(name, findings, first) {
  const list = html("ol", { class: "findings" });
  return [list, paged(`findings of ${name}`, list, findings, findingItem, first)];
}

function untestedItem(reason) {
  const [first] = reason.cases;
  const { limit } = partsOf(first)[positionOfFinding(first, reason.id)];
  const text = [
    sign(verdictOf(reason)),
    clip(shortHex(reason.title), 140),
    limit && [" ", code(limit)],
  ];
  const count = html("span", { class: "quiet" }, number(reason.cases.length));
  const attributes = { class: verdictOf(reason), "data-key": reason.id, title: verdictOf(reason) };
  return html("li", {}, link({ finding: reason.id }, attributes, text), count);
}

function untestedView(name, reasons) {
  if (!reasons.length) return null;
  const list = html("ul", { class: "untested" });
  const more = paged(`untested of ${name}`, list, reasons, untestedItem, 3);
  return [html("h4", {}, "Not tested, and why"), list, more];
}

function coverageLine(row) {
  const counts = [...STATUSES.keys()].filter((name) => row[name]).map((name) => [name, row[name]]);
  const failed = (row.fail ?? 0) + (row.error ?? 0);
  const changes = { client: row.client, section: row.section };
  const name = [html("span", { class: "quiet" }, `§${row.section} `), row.title];
  const told = counts.map(([verdict, count]) => `${number(count)} ${verdict}`).join(", ");
  return html(
    "tr",
    { title: told },
    html(
      "th",
      { scope: "row" },
      link(changes, { "data-key": `${row.client} ${row.section}` }, name),
    ),
    html("td", {}, shareBar(counts)),
    html("td", {}, number(row.pass ?? 0)),
    html("td", { class: failed ? "fail" : "quiet" }, number(failed)),
  );
}

function coverageView(label) {
  const rows = coverageByClient.get(label);
  if (!rows) return null;
  const titles = ["Section of RFC 9420", "", "Pass", "Fail"];
  return table("coverage", titles, html("tbody", {}, rows.map(coverageLine)));
}

function describeClient(label) {
  const client = clients.get(label);
  if (client.absent) return `absent: ${client.absent}`;
  const suites = (client.suites ?? []).map((suite) => suiteNames.get(suite));
  return dotted(
    client.name !== label && client.name,
    suites.length && `suites ${suites.join(" ")}`,
  );
}

function clientView(label, findings, reasons, first) {
  const none = isFiltered() ? "No defect matches the filters." : "No defect was found.";
  const count = html("span", { class: "quiet" }, ` ${plural(findings.length, "defect")}`);
  return html(
    "article",
    { class: "client" },
    html("header", {}, html("h3", {}, label, count), html("small", {}, describeClient(label))),
    html("div", {}, findings.length ? findingList(label, findings, first) : note(none)),
    html("aside", {}, coverageView(label), untestedView(label, reasons)),
  );
}

function unattributedView(findings, reasons) {
  if (!findings.length && !reasons.length) return null;
  const about = "The evidence does not decide between the clients, or the script is at fault.";
  return html(
    "article",
    { class: "client unattributed" },
    html("header", {}, html("h3", {}, "Not attributed to a client"), html("small", {}, about)),
    html("div", {}, findings.length > 0 && findingList("", findings, 8)),
    html("aside", {}, untestedView("", reasons)),
  );
}

function clientsSection(chosen) {
  const present = new Set(chosen);
  // An incident has no case for the filters to match.
  const shown = ({ cases }) => (cases.length ? cases.some((x) => present.has(x)) : !isFiltered());
  const defects = groupBy(report.findings.filter(shown), (finding) => [finding.blame]);
  const untested = groupBy(report.untested.filter(shown), (reason) => [reason.client]);
  // As the partner of other clients, the embedded client is of interest only if it is at fault.
  const isPartner = (label) => isEmbedded(label) && !defects.has(label) && !untested.has(label);
  const all = [...clients.keys()];
  let labels = all.every(isPartner) ? all : all.filter((label) => !isPartner(label));
  if (place.has("client")) labels = all.filter((label) => label === place.get("client"));
  const first = labels.length > 1 ? 6 : 30;
  return section(
    "defects",
    "Defects, worst first",
    labels.map((label) =>
      clientView(label, defects.get(label) ?? [], untested.get(label) ?? [], first),
    ),
    unattributedView(defects.get(null) ?? [], untested.get(null) ?? []),
  );
}

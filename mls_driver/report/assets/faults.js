// The fault matrix: one row for each fault, one column for each client.

function faultTone(row) {
  const answered = row.outcome === "accepted" || row.outcome === "rejected";
  const deviates = answered && row.outcome !== (row.expected ?? "rejected");
  return row.verdict === "pass" && deviates ? "deviates" : row.verdict;
}

function faultCell(rows) {
  if (!rows) return h("td", { class: "empty" });
  const rank = (row) => VERDICTS.indexOf(row.verdict) - (faultTone(row) === "deviates") / 2;
  const sorted = [...rows].sort((a, b) => rank(a) - rank(b));
  const tone = faultTone(sorted[0]);
  const sign = tone === "deviates" ? h("span", { class: "mark" }, "≠") : mark(tone);
  const attributes = { class: `cell ${tone}`, title: tone, onclick: () => openFault(sorted) };
  const known = "known" in sorted[0] && h("small", {}, "known");
  const outcome = h("span", { class: `count ${tone}` }, sign, sorted[0].outcome);
  return h("td", {}, h("button", attributes, outcome, known));
}

function faultLine(rows, labels) {
  const [first] = rows;
  const cells = groupBy(rows, (row) => [row.client]);
  const rule = [first.level, first.section && `§${first.section}`].filter(Boolean).join(" · ");
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, first.fault, h("small", {}, first.summary)),
    h("td", { class: "plain" }, first.expected, h("small", {}, rule)),
    h("td", { class: "plain" }, first.majority ?? h("span", { class: "quiet" }, "none")),
    labels.map((label) => faultCell(cells.get(label))),
  );
}

function faultsSection() {
  const body = h("div");
  const byFault = groupBy(report.faults, (row) => [row.fault]);
  const byClient = groupBy(report.faults, (row) => [row.client]);
  const labels = [...byClient.keys()];

  function column(label) {
    const count = byClient.get(label).filter(failing).length;
    return h("th", { scope: "col" }, label, h("small", {}, `${number(count)} failing`));
  }
  function draw(matching) {
    const lines = unique(matching.map((row) => row.fault)).map((fault) => byFault.get(fault));
    lines.sort((a, b) => b.some(failing) - a.some(failing));
    const titles = ["Fault", "The RFC expects", "Majority"].map((name) => h("th", {}, name));
    const head = h("thead", {}, h("tr", {}, titles, labels.map(column)));
    const rows = h("tbody");
    const more = paged(rows, lines, (line) => faultLine(line, labels), 250);
    const legend = "✓ as expected, ✕ fails, ≠ deviates where the RFC allows it, ! crashed.";
    replace(
      body,
      h("p", { class: "quiet" }, `${plural(lines.length, "fault")}, failing ones first. ${legend}`),
      h("div", { class: "scroll tall" }, h("table", { class: "matrix faults" }, head, rows)),
      more,
    );
  }
  const choices = {
    Verdict: (row) => [faultTone(row)],
    Outcome: (row) => [row.outcome],
    Client: (row) => [row.client],
    Kind: (row) => [row.kind],
    Level: (row) => [row.level],
  };
  const text = (row) => [row.fault, row.summary, row.rule, row.section, row.message];
  draw(report.faults);
  const bar = filters(report.faults, choices, text, draw);
  return h("section", { id: "faults" }, h("h2", {}, "Faults"), bar, body);
}

// The fault matrix: a column for each client, and a row for the faults that carry one defect.

function faultCell(defect, label, items) {
  if (!items) return html("td", { class: "empty" });
  const [worst] = worstFirst(items);
  const status = statusOf(worst);
  const alike = items.filter((item) => statusOf(item) === status).length;
  const share = items.length > 1 && `${number(alike)} of ${number(items.length)}`;
  const opened = { defect, on: label, case: worst.key };
  const content = [
    html("span", { class: "whose" }, label),
    html("span", { class: `count ${status}` }, sign(status), worst.outcome),
    html("small", {}, dotted(share, worst.known && "known")),
  ];
  return html("td", {}, link(opened, { class: `cell ${status}`, "data-key": worst.key }, content));
}

function faultLine([defect, items], labels) {
  // The faults of a row may differ in their level, so it is the worst one that is described.
  const [first] = worstFirst(items);
  const others = unique(items.map(nameOf)).length - 1;
  const more = others > 0 && html("span", { class: "quiet" }, ` and ${number(others)} like it`);
  const cells = groupBy(items, (item) => [item.client]);
  const demand = dotted(
    `expected: ${first.expected}`,
    first.level,
    first.section && `§${first.section}`,
  );
  return html(
    "tr",
    {},
    html(
      "th",
      { scope: "row" },
      first.fault,
      more,
      html("small", {}, first.summary),
      html("small", {}, demand),
    ),
    labels.map((label) => faultCell(defect, label, cells.get(label))),
  );
}

function legend() {
  const entries = [...STATUSES].filter(([status]) => status !== "unverified");
  const items = entries.map(([status, { meaning }]) =>
    html("li", { class: status }, sign(status), meaning),
  );
  return html("ul", { class: "legend" }, items);
}

function faultMatrix(items) {
  const byClient = groupBy(items, (item) => [item.client]);
  const labels = [...clients.keys()].filter((label) => byClient.has(label));
  const rows = [...groupBy(items, (item) => [defectOf(item)])];
  const worst = new Map(rows.map(([defect, all]) => [defect, statusRank(worstFirst(all)[0])]));
  rows.sort(([a], [b]) => worst.get(a) - worst.get(b));
  function column(label) {
    const failing = byClient.get(label).filter(isFailing).length;
    return [label, html("small", {}, `${number(failing)} failing`)];
  }
  const body = html("tbody");
  const more = paged("faults", body, rows, (row) => faultLine(row, labels), 15);
  return [
    legend(),
    table("matrix faults", ["Fault, worst first", ...labels.map(column)], body),
    more,
  ];
}

function faultsSection(chosen) {
  const names = ["outcome", "level", "kind"];
  const items = matching(chosen, ...names);
  const content = items.length ? faultMatrix(items) : note("No fault matches.");
  return section("faults", "Faults", filterRow(faults, ...names), content);
}

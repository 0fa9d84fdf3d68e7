// The matrix of senders and receivers. A direction is [sender, receiver], and either may be null.

function directionName([sender, receiver]) {
  if (receiver !== null) return `${sender} → ${receiver}`;
  return `${sender ?? "undecided"}, no receiver`;
}

function matrixCell(direction, items) {
  if (!items) return html("td", { class: "empty" });
  const counts = countVerdicts(items);
  const [worst] = counts[0];
  const blamed = unique(items.filter(isFailing).map((run) => run.blame)).filter(Boolean);
  const key = directionKey(direction);
  const attributes = {
    class: `cell ${worst}`,
    title: directionName(direction),
    "aria-current": key === place.get("direction") && "true",
  };
  const content = [
    counts.map(([verdict, count]) =>
      html("span", { class: `count ${verdict}` }, sign(verdict), `${number(count)} ${verdict}`),
    ),
    blamed.length > 0 && html("small", {}, `at fault: ${blamed.join(", ")}`),
  ];
  return html("td", {}, link({ direction: key, at: "runs" }, attributes, content));
}

function matrixSection(chosen) {
  const cells = groupBy(chosen, VALUES.direction);
  const directions = [...cells.keys()].map((key) => JSON.parse(key));
  // The embedded client is everybody's partner, so it goes first.
  const labels = [...clients.keys()].sort((a, b) => isEmbedded(b) - isEmbedded(a));
  const [senders, receivers] = [0, 1].map((side) =>
    [...labels, null].filter((label) => directions.some((pair) => pair[side] === label)),
  );
  function line(sender) {
    const title = html("th", { scope: "row" }, sender ?? html("i", {}, "undecided"));
    const pairs = receivers.map((receiver) => [sender, receiver]);
    const filled = pairs.map((pair) => matrixCell(pair, cells.get(directionKey(pair))));
    return html("tr", {}, title, filled);
  }
  const titles = receivers.map((label) => label ?? html("i", {}, "no receiver"));
  const corner = html("i", {}, "sender ↓ receiver →");
  const explanation = note(
    "A pass counts in each direction that its messages took, and anything else only where it ",
    "arose. A packet that broke a rule reached no receiver. Choose a cell to list its runs.",
  );
  const body = html("tbody", {}, senders.map(line));
  const content = [explanation, table("matrix", [corner, ...titles], body)];
  return section("matrix", "Senders and receivers", cells.size ? content : note("No run matches."));
}

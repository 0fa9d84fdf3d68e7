// The list of runs.

function runLine(run) {
  const subject = run.verdict === "pass" ? null : (run.blame ?? run.client);
  const role = isFailing(run) && run.blame ? "at fault: " : "";
  const why = run.message && html("small", {}, clip(shortHex(run.message), 140));
  return html(
    "tr",
    {},
    html("td", {}, verdictBadge(run)),
    html("td", {}, link({ case: run.key }, { "data-key": run.key }, nameOf(run)), why),
    html("td", { class: "quiet" }, settingOf(run)),
    html("td", {}, subject && [role, html("b", {}, subject)]),
  );
}

function chosenDirection() {
  if (!place.has("direction")) return null;
  const direction = runs
    .flatMap((run) => run.directions)
    .find((x) => directionKey(x) === place.get("direction"));
  const name = html("b", {}, direction ? directionName(direction) : "no such direction");
  return html("p", {}, "Only ", name, ". ", link({ direction: null, at: "runs" }, {}, "Show all"));
}

function runsSection(chosen) {
  const names = ["suite", "handshake", "file", "configuration"];
  const items = matching(chosen, "direction", ...names);
  // What did not pass comes first.
  const passed = (run) => run.verdict === "pass";
  const sorted = [...worstFirst(items.filter((run) => !passed(run))), ...items.filter(passed)];
  const body = html("tbody");
  const more = paged("runs", body, sorted, runLine, 20);
  return section(
    "runs",
    html("span", { id: "count" }, plural(items.length, "run")),
    filterRow(runs, ...names),
    chosenDirection(),
    items.length > 0 && table("list", ["Verdict", "Script", "Setting", "Client"], body),
    more,
  );
}

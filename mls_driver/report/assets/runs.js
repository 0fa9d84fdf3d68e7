// Scenario runs: the sender-by-receiver matrix, the causes of failure, and the list.

function castOf(run) {
  const labels = unique(Object.values(run.actors));
  if (labels.length === 1) return `all on ${labels[0]}`;
  return some(Object.entries(run.actors).map(([actor, label]) => `${actor}=${label}`), 4);
}

const directionKey = (direction) => JSON.stringify(direction);

function directionName([sender, receiver]) {
  if (receiver !== null) return `${sender} → ${receiver}`;
  return `${sender ?? "undecided"}, no receiver`;
}

function matrixCell(direction, runs, chosen, choose) {
  if (!runs) return h("td", { class: "empty" });
  const counts = countVerdicts(runs);
  const [worst] = counts[0];
  const tone = runs.some(failing) || !runs.some((run) => run.verdict === "pass") ? worst : "pass";
  const blamed = unique(runs.filter(failing).map((run) => run.blame)).filter(Boolean);
  const key = directionKey(direction);
  const button = h(
    "button",
    {
      class: `cell ${tone}`,
      "aria-pressed": String(key === chosen),
      title: visible(directionName(direction)),
      onclick: () => choose(key === chosen ? null : key),
    },
    counts.map(([verdict, count]) =>
      h("span", { class: `count ${verdict}` }, mark(verdict), `${number(count)} ${verdict}`),
    ),
    blamed.length > 0 && h("small", {}, `at fault: ${blamed.join(", ")}`),
  );
  return h("td", {}, button);
}

function matrixView(cells, chosen, choose) {
  const directions = [...cells.keys()].map((key) => JSON.parse(key));
  const [senders, receivers] = [0, 1].map((side) =>
    [...clients.keys(), null].filter((label) => directions.some((pair) => pair[side] === label)),
  );
  const head = receivers.map((label) => h("th", { scope: "col" }, label ?? h("i", {}, "no receiver")));
  const line = (sender) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, sender ?? h("i", {}, "undecided")),
      receivers.map((receiver) => {
        const direction = [sender, receiver];
        return matrixCell(direction, cells.get(directionKey(direction)), chosen, choose);
      }),
    );
  const corner = h("th", { class: "corner" }, "sender ↓ receiver →");
  const table = h("table", { class: "matrix" }, h("tr", {}, corner, head), senders.map(line));
  return h("div", { class: "scroll" }, table);
}

function causeCard(runs) {
  const size = (run) => Object.keys(run.actors).length * 1e6 + (run.step ?? 0);
  const whole = runs.filter((run) => run.packets !== undefined);
  const run = (whole.length ? whole : runs).reduce((a, b) => (size(b) < size(a) ? b : a));
  const culprit = run.blame ? ["at fault: ", h("b", {}, run.blame)] : run.client;
  return h(
    "button",
    { class: `cause ${run.verdict}`, onclick: () => openRun(run) },
    h("span", { class: "top" }, verdictBadge(run), h("span", {}, culprit), code(run.rule)),
    h("span", {}, clip((run.message ?? "").replace(/([0-9a-f]{8})[0-9a-f]{24,}/g, "$1…"), 360)),
    h("small", {}, `${plural(runs.length, "run")} of ${some(unique(runs.map(scriptName)), 3)}`),
  );
}

function causesView(runs) {
  const causes = [...groupBy(runs, (run) => ("cause" in run ? [run.cause] : [])).values()];
  const rank = ([run]) => 2 * !failing(run) + ("known" in run);
  causes.sort((a, b) => rank(a) - rank(b) || b.length - a.length);
  const list = h("div", { class: "causes" });
  const title = h("h3", {}, `Why runs did not pass: ${plural(causes.length, "cause")}`);
  return causes.length > 0 && [title, list, paged(list, causes, causeCard, 6)];
}

function runLine(run) {
  return h(
    "tr",
    { onclick: () => openRun(run) },
    h("td", {}, verdictBadge(run)),
    h("td", {}, h("button", { class: "link" }, scriptName(run))),
    h("td", {}, String(run.suite)),
    h("td", {}, run.handshake),
    h("td", { class: "quiet" }, castOf(run)),
    h("td", {}, run.blame),
  );
}

function listView(runs) {
  const sorted = VERDICTS.flatMap((verdict) => runs.filter((run) => run.verdict === verdict));
  const body = h("tbody");
  const more = paged(body, sorted, runLine, 50);
  const columns = ["Verdict", "Script", "Suite", "Handshake", "Cast", "At fault"];
  const head = h("thead", {}, h("tr", {}, columns.map((name) => h("th", {}, name))));
  return [
    h("h3", { id: "count" }, plural(runs.length, "run")),
    runs.length > 0 && h("div", { class: "scroll" }, h("table", { class: "list" }, head, body)),
    more,
  ];
}

function runsSection() {
  const body = h("div");
  let [matching, chosen] = [report.runs, null];
  for (const run of report.runs) run.cells = run.directions.map(directionKey);

  function draw() {
    const cells = groupBy(matching, (run) => run.cells);
    if (!cells.has(chosen)) chosen = null;
    const runs = chosen ? cells.get(chosen) : matching;
    const clear = h("button", { onclick: () => choose(null) }, "Show all");
    replace(
      body,
      cells.size > 0 && matrixView(cells, chosen, choose),
      chosen
        ? h("p", { class: "chosen" }, "Only ", h("b", {}, directionName(JSON.parse(chosen))), clear)
        : h("p", { class: "quiet" }, "Choose a cell to see only its runs. A pass counts in each ",
            "direction that its messages took, and a failure only where it arose."),
      causesView(runs),
      listView(runs),
    );
  }
  function choose(key) {
    chosen = key;
    draw();
    body.querySelector("[aria-pressed=true]")?.focus();
  }
  const choices = {
    Verdict: (run) => [run.verdict],
    Client: (run) => Object.values(run.actors),
    Configuration: (run) => [run.configuration],
    File: (run) => [run.config],
    Suite: (run) => [run.suite],
    Handshake: (run) => [run.handshake],
  };
  const text = (run) => [scriptName(run), run.message, run.rule, run.blame];
  const bar = filters(report.runs, choices, text, (runs) => {
    matching = runs;
    draw();
  });
  draw();
  return h("section", { id: "runs" }, h("h2", {}, "Scenario runs"), bar, body);
}

// The top of the page, and the page as a whole.

function headline(rows) {
  const bad = rows.filter((row) => failing(row) && !("known" in row));
  const { pass, known } = report.totals;
  if (bad.length) {
    const blamed = unique(bad.map((row) => ("fault" in row ? row.client : row.blame)));
    const names = some(blamed.filter(Boolean), 6);
    const of = `${number(bad.length)} of ${number(rows.length)} failed`;
    return ["fail", names ? `${of}; at fault: ${names}` : of];
  }
  if (report.problems.length) return ["error", "Nothing failed, but the job has problems"];
  if (!pass && !known) return ["skip", "Nothing passed"];
  if (known) return ["pass", `No new failures; ${number(known)} known`];
  return ["pass", pass === rows.length ? "Everything passed" : "Nothing failed"];
}

function clientCard([label, client]) {
  const suites = client.suites?.length > 0 && `suites ${client.suites.join(" ")}`;
  const about = client.absent ? `absent: ${client.absent}` : suites;
  const name = client.name !== label && client.name;
  return h("li", {}, h("b", {}, label), h("small", {}, [name, about].filter(Boolean).join(" · ")));
}

function overview() {
  const rows = [...report.runs, ...report.faults];
  const [tone, text] = headline(rows);
  const counts = countVerdicts(rows);
  const shares = counts.map(([verdict, count]) => {
    const share = h("span", { class: verdict });
    share.style.flexGrow = count;
    return share;
  });
  const both = report.runs.length > 0 && report.faults.length > 0;
  return h(
    "header",
    { class: "overview" },
    h("p", { class: "eyebrow" }, "MLS interop report"),
    h("h1", { class: tone }, mark(tone), text),
    h("div", { class: "bar", "aria-hidden": "true" }, shares),
    h(
      "p",
      { class: "totals" },
      counts.map(([verdict, count]) => badge(verdict, `${number(count)} ${verdict}`)),
      both && [
        h("a", { href: "#runs" }, plural(report.runs.length, "run")),
        h("a", { href: "#faults" }, plural(report.faults.length, "fault cell")),
      ],
    ),
    report.problems.length > 0 &&
      h("ul", { class: "message error" }, report.problems.map((problem) => h("li", {}, problem))),
    h("ul", { class: "clients" }, report.clients.map(clientCard)),
  );
}

function sourceLine({ file, seed }) {
  return Number.isInteger(seed) ? `${file} (seed ${seed})` : file;
}

document.body.append(
  h(
    "main",
    {},
    overview(),
    report.runs.length > 0 && runsSection(),
    report.faults.length > 0 && faultsSection(),
    h("footer", {}, `Made by mls-driver from ${some(report.sources.map(sourceLine), 20)}.`),
  ),
  panel,
);

// The panel that a run or a fault's cell opens.

const panel = h("dialog", { onclick: (event) => event.target === panel && panel.close() });

function openPanel(title, subtitle, ...body) {
  const close = h("button", { class: "close", onclick: () => panel.close() }, "Close");
  const head = h("header", {}, h("div", {}, h("h2", {}, title), h("p", {}, subtitle)), close);
  replace(panel, h("div", { class: "sheet" }, head, h("div", { class: "content" }, body)));
  if (!panel.open) panel.showModal();
}

function facts(entries) {
  const given = entries.filter(([, value]) => value && value.length !== 0);
  const lines = given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return given.length > 0 && h("dl", {}, lines);
}

const code = (text) => text && h("code", {}, text);

function copyButton(text, label = "Copy") {
  async function copy() {
    const done = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    replace(button, done ? "Copied" : "Copy failed");
  }
  const button = h("button", { onclick: copy }, label);
  return button;
}

const command = (text) => text && h("div", { class: "command" }, code(text), copyButton(text));
const log = (text) => text && h("pre", {}, text);

function rule(row) {
  if (!row.rule) return null;
  const href = `https://www.rfc-editor.org/rfc/rfc9420#section-${row.section}`;
  const section = `RFC 9420 §${row.section}`;
  const link = h("a", { href, target: "_blank", rel: "noreferrer" }, section);
  return [
    code(row.rule),
    rules.has(row.rule) && ` ${rules.get(row.rule)}`,
    row.section && [" · ", /^[\d.]+$/.test(row.section) ? link : section],
  ];
}

function fieldTree([name, offset, value, ...inside], depth) {
  const line = [h("span", { class: "offset" }, String(offset)), h("b", {}, name), ` ${value}`];
  if (!inside.length) return h("div", { class: "field" }, line);
  const open = depth < 4 && inside.length <= 12 ? "" : null;
  const node = h("details", { open }, h("summary", { class: "field" }, line));
  const build = () => {
    if (node.children.length > 1) return;
    node.append(h("div", { class: "inside" }, inside.map((field) => fieldTree(field, depth + 1))));
  };
  if (open === null) node.addEventListener("toggle", build);
  else build();
  return node;
}

function packetView(packet, open) {
  const about = `${packet.actor ? ` from ${packet.actor}` : ""} · ${plural(packet.size, "byte")}`;
  return h(
    "details",
    { class: "packet", open: open ? "" : null },
    h("summary", {}, h("b", {}, packet.name), h("span", { class: "quiet" }, about)),
    packet.malformed && h("p", { class: "malformed" }, `Malformed: ${packet.malformed}`),
    packet.fields && h("div", { class: "fields" }, packet.fields.map((x) => fieldTree(x, 0))),
    packet.hex
      ? copyButton(packet.hex, "Copy hex")
      : h("p", { class: "quiet" }, "Too large for this page; mls-driver decode shows it."),
  );
}

// The latest change, up to this step, of a tree that holds one of the step's actors.
function treeChange(outline, step) {
  const actors = [step.actor, ...step.calls.map(([actor]) => actor)].filter(Boolean);
  const upTo = [outline.earlier, ...outline.steps].filter((x) => "tree" in x && x.index <= step.index);
  const holds = (x, names) => x.tree === null || names.some((name) => x.tree.includes(name));
  const after = step.tree ? step : upTo.findLast((x) => holds(x, actors));
  if (!after?.tree) return null;
  const members = after.tree.filter((node) => typeof node === "string");
  const created = after.action === "createGroup";
  const before = !created && upTo.findLast((x) => x.index < after.index && holds(x, members));
  return { before: before?.tree && before, after };
}

function treesView(outline, step) {
  if (step.tree === null) return h("p", { class: "quiet" }, "The tree is too large to draw.");
  const change = treeChange(outline, step);
  if (!change) return null;
  const { before, after } = change;
  const figure = (caption, tree, other) =>
    h("figure", {}, h("figcaption", {}, caption), treeFigure(tree, other));
  return [
    h("h4", {}, "Ratchet tree"),
    h(
      "div",
      { class: "trees" },
      before && figure(`Before, as of step ${before.index}`, before.tree),
      figure(`After step ${after.index}`, after.tree, before && before.tree),
    ),
    h("p", { class: "quiet" }, "Hollow: blank. Ringed: changed. In brackets: unmerged leaves."),
  ];
}

function stepView(outline, step, packets) {
  const errors = step.calls.filter(([, , error]) => error !== null);
  const own = packets?.[step.index];
  // A step that only receives is shown with the latest packets that could have reached it.
  const receives = step.calls.some(([, rpc]) => report.takes.includes(rpc));
  const sent = (x) => x.index < step.index && x.calls.some(([, rpc]) => report.sends.includes(rpc));
  const origin = own?.length === 0 && receives ? outline.steps.findLast(sent) : null;
  const shown = origin ? packets[origin.index] : own;
  const main = shown?.findLast((packet) => /^(commit|proposal|ciphertext)/.test(packet.name));
  const lacking = "The packets of this step are left out, to keep the page small.";
  return [
    h("h3", {}, `Step ${step.index}: ${step.action}`, step.actor && ` by ${step.actor}`),
    facts([
      ...errors.map(([actor, rpc, error]) => ["Refused", `${rpc} at ${actor}: ${error}`]),
      ...Object.entries(step.outputs).map(([name, value]) => [name, code(value)]),
      ...step.notes.map((note) => ["Note", note]),
      ["Not drawn", step.omitted && plural(step.omitted, "call")],
    ]),
    treesView(outline, step),
    !own && h("p", { class: "quiet" }, lacking),
    shown?.length > 0 && [
      h("h4", {}, origin ? `Latest packets sent, at step ${origin.index}` : "Packets"),
      shown.map((packet) => packetView(packet, packet === (main ?? shown[0]))),
    ],
  ];
}

async function stepsView(run, node) {
  const [outline, packets] = await Promise.all([blob(run.outline), blob(run.packets)]);
  if (!outline) {
    replace(node, h("p", { class: "quiet" }, "The steps are left out, to keep the page small."));
    return;
  }
  const { steps } = outline;
  if (!steps.length) return;
  const aside = h("div", { class: "aside" });
  const diagram = sequenceDiagram(run, steps, select);
  function select(step) {
    diagram.querySelector(".selected")?.classList.remove("selected");
    diagram.querySelector(`[data-step="${step.index}"]`).classList.add("selected");
    replace(aside, stepView(outline, step, packets));
  }
  const cut = steps[0].index > 0 && ` (the last ${steps.length})`;
  replace(node, h("div", {}, h("h3", {}, "Steps", cut), diagram), aside);
  const ended = steps.find((step) => step.index === run.step);
  const lastTree = run.verdict === "pass" ? steps.findLast((step) => step.tree) : null;
  select(ended ?? lastTree ?? steps.at(-1));
  const { y, height } = diagram.querySelector(".selected rect").getBBox();
  diagram.scrollTop = y + height + 60 - diagram.clientHeight;
}

function openRun(run) {
  const steps = h("div", { class: "steps" });
  const about = [run.configuration, `suite ${run.suite}`, `${run.handshake} handshake`];
  const step = run.step ?? run.scriptStep;
  const nobody = run.rule === "script" ? "the script" : "undecided";
  const blame = run.blame ? h("b", {}, run.blame) : run.verdict === "fail" && nobody;
  openPanel(
    [verdictBadge(run), " ", scriptName(run)],
    [`run ${run.run}`, ...about.filter(Boolean), castOf(run)].join(" · "),
    run.message && h("p", { class: `message ${run.verdict}` }, run.message),
    facts([
      ["At fault", blame],
      ["Direction", run.sender && run.receiver && `${run.sender} → ${run.receiver}`],
      ["Step", Number.isInteger(step) && `${step}${run.rpc ? `, in ${run.rpc}` : ""}`],
      ["Rule", rule(run)],
      ["Field", code(run.field)],
      ["Expected", code(run.expected)],
      ["Found", code(run.found)],
      ["Reruns", run.reruns?.map((line) => h("div", {}, line))],
      ["Known", run.known],
      ["Log", log(run.log)],
      ["Rerun", command(run.rerun)],
    ]),
    steps,
  );
  stepsView(run, steps);
}

function openFault(rows) {
  const [first] = rows;
  const cell = (row) => {
    const packet = h("div");
    blob(row.packet).then((decoded) => decoded && replace(packet, packetView(decoded, true)));
    const trials = Object.entries(row.trials ?? {});
    return [
      row.message && h("p", { class: `message ${row.verdict}` }, row.message),
      facts([
        ["Outcome", [h("b", {}, row.outcome), " ", verdictBadge(row)]],
        ["Expected", row.expected && `${row.expected}${row.level ? ` (${row.level})` : ""}`],
        ["Majority", row.majority],
        ["Rule", rule(row)],
        ["Reason", row.reason],
        ["Shown", row.suite && `suite ${row.suite}, ${row.handshake ?? "any"} handshake`],
        ["Trials", trials.map(([outcome, where]) => h("div", {}, `${outcome}: ${where.join(", ")}`))],
        ["Known", row.known],
        ["Log", log(row.log)],
        ["Rerun", command(row.rerun)],
      ]),
      packet,
    ];
  };
  openPanel(`${first.fault} on ${first.client}`, first.summary, rows.map(cell));
}

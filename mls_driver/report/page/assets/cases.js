// One case in full: what happened, the packet at issue, and how to repeat it.

const NO_ROOM = "The packet is left out, to keep the page small.";

function ruleView({ rule, section }) {
  if (!rule) return null;
  const href = `https://www.rfc-editor.org/rfc/rfc9420#section-${section}`;
  const name = `RFC 9420 §${section}`;
  const isNumber = /^[\d.]+$/.test(section);
  const source = isNumber ? html("a", { href, target: "_blank", rel: "noreferrer" }, name) : name;
  return [code(rule), rules.has(rule) && ` ${rules.get(rule)}`, section && [" · ", source]];
}

const lines = (texts) => texts.map((text) => html("div", {}, text));

function messageView(part) {
  return part.message && html("p", { class: `message ${verdictOf(part)}` }, part.message);
}

function commandView(text) {
  return text && html("div", { class: "command" }, code(text), copyButton(text));
}

/** A wrong value beside the right one. */
function valuesView(field, [wrongTitle, wrong], [rightTitle, right]) {
  if (!wrong && !right) return facts([["Field", code(field)]]);
  const side = (className, title, value) =>
    value && html("div", { class: className }, html("h4", {}, title), code(value));
  return html(
    "div",
    { class: "values" },
    field && html("p", {}, "In ", code(field)),
    html(
      "div",
      { class: "sides" },
      side("sent", wrongTitle, wrong),
      side("valid", rightTitle, right),
    ),
  );
}

function culpritOf(part) {
  if (part.blame) return html("b", {}, part.blame);
  if (part.verdict !== "fail") return null;
  return ["script", "expectation"].includes(part.rule) ? "the script" : "undecided";
}

function resultView(part) {
  const step = part.step ?? part.scriptStep;
  return [
    messageView(part),
    facts([
      ["At fault", culpritOf(part)],
      ["Client", !part.blame && part.client],
      ["Direction", part.sender && part.receiver && `${part.sender} → ${part.receiver}`],
      ["Where", dotted(Number.isInteger(step) && `step ${step}`, part.rpc)],
      ["Rule", ruleView(part)],
      ["Last right", code(part.last_right)],
      ["First wrong", code(part.first_wrong)],
      ["Limit", code(part.limit)],
      ["Choice", code(part.choice)],
      ["Reruns", lines(part.reruns ?? [])],
      ["Known", part.known],
      ["Log", part.log && html("pre", { tabindex: 0 }, part.log)],
    ]),
    valuesView(part.field, ["Found", part.found], ["Expected", part.expected]),
  ];
}

function faultView(fault) {
  const trials = Object.entries(fault.trials ?? {});
  const { field, fault: sent, twin } = fault.difference ?? {};
  return [
    messageView(fault),
    facts([
      ["Fault", [code(fault.fault), fault.summary && ` ${fault.summary}`]],
      ["Outcome", [html("b", {}, fault.outcome), fault.rpc && ` in ${fault.rpc}`]],
      [
        "Expected",
        dotted(fault.expected, fault.level, fault.majority && `most: ${fault.majority}`),
      ],
      ["Rule", ruleView(fault)],
      ["Reason", fault.reason],
      ["Limit", code(fault.limit)],
      ["Trials", lines(trials.map(([outcome, settings]) => `${outcome}: ${settings.join(", ")}`))],
      ["Known", fault.known],
      ["Log", fault.log && html("pre", { tabindex: 0 }, fault.log)],
    ]),
    valuesView(field, ["Sent", sent], ["Valid", twin]),
  ];
}

/** `part` is a run's result, or another problem that the run showed. */
function runEvidence(part, { step, parts }) {
  const unmarked = isFailing(part) && part.field && !parts.some((packet) => packet.marked);
  return [
    html("h3", {}, "The packet at issue", step !== null && `, made at step ${step}`),
    parts.every(isEncrypted) && note("The referee did not have the keys to open it."),
    unmarked && note(`Nothing is marked, because ${part.field} is not a field that shows in it.`),
    parts.map((packet, position) => packetView(packet, position === 0)),
  ];
}

/** Where a case's own packet had no room, the same fault to another client stands in for it. */
async function drawFaultEvidence(node, fault) {
  const hasPacket = (item) => (item.blobs.evidence ?? LEFT_OUT) !== LEFT_OUT;
  if (fault.blobs.evidence === undefined) return;
  const source = [fault, ...faults.filter((other) => other.fault === fault.fault)].find(hasPacket);
  if (!source) return replace(node, note(NO_ROOM));
  const { pairs } = await detailOf(source, "evidence");
  replace(
    node,
    html("h3", {}, source === fault ? "What was sent" : `The same fault, ${settingOf(source)}`),
    pairs.map((pair, position) => pairView(pair, position === 0)),
  );
}

/** Fills `node` for the part of the run's result that is at this position. */
async function drawRunEvidence(node, run, position) {
  if (run.blobs.evidence === LEFT_OUT) return replace(node, note(NO_ROOM));
  const evidence = (await detailOf(run, "evidence"))?.[position];
  if (evidence) replace(node, runEvidence(partsOf(run)[position], evidence));
}

function findingLink(id, item) {
  const { title, cases } = findingsById.get(id);
  const opened = link({ ...CLOSED, finding: id, case: item.key }, {}, clip(shortHex(title), 160));
  return html("div", {}, opened, ` · ${plural(cases.length, "case")}`);
}

/** Adds the case to `node`. What it shows of `finding`, if the reader came from one, goes first. */
function drawCase(node, item, finding) {
  const { fault, summary, expected } = item;
  const parts = partsOf(item);
  const first = positionOfFinding(item, finding?.id);
  const order = unique([first, ...parts.keys()]);
  const related = (item.findings ?? []).filter((id) => id !== finding?.id);
  const links = related.map((id) => findingLink(id, item));
  for (const position of order) {
    const part = parts[position];
    const evidence = html("div", { class: "evidence" });
    fill(node, {}, [
      position !== first && html("h3", { class: "also" }, "Also in this case"),
      isFault(item) ? faultView({ fault, summary, expected, ...part }) : resultView(part),
      position === first &&
        facts([
          [finding ? "Also shows" : "Part of", links],
          ["Rerun", commandView(part.rerun ?? item.rerun)],
          ["Explain", commandView(item.explain)],
        ]),
      evidence,
    ]);
    if (!isFault(item)) drawRunEvidence(evidence, item, position);
    else if (position === 0) drawFaultEvidence(evidence, item);
  }
  if (isFault(item)) return;
  const steps = html("div", { class: "steps" });
  node.append(steps);
  drawSteps(steps, item, parts[first].step);
}

// One case in full: what happened, the packet at issue, and how to repeat it.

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

function faultEvidence({ pairs }) {
  const views = pairs.map((pair, position) => pairView(pair, position === 0));
  return [html("h3", {}, "What was sent"), views];
}

/** Fills `node` for the case's part at this position. A fault has one packet for all its parts. */
async function drawEvidence(node, item, position) {
  const evidence = await detailOf(item, "evidence");
  if (item.blobs.evidence === LEFT_OUT) {
    replace(node, note("The packet is left out, to keep the page small."));
  } else if (isFault(item)) {
    replace(node, evidence && faultEvidence(evidence));
  } else if (evidence?.[position]) {
    replace(node, runEvidence(partsOf(item)[position], evidence[position]));
  }
}

function findingLink(id, item) {
  const { title, cases } = findingsById.get(id);
  const opened = link({ ...CLOSED, finding: id, case: item.key }, {}, clip(shortHex(title), 160));
  return html("div", {}, opened, ` · ${plural(cases.length, "case")}`);
}

/** Adds the case to `node`. What it shows of `finding`, if the reader came from one, goes first. */
function drawCase(node, item, finding) {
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
      isFault(item) ? faultView({ ...item, ...part }) : resultView(part),
      position === first &&
        facts([
          [finding ? "Also shows" : "Part of", links],
          ["Rerun", commandView(item.rerun)],
          ["Explain", commandView(item.explain)],
        ]),
      evidence,
    ]);
    if (position === first || !isFault(item)) drawEvidence(evidence, item, position);
  }
  if (isFault(item)) return;
  const steps = html("div", { class: "steps" });
  node.append(steps);
  drawSteps(steps, item, parts[first].step);
}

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

function runEvidence(run, { step, parts, padding }) {
  const unmarked = isFailing(run) && run.field && !parts.some((part) => part.marked);
  return [
    html("h3", {}, `The packet at issue, from step ${step}`),
    unmarked && note(`Nothing is marked, because ${run.field} is not a field that shows in it.`),
    Number.isInteger(padding) && note(`It has ${plural(padding, "byte")} of padding.`),
    parts.map((part, position) => packetView(part, position === 0)),
  ];
}

function faultEvidence({ pairs }) {
  const views = pairs.map((pair, position) => pairView(pair, position === 0));
  return [html("h3", {}, "What was sent"), views];
}

async function drawEvidence(node, item) {
  const evidence = await detailOf(item, "evidence");
  if (evidence) {
    replace(node, isFault(item) ? faultEvidence(evidence) : runEvidence(item, evidence));
  } else if (item.blobs.evidence === LEFT_OUT) {
    replace(node, note("The packet is left out, to keep the page small."));
  }
}

/** Adds the case to `node`. `finding` is the one that the reader came from, if any. */
function drawCase(node, item, finding) {
  const view = (part) => (isFault(item) ? faultView({ ...item, ...part }) : resultView(part));
  const others = (item.others ?? []).map((part) => [
    html("h3", {}, "Also in this case"),
    view(part),
  ]);
  const related = (item.findings ?? []).filter((id) => id !== finding?.id).map(findingLink);
  function findingLink(id) {
    const { title, cases } = findingsById.get(id);
    const opened = { ...CLOSED, finding: id, case: item.key };
    const text = clip(shortHex(title), 160);
    return html("div", {}, link(opened, {}, text), ` · ${plural(cases.length, "case")}`);
  }
  const evidence = html("div", { class: "evidence" });
  const steps = html("div", { class: "steps" });
  const where = facts([
    ["Part of", related],
    ["Rerun", commandView(item.rerun)],
  ]);
  fill(node, {}, [view(item), where, evidence, others, steps]);
  drawEvidence(evidence, item);
  if (!isFault(item)) drawSteps(steps, item);
}

// A run's steps: a sequence diagram, and beside it the step that is chosen.
// A call is [actor, RPC, error or null].

const MAX_LANES = 5;
const isRefused = ([, , error]) => error !== null;

/** Every lane fits on the screen. Those who act last get their own, and the rest share one. */
function lanesOf(run, steps) {
  const callers = steps.flatMap((step) => step.calls.map(([actor]) => actor));
  const everyone = unique(callers);
  const ending = steps.find((step) => step.index === run.step)?.calls.at(-1)?.[0];
  const room = everyone.length > MAX_LANES + 1 ? MAX_LANES : MAX_LANES + 1;
  const latest = unique([ending, ...callers.toReversed()].filter(Boolean)).slice(0, room);
  const named = everyone.filter((actor) => latest.includes(actor));
  const cast = new Map(Object.entries(run.actors));
  const titles = named.map((actor) => [actor, cast.get(actor)]);
  if (everyone.length > named.length) titles.push([`${everyone.length - named.length} more`, ""]);
  return {
    titles,
    /** How far across the diagram the middle of an actor's lane is. */
    reach(actor) {
      const lane = named.includes(actor) ? named.indexOf(actor) : named.length;
      return `${(100 * (lane + 0.5)) / titles.length}%`;
    },
  };
}

/** Every message passes through the driver, at the left edge, so each arrow has one end there. */
function callView(call, lanes) {
  const [actor, rpc] = call;
  let shape = "local";
  if (report.receiving.includes(rpc)) shape = "inward";
  else if (report.sending.includes(rpc) && !isRefused(call)) shape = "outward";
  return html(
    "span",
    { class: isRefused(call) ? "call refused" : "call" },
    html("small", {}, isRefused(call) ? `✕ ${rpc} at ${actor}` : rpc),
    html("span", { class: `wire ${shape}`, style: { width: lanes.reach(actor) } }),
  );
}

const stepTitle = (step) => (step.actor ? `${step.action} by ${step.actor}` : step.action);

function sequenceDiagram(run, steps, choose) {
  const lanes = lanesOf(run, steps);
  function stepButton(step) {
    const ended = step.index === run.step && verdictOf(run);
    const attributes = { "data-step": step.index, tabindex: -1, onclick: () => choose(step) };
    return html(
      "button",
      { class: `step ${ended || ""}`, ...attributes },
      html("span", { class: "index" }, step.index),
      html("b", {}, ended && sign(ended), stepTitle(step), step.label && ` (${step.label})`),
      step.calls.map((call) => callView(call, lanes)),
    );
  }
  function move(event) {
    const { target, key } = event;
    const list = target.parentNode;
    const next = {
      ArrowUp: target.previousSibling,
      ArrowDown: target.nextSibling,
      Home: list.firstChild,
      End: list.lastChild,
    }[key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
  const heads = lanes.titles.map(([actor, client]) =>
    html("span", { title: dotted(actor, client) }, html("b", {}, actor), html("small", {}, client)),
  );
  const style = { backgroundSize: `${100 / Math.max(heads.length, 1)}% 100%` }; // a line a lane
  return html(
    "div",
    { class: "sequence", role: "group", "aria-label": "Steps; the arrow keys move between them" },
    html("div", { class: "lanes" }, heads),
    html("div", { class: "bands", style, onkeydown: move }, steps.map(stepButton)),
  );
}

/** The packets that a step took from earlier steps, and then those that it made. */
function stepPackets(step, packets) {
  if (!packets || !(step.index in packets)) {
    return note("The packets of this step are left out, to keep the page small.");
  }
  const earlier = unique(Object.values(step.inputs ?? {})).filter((index) => index in packets);
  const group = (title, list) =>
    list.length > 0 && [html("h4", {}, title), list.map((packet) => packetView(packet, false))];
  return [
    earlier.map((index) => group(`Packets of step ${index}, which it uses`, packets[index])),
    group("Packets that it made", packets[step.index]),
  ];
}

function stepView(outline, step, packets) {
  const refusals = step.calls.filter(isRefused);
  return [
    html("h3", {}, `Step ${step.index}: ${stepTitle(step)}`),
    facts([
      ...refusals.map(([actor, rpc, error]) => ["Refused", `${rpc} at ${actor}: ${error}`]),
      ...Object.entries(step.outputs).map(([name, value]) => [name, code(value)]),
      ...step.notes.map((text) => ["Note", text]),
      ["Not drawn", step.omitted > 0 && plural(step.omitted, "call")],
    ]),
    treesView(outline, step),
    stepPackets(step, packets),
  ];
}

/** Fills `node`, which must be on the page, since the diagram is scrolled to the chosen step. */
async function drawSteps(node, run, stepAtIssue) {
  const [outline, packets] = await Promise.all([
    detailOf(run, "outline"),
    detailOf(run, "packets"),
  ]);
  if (!outline) return replace(node, note("The steps are left out, to keep the page small."));
  const { steps } = outline;
  if (!steps.length) return;
  const aside = html("div", { class: "aside" });
  const diagram = sequenceDiagram(run, steps, (step) => {
    amend({ step: step.index });
    show(step);
  });
  function show(step) {
    for (const button of diagram.querySelectorAll(".step")) {
      const chosen = Number(button.dataset.step) === step.index;
      button.setAttribute("aria-pressed", chosen);
      button.tabIndex = chosen ? 0 : -1;
    }
    replace(aside, stepView(outline, step, packets));
  }
  const title = steps[0].index > 0 ? `The last ${number(steps.length)} steps` : "Steps";
  replace(node, html("div", {}, html("h3", {}, title), diagram), aside);
  const at = (index) => steps.find((step) => String(step.index) === String(index));
  const lastTree = run.verdict === "pass" && steps.findLast((step) => step.index in outline.trees);
  show(at(place.get("step")) || at(stepAtIssue) || lastTree || steps.at(-1));
  const chosen = diagram.querySelector("[aria-pressed=true]");
  const refused = chosen.querySelector(".refused") ?? chosen;
  const below = refused.getBoundingClientRect().bottom - diagram.getBoundingClientRect().bottom;
  diagram.scrollTop += below + 24;
}

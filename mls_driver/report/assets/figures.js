// The sequence diagram and the ratchet tree.

const LANE = 88;
const GUTTER = 214;
const LINE = 25;
const MAX_LANES = 8;

function arrow(from, to, y, kind) {
  const tip = from < to ? -6 : 6;
  return [
    s("line", { x1: from, x2: to, y1: y, y2: y, class: `wire ${kind}` }),
    s("path", { d: `M${to} ${y}l${tip} -3.5v7z`, class: `tip ${kind}` }),
  ];
}

// Every message passes through the driver, so its lane is one end of each arrow.
function callFigure([, rpc, error], x, y) {
  const kind = error === null ? "" : "refused";
  const sends = report.sends.includes(rpc) || /Proposal$|KeyPackage$|Signer$|^GroupInfo$/.test(rpc);
  let shape = [
    s("line", { x1: GUTTER, x2: x, y1: y, y2: y, class: "local" }),
    s("circle", { cx: x, cy: y, r: 3, class: `tip ${kind}` }),
  ];
  if (report.takes.includes(rpc)) shape = arrow(GUTTER, x, y, kind);
  else if (sends && !kind) shape = arrow(x, GUTTER, y, kind);
  const at = { x: GUTTER + 10, y: y - 5, class: `rpc ${kind}` };
  const label = s("text", at, kind ? `✕ ${rpc}` : rpc);
  return s("g", {}, error !== null && s("title", {}, error), shape, label);
}

function sequenceDiagram(run, steps, select) {
  const cast = new Map(Object.entries(run.actors));
  const callers = steps.flatMap((step) => step.calls.map(([actor]) => actor));
  const called = unique(callers);
  // In a large group, those who act last get lanes of their own, and the rest share one.
  const late = unique(callers.reverse());
  const named = called.filter((actor) => late.indexOf(actor) < MAX_LANES);
  const laneOf = (actor) => (named.includes(actor) ? named.indexOf(actor) : named.length);
  const x = (lane) => GUTTER + LANE * (lane + 1);
  const titles = named.map((actor) => [actor, cast.get(actor) ?? ""]);
  if (called.length > named.length) titles.push([`${called.length - named.length} others`, ""]);
  const width = Math.max(x(titles.length - 1) + 48, GUTTER + 220);

  let y = 0;
  const bands = steps.map((step) => {
    const top = y;
    y += LINE * Math.max(step.calls.length, 1) + 8;
    const ended = step.index === run.step;
    const choose = () => select(step);
    const title = clip(`${step.action}${step.label ? ` (${step.label})` : ""}`, 24);
    const attributes = {
      class: `step ${ended ? run.verdict : ""}`,
      "data-step": step.index,
      tabindex: 0,
      role: "button",
      "aria-label": `step ${step.index}, ${step.action}`,
      onclick: choose,
      onkeydown: (event) => event.key === "Enter" && choose(),
    };
    return s(
      "g",
      attributes,
      s("rect", { x: 0, y: top, width: "100%", height: y - top }),
      s("text", { x: 34, y: top + 19, class: "index" }, String(step.index)),
      s("text", { x: 42, y: top + 19 }, ended ? `${MARKS[run.verdict]} ${title}` : title),
      step.calls.map((call, i) => callFigure(call, x(laneOf(call[0])), top + 21 + LINE * i)),
    );
  });
  const lanes = [GUTTER, ...titles.map((_, lane) => x(lane))];
  const heads = [["driver", ""], ...titles].map(([name, client], i) => [
    s("text", { x: lanes[i], y: 17, class: "actor" }, clip(name, 11)),
    s("text", { x: lanes[i], y: 33, class: "client" }, clip(client, 13)),
  ]);
  const lines = lanes.map((at) => s("line", { x1: at, x2: at, y1: 0, y2: y, class: "lane" }));
  return h(
    "div",
    { class: "sequence" },
    s("svg", { width, height: 42, class: "heads" }, heads),
    s("svg", { width, height: y, role: "group", "aria-label": "Sequence diagram" }, lines, bands),
  );
}

// `nodes` is in array order: a leaf's identity, a parent's unmerged leaves, or null for a blank.
function treeFigure(nodes, other) {
  const height = Math.ceil(Math.log2((nodes.length + 1) / 2));
  const width = 2 ** (height + 1) - 1;
  const dense = width > 15;
  const gap = dense ? 11 : 29;
  const level = (node) => 31 - Math.clz32(~node & (node + 1));
  const x = (node) => 32 + gap * node;
  const y = (node) => 28 + 38 * (height - level(node));
  const edges = [];
  const marks = [];
  for (let node = 0; node < width; node++) {
    const content = nodes[node] ?? null;
    const at = { x: x(node), y: y(node) };
    const changed = other && JSON.stringify(other[node] ?? null) !== JSON.stringify(content);
    if (changed) marks.push(s("circle", { cx: at.x, cy: at.y, r: 11, class: "changed" }));
    const kind = content === null ? "blank" : "filled";
    const tip = s("title", {}, `node ${node}: ${content === null ? "blank" : content}`);
    if (node % 2) {
      const reach = 2 ** (level(node) - 1);
      const [left, right] = [node - reach, node + reach];
      const d = `M${x(left)} ${y(left)}V${at.y}H${x(right)}V${y(right)}`;
      edges.push(s("path", { d, class: "edge" }));
      marks.push(s("circle", { cx: at.x, cy: at.y, r: 6.5, class: kind }, tip));
      if (content?.length) {
        marks.push(s("text", { x: at.x, y: at.y - 15 }, clip(`[${content}]`, 14)));
      }
    } else {
      const box = { x: at.x - 6, y: at.y - 6, width: 12, height: 12, rx: 2, class: kind };
      marks.push(s("rect", box, tip));
      marks.push(s("text", { x: at.x, y: at.y + 26, class: "index" }, String(node / 2)));
      const turn = dense && { class: "upright", transform: `rotate(90 ${at.x} ${at.y + 36})` };
      marks.push(s("text", { x: at.x, y: at.y + 40, ...turn }, clip(String(content ?? ""), 9)));
    }
  }
  const size = { width: x(width - 1) + 32, height: y(0) + (dense ? 100 : 48) };
  return s("svg", { ...size, class: "tree", role: "img", "aria-label": "Ratchet tree" }, edges, marks);
}

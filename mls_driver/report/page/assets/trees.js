// Ratchet trees. Their nodes are in array order: a leaf's identity, a parent's unmerged leaves,
// or null for a blank.

const nodeLevel = (node) => 31 - Math.clz32(~node & (node + 1));

function treeFigure(nodes, changed) {
  const height = Math.max(Math.ceil(Math.log2((nodes.length + 1) / 2)), 0);
  const width = 2 ** (height + 1) - 1;
  const dense = width > 7;
  const x = (node) => 28 + (dense ? 13 : 29) * node;
  const y = (node) => 26 + 34 * (height - nodeLevel(node));

  function edge(node) {
    const reach = 2 ** (nodeLevel(node) - 1);
    const [left, right] = [node - reach, node + reach];
    const d = `M${x(left)} ${y(left)}V${y(node)}H${x(right)}V${y(right)}`;
    return svg("path", { d, class: "edge" });
  }
  function parent(node, unmerged) {
    const listed = unmerged?.length > 0 && clip(`[${unmerged}]`, 14);
    return [
      svg("circle", { cx: x(node), cy: y(node), r: 6 }),
      listed && svg("text", { x: x(node), y: y(node) - 14 }, listed),
    ];
  }
  function leaf(node, identity) {
    const at = { x: x(node), y: y(node) + 38 };
    const turned = { class: "turned", transform: `rotate(90 ${at.x} ${at.y - 4})` };
    return [
      svg("rect", { x: x(node) - 6, y: y(node) - 6, width: 12, height: 12, rx: 2 }),
      svg("text", { x: x(node), y: y(node) + 24, class: "index" }, node / 2),
      svg("text", dense ? { ...at, ...turned } : at, clip(String(identity ?? ""), 9)),
    ];
  }
  function nodeFigure(node) {
    const content = nodes[node] ?? null;
    const ringed = changed?.includes(node);
    return svg(
      "g",
      { class: content === null ? "blank" : "filled", "data-node": node },
      svg("title", {}, dotted(`node ${node}`, content === null && "blank", ringed && "changed")),
      ringed && svg("circle", { cx: x(node), cy: y(node), r: 11, class: "ring" }),
      node % 2 ? parent(node, content) : leaf(node, content),
    );
  }

  const indices = [...Array(width).keys()];
  const size = { width: x(width - 1) + 28, height: y(0) + (dense ? 96 : 48) };
  return svg(
    "svg",
    { ...size, class: "tree", role: "img", "aria-label": "Ratchet tree" },
    indices.filter((node) => node % 2).map(edge),
    indices.map(nodeFigure),
  );
}

function captionedTree(caption, tree, ringed) {
  const figure = tree.nodes
    ? treeFigure(tree.nodes, ringed ? tree.changed : null)
    : note(`With ${number(tree.leaves)} leaves, it is too large to draw.`);
  return html("figure", {}, html("figcaption", {}, caption), figure);
}

/** The step that holds the tree which `step` led to. One step holds it for each commit. */
function holderOfTree({ steps, trees }, step) {
  if (step.index in trees) return step;
  const commit = step.inputs?.commit ?? step.index;
  const sharesCommit = (other) => (other.inputs?.commit ?? other.index) === commit;
  return steps.find((other) => other.index in trees && sharesCommit(other));
}

/** The tree that a step started from, and the one that it led to, as far as they were recorded. */
function treesView(outline, step) {
  const holder = holderOfTree(outline, step);
  const [before, after] = [outline.trees[step.tree_from], outline.trees[holder?.index]];
  if (!before && !after) return null;
  let afterTitle = holder === step ? "After this step" : "After this commit";
  if (after?.packet) afterTitle = `As the ${after.packet} at issue would have it`;
  return [
    html("h4", {}, "Ratchet tree"),
    html(
      "div",
      { class: "trees" },
      before && captionedTree(after ? "Before this step" : "As this step found it", before, false),
      after && captionedTree(afterTitle, after, true),
    ),
    note(
      after?.changed && "A ring marks a node that changed or has a new key. ",
      "Hollow nodes are blank, and unmerged leaves are in brackets.",
    ),
  ];
}

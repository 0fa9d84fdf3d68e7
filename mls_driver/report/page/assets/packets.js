// Decoded packets. A field is [name, offset, value in words, ...the fields inside it].

const OPEN_DEPTH = 3;
const OPEN_WIDTH = 12;

/** `marked` leads from this field to the marked one. It is null if that one is not inside. */
function fieldView([name, offset, value, ...inside], depth, marked, othersOpen) {
  const isMarked = marked?.length === 0;
  const line = [
    html("span", { class: "offset" }, offset),
    html(isMarked ? "mark" : "span", {}, html("b", {}, name), ` ${value}`),
  ];
  if (!inside.length) return html("div", { class: "field" }, line);
  const small = depth < OPEN_DEPTH && inside.length <= OPEN_WIDTH;
  const open = marked !== null || (othersOpen && small);
  const node = html("details", { open }, html("summary", { class: "field" }, line));
  function build() {
    if (node.children.length > 1) return;
    // Inside the marked field, the first levels are unfolded as they are in a whole packet.
    const views = isMarked
      ? fieldViews(inside, 1, null, true)
      : fieldViews(inside, depth + 1, marked, othersOpen);
    node.append(html("div", { class: "inside" }, views));
  }
  if (open) build();
  else node.addEventListener("toggle", build);
  return node;
}

function fieldViews(fields, depth, marked, othersOpen) {
  return fields.map((field, position) => {
    const rest = marked?.[0] === position ? marked.slice(1) : null;
    return fieldView(field, depth, rest, othersOpen);
  });
}

/** Where a field is marked, only the way to it is unfolded. */
function packetBody(packet) {
  if (!packet.fields) return note("It is too large for this page. mls-driver decode shows it.");
  const fields = fieldViews(packet.fields, 0, packet.marked, !packet.marked);
  return [
    packet.malformed && html("p", { class: "malformed" }, `Malformed: ${packet.malformed}`),
    html("div", { class: "fields" }, fields),
    packet.hex && html("div", {}, copyButton(packet.hex, "Copy hex")),
  ];
}

function packetFrame(packet, open, body) {
  const size = html("span", { class: "quiet" }, ` · ${plural(packet.size, "byte")}`);
  const summary = html("summary", {}, html("b", {}, packet.title), size);
  return html("details", { class: "packet", open }, summary, body);
}

function isEncrypted(packet) {
  return packet.fields?.some(([name]) => name === "private_message" || name === "welcome");
}

const packetView = (packet, open) => packetFrame(packet, open, packetBody(packet));

/** What a fault sent, beside the same part of its valid twin. */
function pairView({ sent, valid }, open) {
  if (!valid) return packetView(sent, open);
  const side = (className, title, packet) =>
    html("div", { class: className }, html("h4", {}, title), packetBody(packet));
  const sides = [side("sent", "Sent", sent), side("valid", "Valid twin", valid)];
  return packetFrame(sent, open, html("div", { class: "sides" }, sides));
}

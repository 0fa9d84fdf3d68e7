// Small parts that several views use.

const code = (text) => (text ? html("code", {}, text) : null);
const note = (...text) => html("p", { class: "note" }, text);

function sign(status) {
  return html("span", { class: "sign", "aria-hidden": "true" }, STATUSES.get(status).sign);
}

/** A status always has a sign and a word as well as a colour. */
function badge(status, text = status) {
  return html("span", { class: `badge ${status}` }, sign(status), text);
}

function verdictBadge(item) {
  const verdict = verdictOf(item);
  return badge(verdict, item.known ? `known ${verdict}` : verdict);
}

function severityBadge(finding) {
  if (!isFailing(finding)) return verdictBadge(finding);
  return html("span", { class: `badge severity ${finding.severity}` }, finding.severity);
}

/** A bar with a share for each pair of a verdict and its count. */
function shareBar(counts) {
  const shares = counts.map(([verdict, count]) =>
    html("span", { class: verdict, style: { flexGrow: count } }),
  );
  return html("span", { class: "bar", "aria-hidden": "true" }, shares);
}

/** A list of names and values, without those that have no value. */
function facts(entries) {
  const given = entries.filter(([, value]) => !isAbsent(value) && value.length !== 0);
  const lines = given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return given.length > 0 && html("dl", {}, lines);
}

function table(className, titles, body) {
  const cells = titles.map((title) => html("th", { scope: "col" }, title));
  const head = html("thead", {}, html("tr", {}, cells));
  return html("div", { class: "scroll" }, html("table", { class: className }, head, body));
}

function section(id, title, ...children) {
  return html("section", { id, tabindex: -1 }, html("h2", {}, title), children);
}

/**
 * Builds the first items of a list in `container`, and returns the button that builds more.
 * `name` is what the history knows the list by.
 */
function paged(name, container, items, build, first) {
  const button = html("button", { class: "more", onclick: showMore });
  function showUpTo(count) {
    const added = items.slice(container.children.length, count).map(build);
    container.append(...added);
    const left = items.length - container.children.length;
    button.hidden = left === 0;
    replace(button, `Show more (${number(left)} left)`);
    return added;
  }
  function showMore() {
    const [next] = showUpTo(container.children.length + Math.max(first, 100));
    next.querySelector("a")?.focus();
    unfolded.set(name, container.children.length);
    rememberView();
  }
  showUpTo(Math.max(unfolded.get(name) ?? 0, first));
  return button;
}

/** A page that is not served securely has no clipboard API, so there it copies a selection. */
function copyButton(text, label = "Copy") {
  const button = html("button", { class: "copy", "aria-live": "polite", onclick: copy }, label);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      replace(button, "Copied");
    } catch {
      copyBySelection();
    }
  }
  function copyBySelection() {
    const area = html("textarea", { readonly: true, "aria-label": "Text to copy" });
    area.value = text;
    button.parentNode.querySelector("textarea")?.remove();
    button.after(area);
    area.select();
    if (document.execCommand("copy")) {
      area.remove();
      replace(button, "Copied").focus();
    } else {
      replace(button, "Press Ctrl+C");
    }
  }
  return button;
}

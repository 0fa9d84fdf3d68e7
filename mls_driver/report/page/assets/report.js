// The data that the page carries. A case is a run, or one fault sent to one client.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).json()).value;
}

const report = await unpack(document.getElementById("report").textContent);
const clients = new Map(report.clients);
const rules = new Map(report.rules);
const suiteNames = new Map(report.suites);

const isEmbedded = (label) => clients.get(label).spec === "builtin";

const LEFT_OUT = -1; // in place of a blob's number, when the page had no room for it
let blobs = null;

/** A case's `evidence`, `outline` or `packets`, or null. */
async function detailOf(item, kind) {
  const index = item.blobs[kind] ?? LEFT_OUT;
  if (index === LEFT_OUT) return null;
  blobs ??= JSON.parse(document.getElementById("blobs").textContent);
  return unpack(blobs[index]);
}

// How a case ended, the worst first. These are the verdicts, with three kinds told apart.
const STATUSES = new Map([
  ["error", { sign: "!", meaning: "crashed or hung" }],
  ["damaged", { sign: "⊗", meaning: "damaged: its group no longer worked afterwards" }],
  ["fail", { sign: "✕", meaning: "fails; control-failed means that it refused the valid twin" }],
  ["deviates", { sign: "≠", meaning: "deviates where the RFC allows it" }],
  ["pass", { sign: "✓", meaning: "as expected" }],
  ["unverified", { sign: "?", meaning: "unverified: the referee does not know the suite" }],
  ["unsupported", { sign: "∅", meaning: "unsupported" }],
  ["skip", { sign: "–", meaning: "skipped" }],
]);

const isFault = (item) => "fault" in item;
const isFailing = (item) => item.verdict === "fail" || item.verdict === "error";
const partsOf = (item) => [item, ...(item.others ?? [])];

/** Which of the case's parts belongs to the finding. */
const positionOfFinding = (item, id) => Math.max(item.findingOfPart?.indexOf(id) ?? 0, 0);

/** The verdict, with unverified runs apart from unsupported ones. */
function verdictOf(item) {
  return item.verdict === "unsupported" && item.kind === "unverified" ? "unverified" : item.verdict;
}

function statusOf(item) {
  if (item.verdict === "fail" && item.outcome === "damaged") return "damaged";
  const answered = item.outcome === "accepted" || item.outcome === "rejected";
  const deviates = answered && item.outcome !== (item.expected ?? "rejected");
  return item.verdict === "pass" && deviates ? "deviates" : verdictOf(item);
}

/** The pairs of a verdict and its count, the worst first. */
function countVerdicts(items) {
  const groups = groupBy(items, (item) => [verdictOf(item)]);
  const present = [...STATUSES.keys()].filter((verdict) => groups.has(verdict));
  return present.map((verdict) => [verdict, groups.get(verdict).length]);
}

/** The clients that a case says something about. A failure says nothing about a bystander. */
function clientsOf(item) {
  if (isFault(item)) return [item.client];
  const named = partsOf(item).flatMap((part) => {
    if (part.blame) return [part.blame];
    return part.verdict === "fail" ? [part.client, part.sender, part.receiver] : [part.client];
  });
  const labels = unique(named.filter(Boolean));
  return item.verdict !== "pass" && labels.length ? labels : unique(Object.values(item.actors));
}

const nameOf = (item) => item.fault ?? [item.config, item.script].filter(Boolean).join("/");
const defectOf = (fault) => fault.defect ?? fault.fault;

function castOf(run) {
  const labels = unique(Object.values(run.actors));
  if (labels.length === 1) return `all on ${labels[0]}`;
  const roles = Object.entries(run.actors).map(([actor, label]) => `${actor}=${label}`);
  return some(roles, 4);
}

function settingOf(item) {
  const suite = "suite" in item && `suite ${suiteNames.get(item.suite)}`;
  const who = isFault(item) ? `on ${item.client}` : castOf(item);
  return dotted(item.configuration, suite, item.handshake, who);
}

const faults = report.cases.filter(isFault);
const runs = report.cases.filter((item) => !isFault(item));

/** Each case by its key, which names it in the page's address. */
const casesByKey = new Map();
for (const item of report.cases) {
  const name = isFault(item) ? `${item.fault}@${item.client}` : `${item.source}.${item.run}`;
  item.key = casesByKey.has(name) ? `${name}.${casesByKey.size}` : name;
  item.clients = clientsOf(item);
  casesByKey.set(item.key, item);
}

/** Defects, and the reasons for which something was not tested. */
const findingsById = new Map();
for (const finding of [...report.findings, ...report.untested]) {
  finding.cases = finding.cases.map((place) => report.cases[place]);
  findingsById.set(finding.id, finding);
}

// The page's sections, each made from a part of the job's state, and keeping them up to date.

const PHASES = { plan: "Plan", map: "Map", reduce: "Reduce", commit: "Commit" };
const DOING = { plan: "Planning", map: "Mapping", reduce: "Reducing", commit: "Committing" };
const ENDS = { done: "Finished", failed: "Failed", cancelled: "Cancelled" };

const title = (text, aside) => el(".title", el("h2", text), aside);
const note = (...text) => el("p.note", text);
const isMeasured = (step) => step.phase === "map" || step.phase === "reduce";
const progressOf = (step) => `${Math.floor(100 * step.fraction)}%`;

function headline({ phase, isOver, took, steps }) {
  if (isOver) return `${ENDS[phase]} ${phase === "done" ? "in" : "after"} ${took}`;
  const step = steps.find((each) => each.state === "running");
  return isMeasured(step) ? `${DOING[phase]} ${progressOf(step)}` : DOING[phase];
}

function heading(name, phase, id, began, place) {
  const when = new Date(1000 * began).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const badge = el(`span.badge.is-${phase in ENDS ? phase : "running"}`, ENDS[phase] ?? "Running");
  return [el(".name", el("h1", name), badge), note(`${id} · ${when} · ${place}`)];
}

function stepRow(step) {
  const kind = step.state === "stopped" ? "failed" : isMeasured(step) ? step.phase : "helping";
  return [
    step.phase === "map" && step.job && el(".job", step.job),
    el(
      `.step.${step.phase}.is-${step.state}`,
      el("span", PHASES[step.phase]),
      meter(kind, step.fraction),
      el("span.number", isMeasured(step) && step.state !== "waiting" && progressOf(step)),
      el("span.number.faint", step.took),
    ),
  ];
}

function progress(state) {
  const left = state.left && ` · about ${state.left} more for the ${state.phase}`;
  return [
    title("Progress"),
    el("p.headline", headline(state)),
    !state.isOver && note(`${state.took} so far`, left),
    el(".steps", state.steps.map(stepRow)),
    state.status && el("p.status", el("span.faint", "Status "), el("bdi", state.status)),
  ];
}

function why(findings, shares, isOver) {
  const explained = findings.map((finding) =>
    el(
      shares.some((share) => share.kind === finding.kind) ? ".finding" : ".finding.cause",
      el("h3", finding.title, finding.subject && [" ", el("code", finding.subject)]),
      el("p", finding.evidence, " ", el("span.faint", finding.advice)),
    ),
  );
  const widths = shares.map((share) => placed(el(`.${share.kind}`), { width: share.fraction }));
  const names = shares.map((share) => [share.kind, `${share.name} ${percent(share.fraction)}`]);
  return [
    title("Where the time goes"),
    shares.length && el(".shares", el(".split", widths), legend(names)),
    explained,
    !findings.length && note(isOver ? "Nothing stands out." : "Nothing stands out so far."),
  ];
}

const trace = ({ where, traceback }) => [
  where && el("p", el("span.faint", "At "), el("code", where)),
  traceback && el("pre", traceback),
];

const error = (failure) =>
  failure && [
    title(`${failure.task || "The job"} failed`),
    el("p.reason", failure.reason),
    trace(failure),
  ];

const totals = (rows) =>
  rows.map(([name, amount, text]) => el(".total", el("h2", name), el("b", amount), note(text)));

function timeline(lanes, tasks, elapsed) {
  const seen = new Set(lanes.flatMap(([, bars]) => bars.map(kindOf)));
  const kinds = legend(TASK_KINDS.filter(([kind]) => seen.has(kind)));
  const text = `${whole(tasks)} ${tasks === 1 ? "task" : "tasks"}, by worker`;
  return lanes.length && [title(text, kinds), timelineChart(lanes, elapsed)];
}

function throughput(points, elapsed) {
  const series = [["map", "Map input"], ["reduce", "Reduce input"]];
  return (
    points.length > 1 && [
      title("Throughput", legend(series)),
      areaChart(points, series, elapsed, "/s"),
    ]
  );
}

const memory = (points, elapsed) =>
  points.length > 1 && [
    title("Workers' memory"),
    areaChart(points, [["shuffle", "Resident"]], elapsed),
  ];

/** A section with a block for each job of the chain that has something to show. */
function byJob(text, stages, block) {
  const blocks = stages.map((stage, n) => {
    const shown = block(stage);
    return shown && [stages.length > 1 && el(".job", `${n + 1}. ${stage.name}`), shown];
  });
  return blocks.some(Boolean) && [title(text), blocks];
}

function heavyKeys({ keys, isCombined, isReduced }) {
  const rows = keys.map(([key, count, share]) =>
    el(
      ".key",
      el("code", key),
      meter("reduce", share / keys[0][2]),
      el("span.number", count),
      el("span.number.faint", percent(share)),
    ),
  );
  const how = (isReduced ? "" : " so far") + (isCombined ? ", after combining" : "");
  const text = `Values that reached the reducer${how}.`;
  return keys.length && [el(".keys", rows), note(text)];
}

function partSizes({ parts }) {
  if (!parts.count) return null;
  const [part, , largest] = parts.columns.reduce((a, b) => (b[1] > a[1] ? b : a));
  if (parts.count === 1) return note(`One part, of ${largest}.`);
  const text = `${whole(parts.count)} parts. The median is ${parts.median}; the largest, `;
  return [partsChart(parts), note(text, `part ${part}, is ${largest}.`)];
}

const opened = new Set();

function failedAttempt(failure) {
  const summary = el("summary", el("code", failure.task), " ", failure.reason);
  const details = el("details", summary, trace(failure));
  details.open = opened.has(failure.task);
  details.ontoggle = () => opened[details.open ? "add" : "delete"](failure.task);
  return details;
}

const failures = ({ count, last }) =>
  count && [
    title(`Failed attempts: ${whole(count)}`, count > last.length && note(`The last ${last.length}`)),
    last.map(failedAttempt),
  ];

function skipped({ count, first }) {
  const rows = first.map(([path, place, reason]) =>
    el(".skip", el("code", `${path}, ${place}`), el("span", reason)),
  );
  const aside = count > first.length && note(`The first ${first.length}`);
  return count && [title(`Skipped records: ${whole(count)}`, aside), el(".skips", rows)];
}

function counters(groups) {
  const row = ([name, amount]) => el("tr", el("td", name), el("td.number", amount));
  const tables = groups.map(([group, rows]) => el("table", el("caption", group), rows.map(row)));
  return groups.length && [title("Counters"), el(".groups", tables)];
}

const drawn = new Map();

/** A section whose data is unchanged is left alone, and so is any text selected in it. */
function draw(id, make, ...data) {
  const fingerprint = JSON.stringify(data);
  if (drawn.get(id) === fingerprint) return;
  drawn.set(id, fingerprint);
  byId(id).replaceChildren(...present([make(...data)]));
}

function show(text) {
  const state = JSON.parse(text);
  const { stages, elapsed } = state;
  byId("state").textContent = text;
  document.title = `${headline(state)} · ${state.name}`;
  draw("heading", heading, state.name, state.phase, state.id, state.began, state.place);
  draw("error", error, state.error);
  draw("progress", progress, state);
  draw("why", why, state.findings, state.shares, state.isOver);
  draw("totals", totals, state.totals);
  draw("timeline", timeline, state.lanes, state.tasks, elapsed);
  draw("throughput", throughput, state.throughput, elapsed);
  draw("memory", memory, state.memory, elapsed);
  draw("keys", byJob, "Heaviest keys", stages, heavyKeys);
  draw("parts", byJob, "Sizes of the parts", stages, partSizes);
  draw("failures", failures, state.failures);
  draw("skipped", skipped, state.skipped);
  draw("counters", counters, state.counters);
  return state;
}

function follow() {
  const events = new EventSource("events");
  events.onerror = () => (byId("lost").hidden = false);
  events.onmessage = ({ data }) => {
    byId("lost").hidden = true;
    if (show(data).isOver) events.close();
  };
}

/** The server goes away with the job, so the page saves itself. */
function saveReport() {
  const copy = document.documentElement.cloneNode(true);
  copy.querySelector("body").dataset.mode = "saved";
  for (const each of copy.querySelectorAll("section, #tip")) each.replaceChildren();
  for (const each of copy.querySelectorAll("#save, #lost, #tip")) each.hidden = true;
  copy.querySelector("#tip").removeAttribute("style");
  const link = el("a");
  const signature = `<!doctype html><!--${document.doctype.nextSibling.data}-->`;
  link.href = URL.createObjectURL(new Blob([signature, copy.outerHTML]));
  link.download = `${JSON.parse(byId("state").textContent).id}.html`;
  link.click();
}

const first = show(byId("state").textContent);
document.addEventListener("pointermove", showTip);
document.addEventListener("pointerdown", showTip);
document.addEventListener("scroll", showTip);
if (document.body.dataset.mode === "live") {
  Object.assign(byId("save"), { hidden: false, onclick: saveReport });
  if (!first.isOver) follow();
}

// Charts are laid out in fractions, so they fit any width without being drawn again.

/** A round step that cuts `span` into at most `most` pieces. */
function roundStep(span, most) {
  const magnitude = 10 ** Math.floor(Math.log10(span / most));
  return [1, 2, 5, 10].map((n) => n * magnitude).find((step) => step * most >= span);
}

function timeAxis(elapsed) {
  const [unit, name] = timeUnit(elapsed);
  const span = elapsed / unit;
  const step = roundStep(span, 6);
  const ticks = [];
  for (let n = 0; n * step < 0.96 * span; n++) {
    ticks.push(placed(el("span", `${rounded(n * step)} ${name}`), { left: (n * step) / span }));
  }
  return el(".axis", ticks);
}

/** The top of a scale of bytes that holds `peak`, and its labelled lines. */
function byteScale(peak, suffix = "") {
  const unit = 1024 ** powerOf(peak);
  const step = Math.max(1, unit * roundStep(Math.max(peak, 1) / unit, 4));
  const steps = Math.max(1, Math.ceil(peak / step));
  const rules = Array.from({ length: steps + 1 }, (_, n) =>
    placed(el(".rule", el("span", n ? bytes(n * step) + suffix : "0")), { bottom: n / steps }),
  );
  return [steps * step, rules];
}

const legend = (entries) =>
  el(".legend", entries.map(([kind, name]) => el("span", el(`i.${kind}`), name)));

const meter = (kind, fraction) => el(".meter", placed(el(`.${kind}`), { width: fraction }));

/** `points` are [time, value...], with a value for each of `series`, which are [kind, name]. */
function areaChart(points, series, elapsed, suffix = "") {
  const [top, rules] = byteScale(Math.max(...points.flatMap((point) => point.slice(1))), suffix);
  const shapes = series.flatMap(([kind], n) => {
    const xy = points.map((point) => [point[0] / elapsed, 1 - point[n + 1] / top]);
    // A phase's line is drawn only from where that phase began to where it ended.
    const isAbove = (point) => point[1] < 1;
    const run = xy.slice(Math.max(0, xy.findIndex(isAbove) - 1), xy.findLastIndex(isAbove) + 2);
    const line = `M${run.join("L")}`;
    return [
      svg("path", { class: `area ${kind}`, d: `M${xy[0][0]},1L${xy.join("L")}V1Z` }),
      svg("path", { class: `line ${kind}`, d: line }),
    ];
  });
  const drawing = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ...shapes);
  const plot = tipped(el(".plot", rules, drawing), (event) => {
    const moment = (elapsed * event.offsetX) / event.target.clientWidth;
    const [at, ...values] = points.find((point) => point[0] >= moment) ?? points.at(-1);
    return [time(at), series.map(([, name], n) => `${name}: ${bytes(values[n])}${suffix}`)];
  });
  return el(".chart", plot, timeAxis(elapsed));
}

function partsChart({ columns, count, perColumn }) {
  const [top, rules] = byteScale(Math.max(...columns.map(([, size]) => size)));
  const bars = columns.map(([part, size, text]) =>
    tipped(el(".column", placed(el(".reduce"), { height: size / top })), () => [
      `Part ${part}`,
      text,
      perColumn > 1 && `The largest of ${perColumn} neighbours`,
    ]),
  );
  const ends = el(".ends", el("span", "part 0"), el("span", `part ${count - 1}`));
  return el(".chart", el(".plot", rules, el(".columns", bars)), ends);
}

const TASK_KINDS = [
  ["map", "Map"],
  ["reduce", "Reduce"],
  ["helping", "Cutting and joining"],
  ["failed", "Failed"],
];
const kindOf = (bar) => (TASK_KINDS.some(([kind]) => kind === bar.kind) ? bar.kind : "helping");

function taskBar(bar, elapsed) {
  const length = Math.max(0, bar.end - bar.start);
  const element = el(`.task.${kindOf(bar)}`);
  element.classList.toggle("brief", length < elapsed / 200);
  element.classList.toggle("cancelled", bar.note === "cancelled");
  placed(element, { left: bar.start / elapsed, width: length / elapsed });
  return tipped(element, () => [
    bar.count > 1 ? `${whole(bar.count)} short tasks` : bar.id,
    bar.count === 1 && bar.about,
    `${time(length)}, from ${time(bar.start)}`,
    bar.note,
  ]);
}

function timelineChart(lanes, elapsed) {
  const rows = lanes.map(([worker, bars]) =>
    el(".lane", el("span", `worker ${worker}`), bars.map((bar) => taskBar(bar, elapsed))),
  );
  return el(lanes.length > 12 ? ".chart.crowded" : ".chart", rows, timeAxis(elapsed));
}

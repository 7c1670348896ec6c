"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const ROWS_AT_A_TIME = 100;
const MOST_LABELS = 20;
const OWN_PIPE = "each point's own";
const DROPPED = ["pruned", "duplicate", "invalid", "wrong"];

let selected = data.points[0];
let rowLimit = ROWS_AT_A_TIME;

function formatNumber(value) {
  return Number.isFinite(value) ? String(Number(value.toPrecision(3))) : "–";
}

function formatQuantity(value, unit) {
  if (!Number.isFinite(value)) return "–";
  const [lowest, highest] = unit === "s" ? [-3, 0] : [0, 6];
  const power = Math.max(lowest, Math.min(highest, Math.floor(Math.log10(value) / 3 + 1e-4)));
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"][power + 3];
  return `${formatNumber(value / 1000 ** power)} ${prefix}${unit}`;
}

// Names come from users' files, so text only ever goes in as text.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function setOptions(select, names) {
  const previous = select.value;
  select.replaceChildren(...names.map((name) => new Option(name)));
  if (names.includes(previous)) select.value = previous;
}

// ---- The roof that the controls describe

const currentDevice = () => data.devices[byId("device").selectedIndex];
const factor = (id) => 2 ** byId(id).valueAsNumber;
const level = () => byId("level").value;
const bytesOf = (point) => point.bytes[level()] ?? null;
const bandwidth = () => currentDevice().bandwidths[level()] * factor("bandwidth");

function pipeOf(point) {
  const pipe = byId("pipe").value === OWN_PIPE ? point.pipe : byId("pipe").value;
  return pipe in currentDevice().peaks ? pipe : "fp32";
}

const peakOf = (point) => currentDevice().peaks[pipeOf(point)] * factor("peak");

// Times belong to the device that they were taken on; under other ceilings only the roof is known.
function isWhatIf() {
  return byId("device").selectedIndex > 0 || byId("pipe").value !== OWN_PIPE ||
    factor("peak") !== 1 || factor("bandwidth") !== 1;
}

function place(point) {
  if (point.flops === null || bytesOf(point) === null) return null;
  const peak = peakOf(point);
  const intensity = point.flops / bytesOf(point);
  const roofSeconds = Math.max(point.flops / peak, bytesOf(point) / bandwidth());
  const seconds = point.time_s ?? point.estimate_s;
  return {
    intensity,
    roofSeconds,
    roof: point.flops / roofSeconds,
    rate: point.flops / (seconds ?? roofSeconds),
    share: seconds === null ? NaN : roofSeconds / seconds,
    limit: intensity >= peak / bandwidth() ? "compute" : "memory",
  };
}

// ---- Charts

// Draws logarithmic axes that cover the values, and returns the maps to the picture.
function drawAxes(svg, xs, ys, formatX, formatY, title) {
  const { width, height } = svg.viewBox.baseVal;
  const [left, right, top, bottom] = [92, width - 22, 14, height - 46];
  const makeScale = (values, from, to) => {
    const logs = values.map(Math.log10).filter(Number.isFinite);
    const [least, most] = [Math.min, Math.max].map((pick) => logs.reduce((a, b) => pick(a, b)));
    const [low, high] = [least - 0.15, most + 0.15];
    const scale = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
    const steps = high - low > 1.7 ? [1] : [1, 2, 5];
    scale.ticks = [];
    for (let decade = Math.floor(low); decade <= high; decade++)
      scale.ticks.push(...steps.map((step) => step * 10 ** decade));
    scale.ticks = scale.ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
    return Object.assign(scale, { low: 10 ** low, high: 10 ** high });
  };
  const x = makeScale(xs, left, right);
  const y = makeScale(ys, bottom, top);

  svg.replaceChildren();
  for (const tick of x.ticks) {
    add(svg, "path", { class: "grid", d: `M${x(tick)} ${top}V${bottom}` });
    add(svg, "text", { x: x(tick), y: bottom + 18, "text-anchor": "middle" }, formatX(tick));
  }
  for (const tick of y.ticks) {
    add(svg, "path", { class: "grid", d: `M${left} ${y(tick)}H${right}` });
    add(svg, "text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, formatY(tick));
  }
  add(svg, "text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, title);
  return { x, y };
}

// `locate` gives a point's place in the picture.
function drawPoints(svg, points, locate) {
  for (const point of [...points].reverse()) {
    const isDropped = DROPPED.includes(point.status);
    const kind = isDropped ? "dropped" : point.time_s === null ? "" : "measured";
    const attributes = { ...locate(point), r: isDropped ? 3 : 5 };
    const circle = add(svg, "circle", { ...attributes, class: `${kind} ${point.place.limit}` });
    add(circle, "title", {}, point.name);
    circle.onclick = () => select(point);
  }
  const ring = add(svg, "circle", { class: "ring", r: 10 });
  return () => {
    const isHere = points.includes(selected);
    ring.toggleAttribute("hidden", !isHere);
    if (isHere) for (const [name, value] of Object.entries(locate(selected))) ring.setAttribute(name, value);
    return isHere;
  };
}

function drawRoofline() {
  const svg = byId("roofline");
  const points = data.points.filter((p) => p.place && p.flops > 0 && bytesOf(p) > 0);
  const pipes = new Set((points.length ? points : data.points).map(pipeOf));
  const roofs = [...pipes].map((pipe) => [pipe, peakOf({ pipe })]);
  const ridges = roofs.map(([, peak]) => peak / bandwidth());
  const xs = [...points.map((p) => p.place.intensity), ...ridges.flatMap((r) => [r / 30, r * 10])];
  const lowest = xs.reduce((a, b) => Math.min(a, b)) / 1.5;
  const ys = [...points.map((p) => p.place.rate), ...roofs.map(([, peak]) => peak), lowest * bandwidth()];
  const { x, y } = drawAxes(svg, xs, ys, formatNumber, (v) => formatQuantity(v, "FLOP/s"),
    `FLOP per byte of ${level().toUpperCase()} traffic`);

  for (const [pipe, peak] of roofs) {
    const ridge = peak / bandwidth();
    const slope = `M${x(x.low)} ${y(x.low * bandwidth())}L${x(ridge)} ${y(peak)}`;
    add(svg, "path", { class: "roof", d: `${slope}H${x(x.high)}` });
    add(svg, "path", { class: "guide", d: `M${x(ridge)} ${y(peak)}V${y(y.low)}` });
    add(svg, "text", { x: x(x.high), y: y(peak) - 7, "text-anchor": "end" },
      `${pipe}: ${formatQuantity(peak, "FLOP/s")}, ridge at ${formatNumber(ridge)}`);
  }
  const gap = add(svg, "path", { class: "gap" });
  const locate = ({ place }) => ({ cx: x(place.intensity), cy: y(place.rate) });
  const moveRing = drawPoints(svg, points, locate);
  if (points.length <= MOST_LABELS && !points[0]?.status) {
    for (const [index, point] of points.entries()) {
      const { cx, cy } = locate(point);
      add(svg, "text", { x: cx, y: cy + 24, "text-anchor": "middle" }, index + 1);
      point.label = `${index + 1}. `;
    }
  }
  return () => {
    const { cx, cy } = moveRing() ? locate(selected) : {};
    gap.setAttribute("d", cx === undefined ? "" : `M${cx} ${cy}V${y(selected.place.roof)}`);
  };
}

function drawAccuracy() {
  const svg = byId("accuracy");
  const points = data.points.filter((p) => p.place && p.time_s > 0 && p.estimate_s > 0);
  svg.toggleAttribute("hidden", points.length < 2);
  if (points.length < 2) return () => {};
  const times = points.flatMap((p) => [p.time_s, p.estimate_s]);
  const format = (seconds) => formatQuantity(seconds, "s");
  const { x, y } = drawAxes(svg, times, times, format, format, "Estimate (across) and measured time (up)");
  add(svg, "path", { class: "guide", d: `M${x(x.low)} ${y(y.low)}L${x(x.high)} ${y(y.high)}` });
  return drawPoints(svg, points, (p) => ({ cx: x(p.estimate_s), cy: y(p.time_s) }));
}

// ---- The table and the selection

function drawTable() {
  const wanted = byId("filter").value;
  const points = data.points.filter((p) => wanted === "all" || p.status === wanted);
  byId("rows").replaceChildren();
  for (const point of points.slice(0, rowLimit)) {
    const { intensity, roof, roofSeconds, share, limit = "–" } = point.place ?? {};
    const row = Object.assign(add(byId("rows"), "tr"), { point });
    const cells = [
      point.label + point.name, point.status || point.time_source || "", formatNumber(intensity),
      formatQuantity(roof, "FLOP/s"),
      ...[roofSeconds, point.estimate_s, point.time_s].map((s) => formatQuantity(s, "s")),
      Number.isFinite(share) && !isWhatIf() ? `${Math.round(share * 100)}%` : "–",
    ];
    for (const text of cells) add(row, "td", {}, text);
    add(row, "td", { class: limit }, limit);
    row.onclick = row.onfocus = () => select(point);
  }
  byId("more").hidden = points.length <= rowLimit;
  byId("more").textContent = `Show more (${points.length - rowLimit} left)`;
}

function describe(point) {
  const lines = [point.name];
  const traffic = Object.entries(point.bytes).filter(([, bytes]) => bytes !== null);
  lines.push([formatQuantity(point.flops, "FLOP"),
    ...traffic.map(([level, bytes]) => `${level} ${formatQuantity(bytes, "B")}`)].join(", "));
  if (point.verdict && !isWhatIf()) lines.push(`Limited by ${point.verdict}; ${point.advice}.`);
  return [...lines, ...point.notes].join("\n");
}

let highlighters = [];

function select(point) {
  selected = point;
  const rows = [...byId("rows").children];
  const tabStop = rows.find((row) => row.point === point) ?? rows[0];
  for (const row of rows) {
    row.setAttribute("aria-current", row.point === point);
    row.tabIndex = row === tabStop ? 0 : -1;
  }
  for (const highlight of highlighters) highlight();
  byId("detail").textContent = describe(point);
}

function draw() {
  const device = currentDevice();
  setOptions(byId("pipe"), [OWN_PIPE, ...Object.keys(device.peaks)]);
  const isCounted = (name) => name === "dram" || data.points.some((p) => p.bytes[name] > 0);
  setOptions(byId("level"), Object.keys(device.bandwidths).filter(isCounted).reverse());
  for (const point of data.points) Object.assign(point, { place: place(point), label: "" });
  byId("ceilings").textContent =
    `${device.name} (${device.product}), ${device.measured ? "measured" : "nominal"} ceilings` +
    (isWhatIf() ? `. What if: the times still belong to ${data.devices[0].name} as it is.` : "");
  byId("peak-value").textContent = formatQuantity(peakOf(data.points[0]), "FLOP/s");
  byId("bandwidth-value").textContent = formatQuantity(bandwidth(), "B/s");
  highlighters = [drawRoofline(), drawAccuracy()];
  drawTable();
  select(selected);
}

function start() {
  document.title = byId("title").textContent = data.title;
  setOptions(byId("device"), data.devices.map((device) => device.name));
  const statuses = new Set(data.points.map((point) => point.status).filter(Boolean));
  setOptions(byId("filter"), ["all", ...statuses]);
  byId("filter-label").hidden = statuses.size < 2;

  byId("controls").oninput = byId("filter").oninput = draw;
  byId("restore").onclick = () => {
    byId("controls").reset();
    draw();
  };
  byId("more").onclick = () => {
    rowLimit *= 4;
    draw();
  };
  byId("rows").onkeydown = (event) => {
    const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (!step) return;
    event.preventDefault();
    event.target[step]?.focus();
  };
  draw();
}

start();

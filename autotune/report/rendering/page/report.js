// The selected point, and what ties the parts of the page together.

let roof;
let selected = data.points[0];
let highlighters = [];

// Work with no FLOPs has only its traffic to measure it by.
function describeGap(point) {
  const { share, rate, roof: ceiling, bytes, seconds } = point.place;
  const [reached, most] = point.flops > 0 ? [rate, ceiling].map(formatRate)
    : [bytes / seconds, roof.bandwidths[roof.level]].map((speed) => formatQuantity(speed, "B/s"));
  return Number.isFinite(share)
    ? `${reached} ${point.time_source ?? "predicted"}, which is ${formatShare(share)} of its roof of ${most}.`
    : `Its roof is ${most}.`;
}

function drawDetail(point) {
  const detail = byId("detail");
  detail.replaceChildren();
  add(detail, "h2", {}, point.name.replace(/,(?! )/g, ", "));
  if (point.reason) add(detail, "p", {}, `${capitalise(point.status)}: ${point.reason}.`);
  const limit = point.place?.limit ?? point.verdict;
  if (point.range) {
    add(detail, "p", {}, `No verdict: ${point.advice}.`);
  } else if (limit) {
    const verdict = add(detail, "p");
    add(verdict, "strong", { class: limit }, `${capitalise(limit)} bound. `);
    if (point.place) verdict.append(describeGap(point));
    // The advice is for the device as it is, and follows from DRAM's roof.
    const isAdvised = point.advice && limit === point.verdict && !roof.isWhatIf && !isDropped(point);
    if (isAdvised) add(detail, "p", {}, `${capitalise(point.advice)}.`);
  }
  if (point.flops !== null) {
    const table = add(detail, "table");
    addRow(table, [[formatQuantity(point.flops, "FLOP")], "Traffic", "FLOP/B", "Time alone"], "th");
    for (const [level, bytes] of Object.entries(point.bytes).filter(([level, bytes]) => bytes > 0 || (level === "dram" && bytes === 0))) {
      addRow(table, [[level], formatQuantity(bytes, "B"), formatNumber(point.flops / bytes),
        formatSeconds(bytes / roof.bandwidths[level])]);
    }
  }
  for (const note of point.notes) add(detail, "p", { class: "quiet" }, note.replace(/,(?=\w+=)/g, ", "));
}

function highlight() {
  for (const highlighter of highlighters) highlighter(selected);
  byId("peak-value").textContent = formatRate(roof.peakOf(roof.pipeOf(selected)));
  byId("peak").ariaValueText = byId("peak-value").textContent;
  drawDetail(selected);
  const row = markRow(selected);
  if (row) revealRow(row);
}

function select(point) {
  selected = point;
  highlight();
  drawTiles(point);
}

function getShownPoints() {
  const [status, words] = [byId("filter").value, byId("search").value.toLowerCase()];
  return data.points.filter((p) => (status === "all" || p.status === status) && p.name.toLowerCase().includes(words));
}

function draw() {
  const device = data.presets[byId("device").selectedIndex];
  setOptions(byId("pipe"), [OWN_PIPE, ...Object.keys(device.peaks)]);
  const isCounted = (level) => level === "dram" || data.points.some((point) => point.bytes[level] > 0);
  setOptions(byId("level"), Object.keys(device.bandwidths).filter(isCounted).reverse());
  roof = readRoof();
  for (const point of data.points) point.place = roof.place(point);

  byId("ceilings").textContent = `${device.name}${device.product && ` (${device.product})`}, ${device.ceilings} ceilings` +
    (roof.isWhatIf ? `. What if: the times still belong to ${data.device} as it is.` : "");
  byId("bandwidth-value").textContent = formatQuantity(roof.bandwidths[roof.level], "B/s");
  byId("bandwidth").ariaValueText = byId("bandwidth-value").textContent;
  const shown = getShownPoints();
  highlighters = [drawRoofline(roof, shown), drawAccuracy()];
  drawTable(shown);
  highlight();
}

function summariseTuning(statuses) {
  const [best] = data.points;
  const counts = statuses.filter((status) => status !== "best")
    .map((status) => `${data.points.filter((point) => point.status === status).length} ${status}`);
  const winner = best.status === "best"
    ? `The best takes ${formatSeconds(secondsOf(best))} (${best.time_source ?? "predicted"}).`
    : "None works.";
  return `${formatCount(data.points.length, "configuration")}. ${winner}` + (counts.length ? ` The others: ${counts.join(", ")}.` : "");
}

// The configurations of a tuning share their knobs, so the table names those once, in its head.
function labelPoints() {
  const knobsOf = (point) => point.name.split(",").map((part) => part.split("=")[0]).join(", ");
  const knobs = knobsOf(data.points[0]);
  const isShared = knobs && data.points.every((point) => point.status && knobsOf(point) === knobs);
  if (isShared) document.querySelector("#points th").textContent = knobs;
  for (const [index, point] of data.points.entries()) {
    const words = isShared ? point.name.replace(/(^|,)\w+=/g, "$1 ").trim() : data.names[index].plain;
    const number = "id" in point ? `#${point.id} ` : "";
    Object.assign(point, { index, label: number + words, shortLabel: number + data.names[index].short });
  }
}

function start() {
  document.title = byId("title").textContent = data.title.replace(/,(?! )/g, ", ");
  labelPoints();
  setOptions(byId("device"), data.presets.map((device) => device.name));
  const statuses = [...new Set(data.points.map((point) => point.status).filter(Boolean))];
  setOptions(byId("filter"), ["all", ...statuses]);
  byId("filter-label").hidden = byId("dropped-key").hidden = statuses.length < 2;
  byId("filters").hidden = data.points.length < 10;
  byId("points").classList.toggle("launched", data.points.some((point) => point.launches));
  byId("points").classList.toggle("tuning", statuses.length > 0);
  if (statuses.length) byId("summary").textContent = summariseTuning(statuses);
  else if (data.points.some((point) => point.bound_s === null))
    byId("summary").textContent = "Launches whose work or traffic is unknown are in the table, but not in the chart.";

  byId("controls").oninput = byId("filters").oninput = draw;
  byId("restore").onclick = () => {
    byId("controls").reset();
    draw();
  };
  byId("theme").oninput = ({ target }) => (document.documentElement.style.colorScheme = target.value);
  startTable();
  draw();
  drawTiles(selected);
  drawFusion();
  drawSweep();
  drawWhatIfs();
}

start();

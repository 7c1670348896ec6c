// The two charts of all the points. Each returns a function that highlights one of them.

const MOST_NAMES = 24;

// A slope for each memory level, and a flat roof for each pipe, which meets the chosen slope.
function drawCeilings(svg, roof, pipes, { x, y }, namer) {
  const top = Math.max(...pipes.map(roof.peakOf));
  for (const [level, bandwidth] of Object.entries(roof.bandwidths)) {
    const [start, end] = [Math.max(x.first, y.first / bandwidth), Math.min(x.last, top / bandwidth)];
    if (start >= end) continue;
    const [from, to] = [start, end].map((intensity) => [x(intensity), y(intensity * bandwidth)]);
    const isChosen = level === roof.level;
    add(svg, "path", { class: isChosen ? "roof" : "guide", d: joinPlaces([from, to]) });
    if (isChosen) namer.reserveLine(from, to);
    else add(svg, "path", { class: "guide", d: `M${to[0]} ${to[1]}H${x(x.last)}` });

    const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
    const length = Math.hypot(dx, dy);
    if (length < 140) continue;
    const middle = [from[0] + dx / 2, from[1] + dy / 2];
    const transform = `translate(${middle}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})`;
    add(svg, "text", { transform, y: -5, "text-anchor": "middle" },
      `${level.toUpperCase()} ${formatQuantity(bandwidth, "B/s")}`);
    const along = (distance) => [middle[0] + (distance * dx) / length, middle[1] + (distance * dy) / length - 10];
    namer.reserveLine(along(-50), along(50), 4);
  }
  for (const pipe of pipes) {
    const [peak, right] = [roof.peakOf(pipe), x(x.last)];
    const ridge = peak / roof.bandwidths[roof.level];
    add(svg, "path", { class: "roof", d: `M${x(ridge)} ${y(peak)}H${right}` });
    add(svg, "text", { x: x(ridge), y: y(peak) + 15 }, `ridge ${formatNumber(ridge)}`);
    const label = add(svg, "text", { x: right, y: y(peak) - 7, "text-anchor": "end" }, `${pipe} ${formatRate(peak)}`);
    namer.reserveLine([x(ridge), y(peak)], [right, y(peak)]);
    namer.reserveLine([x(ridge), y(peak) + 10], [x(ridge) + 55, y(peak) + 10], 5);
    namer.reserveLine([right - label.getComputedTextLength(), y(peak) - 11], [right, y(peak) - 11], 6);
  }
}

// The places of a point at each size of the sweep.
function getTrail(roof, index) {
  const samples = data.sweep?.samples ?? [];
  return samples.map(({ points }) => roof.place(points[index])).filter((place) => place?.isDrawn);
}

function drawRoofline(roof, shown) {
  const svg = byId("roofline");
  const placed = data.points.filter((point) => point.place?.isDrawn);
  const pipes = [...new Set((placed.length ? placed : data.points).map(roof.pipeOf))];
  const places = placed.flatMap((point) => [point.place, ...getTrail(roof, point.index)]);

  // The axes also cover the roof before the sliders, so that it is the roof that is seen to move.
  const peaks = pipes.flatMap((pipe) => [roof.peakOf(pipe), roof.device.peaks[pipe]]);
  const slopes = [roof.bandwidths, roof.device.bandwidths].map((all) => all[roof.level]);
  const ridges = peaks.flatMap((peak) => slopes.map((bandwidth) => peak / bandwidth));
  const axes = drawAxes(svg, {
    values: [...places.map((p) => p.intensity), ...ridges.flatMap((r) => [r / 20, r * 10])],
    format: formatNumber,
    title: `FLOP per byte of ${roof.level.toUpperCase()} traffic`,
  }, {
    values: [...places.flatMap((p) => [p.rate, p.roof]), ...peaks.flatMap((p) => [p / 20, p * 1.2])],
    format: formatRate,
  });
  const { x, y } = axes;
  const namer = makeNamer(svg, axes.frame);
  drawCeilings(svg, roof, pipes, axes, namer);

  const at = (place) => [x(place.intensity), y(place.rate)];
  const points = shown.filter((point) => point.place?.isDrawn);
  const gapOf = ({ place }) => [at(place), [x(place.intensity), y(place.roof)]];
  const named = points.filter((p) => (p.status ? p.status === "best" : points.length <= MOST_NAMES));
  for (const point of named) {
    add(svg, "path", { class: point.place.limit, d: joinPlaces(gapOf(point)) });
    namer.reserveLine(...gapOf(point));
    namer.reserve(at(point.place), 6);
    const trail = getTrail(roof, point.index);
    if (trail.length) add(svg, "path", { class: "trail", d: joinPlaces(trail.map(at)) });
    for (const place of trail) add(svg, "circle", { class: place.limit, cx: at(place)[0], cy: at(place)[1], r: 2 });
  }
  const gap = add(svg, "path");
  const ring = drawPoints(svg, points, (point) => at(point.place));
  for (const point of named) namer.name(at(point.place), point.status ?? shorten(point.name));

  return (point) => {
    const isHere = ring(point);
    setAttributes(gap, { class: `gap ${point.place?.limit}`, d: isHere ? joinPlaces(gapOf(point)) : "" });
  };
}

function drawAccuracy() {
  const points = data.points.filter((p) => p.place && p.time_s > 0 && p.estimate_s > 0);
  byId("accuracy").hidden = points.length < 2;
  if (points.length < 2) return () => {};

  const svg = byId("accuracy-chart");
  const axis = { values: points.flatMap((p) => [p.time_s, p.estimate_s]), format: formatSeconds };
  const { x, y } = drawAxes(svg, { ...axis, title: "Estimate" }, { ...axis, title: "Measured" }, 76);
  add(svg, "path", { class: "guide", d: joinPlaces([[x(x.first), y(y.first)], [x(x.last), y(y.last)]]) });
  const errors = points.map((p) => Math.abs(p.estimate_s / p.time_s - 1)).sort((a, b) => a - b);
  byId("accuracy-note").textContent = `Of ${points.length} estimates, the median is off by ` +
    `${formatShare(errors[errors.length >> 1])} and the worst by ${formatShare(errors.at(-1))}. ` +
    "Points above the line ran slower than estimated.";
  return drawPoints(svg, points, (p) => [x(p.estimate_s), y(p.time_s)]);
}

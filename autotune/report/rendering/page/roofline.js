// The two charts of all the points. Each returns a function that highlights one of them.

const MOST_NAMES = 24;

// A slope for each memory level, and a flat roof for each pipe, which meets the chosen slope.
function drawCeilings(svg, roof, pipes, { x, y }, namer) {
  const top = Math.max(...pipes.map(roof.peakOf));
  let lastLabel = [Infinity, Infinity];
  for (const [level, bandwidth] of Object.entries(roof.bandwidths).reverse()) {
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
    // The labels of slopes that nearly coincide follow one another.
    const at = (share) => [from[0] + share * dx, from[1] + share * dy];
    const isCrowded = Math.hypot(at(0.5)[0] - lastLabel[0], at(0.5)[1] - lastLabel[1]) < 28;
    const middle = (lastLabel = at(0.5 + (isCrowded ? 95 / length : 0)));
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
    add(svg, "text", { x: x(ridge) - 4, y: y(peak) - 6, "text-anchor": "end" }, `ridge ${formatNumber(ridge)}`);
    const label = add(svg, "text", { x: right, y: y(peak) - 7, "text-anchor": "end" }, `${pipe} ${formatRate(peak)}`);
    namer.reserveLine([x(ridge), y(peak)], [right, y(peak)]);
    namer.reserveLine([x(ridge) - 60, y(peak) - 10], [x(ridge) - 8, y(peak) - 10], 5);
    namer.reserveLine([right - label.getComputedTextLength(), y(peak) - 11], [right, y(peak) - 11], 6);
  }
}

// The places of a point at each size of the sweep.
function getTrail(roof, index) {
  const samples = data.sweep?.samples ?? [];
  return samples.map(({ points }) => roof.place(points[index])).filter((place) => place?.isInRange);
}

// Marks the point's intensity at each other memory level, to be read against that level's slope.
function drawLevels(group, roof, point, { x, y }) {
  const { rate } = point.place;
  const others = Object.keys(roof.bandwidths).filter((level) => level !== roof.level)
    .map((level) => [level, point.flops / point.bytes[level]])
    .filter(([, intensity]) => intensity > x.first && intensity < x.last).sort((a, b) => a[1] - b[1]);
  let last = null;
  for (const [level, intensity] of others) {
    if (Math.abs(x(intensity) - x(point.place.intensity)) < 12) continue;
    if (last && x(intensity) - last.x < 12) {
      last.label.textContent += `, ${level.toUpperCase()}`;
      continue;
    }
    add(group, "path", { class: "trail", d: `M${x(intensity)} ${y(rate)}H${x(point.place.intensity)}` });
    add(group, "path", { class: "level", d: `M${x(intensity)} ${y(rate) - 5}l5 5l-5 5l-5-5z` });
    const isAbove = last !== null && !last.isAbove && x(intensity) - last.x < 56;
    const position = { x: x(intensity), y: y(rate) + (isAbove ? -9 : 18), "text-anchor": "middle" };
    last = { x: x(intensity), isAbove, label: add(group, "text", position, level.toUpperCase()) };
  }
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
  const intensities = places.filter((place) => place.isInRange).map((place) => place.intensity)
    .concat(ridges.flatMap((ridge) => [ridge / 20, ridge * 10]));

  // Intensities of zero and infinity stand beyond all others, where they keep their gaps.
  const [least, most] = [Math.min, Math.max].map((pick) => intensities.reduce((a, b) => pick(a, b)));
  const spot = (place) => {
    const intensity = Math.max(least / 2, Math.min(most * 2, place.intensity));
    const ceiling = Math.min(place.peak, intensity * roof.bandwidths[roof.level]);
    return { intensity, ceiling, rate: (ceiling * place.roofSeconds) / place.seconds };
  };
  const spots = places.map(spot);
  const axes = drawAxes(svg, {
    values: [...spots.map((p) => p.intensity), least, most],
    format: formatNumber,
    title: `FLOP per byte of ${roof.level.toUpperCase()} traffic`,
  }, {
    values: [...spots.flatMap((p) => [p.rate, p.ceiling]), ...peaks.flatMap((p) => [p / 20, p * 1.3])],
    format: formatRate,
  });
  const { x, y } = axes;
  const namer = makeNamer(svg, axes.frame);
  drawCeilings(svg, roof, pipes, axes, namer);

  const at = (place) => [x(spot(place).intensity), y(spot(place).rate)];
  const points = shown.filter((point) => point.place?.isDrawn);
  const gapOf = ({ place }) => [at(place), [at(place)[0], y(spot(place).ceiling)]];
  const named = points.filter((p) => (p.status ? p.status === "best" : points.length <= MOST_NAMES));
  for (const point of named) {
    add(svg, "path", { class: point.place.limit, d: joinPlaces(gapOf(point)) });
    namer.reserveLine(...gapOf(point));
    const trail = getTrail(roof, point.index);
    if (trail.length) add(svg, "path", { class: "trail", d: joinPlaces(trail.map(at)) });
    for (const place of trail) add(svg, "circle", { class: place.limit, cx: at(place)[0], cy: at(place)[1], r: 2 });
  }
  const prominent = points.filter((point) => !isDropped(point));
  if (prominent.length <= MOST_NAMES) for (const { place } of prominent) namer.reserveMark(at(place));
  const gap = add(svg, "path");
  const levels = add(svg, "g", { id: "levels" });
  const ring = drawPoints(svg, points, (point) => at(point.place));
  if (svg.classList.contains("crowded")) svg.append(gap);
  if (points.includes(selected) && selected.place.isInRange) {
    drawLevels(levels, roof, selected, axes);
    for (const mark of levels.querySelectorAll("text, .level")) namer.reserveBox(mark.getBBox());
  }
  for (const { place, status, shortLabel, name, id } of named) {
    // A profile often has many launches of one kernel.
    const isRepeat = id > named.find((other) => other.name === name).id;
    const remark = place.isInRange ? "" : place.bytes > 0 ? " (no FLOPs)" : " (no traffic)";
    namer.name(at(place), (status ?? (isRepeat ? `#${id}` : shortLabel)) + remark);
  }

  return (point) => {
    const isHere = ring(point);
    setAttributes(gap, { class: `gap ${point.place?.limit}`, d: isHere ? joinPlaces(gapOf(point)) : "" });
    levels.replaceChildren();
    if (isHere && point.place.isInRange) drawLevels(levels, roof, point, axes);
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

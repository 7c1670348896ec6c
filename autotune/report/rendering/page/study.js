// What-if, sweep and fusion. They are worked out beforehand, so the controls do not change them.

function drawWhatIfs() {
  byId("what-if").hidden = !data.what_if;
  for (const [index, before] of data.points.entries()) {
    for (const { name, points } of data.what_if ?? []) {
      const after = points[index];
      if (after.bound_s === null) continue;
      addRow(byId("what-if-rows"), [
        [after.name], [name], formatNumber(after.ridge), formatRate(after.attainable_flops),
        formatSeconds(after.bound_s), formatRatio(before.bound_s / after.bound_s),
        formatSeconds(after.estimate_s), formatRatio(before.estimate_s / after.estimate_s),
        [after.limit, after.limit],
      ]);
    }
  }
}

function drawFusion() {
  byId("fusion").hidden = !data.fusion;
  if (!data.fusion) return;
  const { separate, fused, launch_s: launch } = data.fusion;
  byId("fusion-verdict").textContent = data.fusion_verdict;

  const longest = Math.max(separate.time_s, fused.time_s);
  const forms = [["Separate", separate, data.points.slice(0, -1)], ["Fused", fused, data.points.slice(-1)]];
  for (const [name, cost, points] of forms) {
    add(byId("fusion-bars"), "div", {},
      `${name}: ${formatSeconds(cost.time_s)} ${cost.time_source}, ${formatQuantity(cost.bytes.dram, "B")} of DRAM`);
    const bar = add(byId("fusion-bars"), "div", { class: "bar" });
    for (const point of points) {
      const seconds = secondsOf(point) ?? point.bound_s + launch;
      const parts = [["launch", "launch", Math.min(launch, seconds)], [point.limit, point.name, seconds - launch]];
      for (const [kind, title, part] of parts)
        if (part > 0) add(bar, "span", { class: kind, title, style: `width: ${(100 * part) / longest}%` });
    }
  }
  byId("fusion-note").textContent = `Each launch costs ${formatSeconds(launch)}, which is drawn in violet.`;
}

// Of a fusion, its gain against 1; otherwise each point's intensity against its ridge.
function getSweepSeries() {
  const { samples } = data.sweep;
  if (data.fusion) {
    return [{
      name: "fused",
      kinds: samples.map(({ fusion }) => (fusion.winner === "fused" ? "launch" : "quiet")),
      values: samples.map(({ fusion }) => fusion.speedup),
      threshold: 1,
    }];
  }
  return data.points.slice(0, MOST_NAMES).map((point, index) => ({
    name: point.shortLabel,
    kinds: samples.map(({ points }) => points[index].limit),
    values: samples.map(({ points }) => points[index].intensity),
    threshold: point.ridge,
  }));
}

function drawSweep() {
  byId("sweep").hidden = !data.sweep;
  if (!data.sweep) return;
  const { name, samples, crossings } = data.sweep;
  byId("sweep-title").textContent = `As ${name} grows`;
  for (const sentence of data.findings) add(byId("findings"), "li", {}, sentence);

  const svg = byId("sweep-chart");
  const sizes = samples.map(({ size }) => size);
  const series = getSweepSeries().filter(({ values }) => values.every((value) => value > 0));
  svg.toggleAttribute("hidden", !series.length);
  if (!series.length) return;
  const thresholds = [...new Set(series.map(({ threshold }) => threshold))];
  const { x, y, frame } = drawAxes(svg, { values: sizes, format: (size) => formatQuantity(size, ""), title: name }, {
    values: [...series.flatMap(({ values }) => values), ...thresholds],
    format: data.fusion ? formatRatio : formatNumber,
    title: data.fusion ? "Gain from fusion" : "FLOP per byte of DRAM",
  });

  const namer = makeNamer(svg, frame);
  for (const value of thresholds) {
    add(svg, "path", { class: "guide", d: `M${frame.left} ${y(value)}H${x(x.last)}` });
    add(svg, "text", { x: frame.left + 6, y: y(value) - 6 }, data.fusion ? "even" : `ridge ${formatNumber(value)}`);
  }
  const lines = series.map(({ values }) => values.map((value, i) => [x(sizes[i]), y(value)]));
  for (const [index, places] of lines.entries()) {
    const { kinds } = series[index];
    add(svg, "path", { class: "series leader", d: joinPlaces(places) });
    for (const [i, [cx, cy]] of places.entries()) {
      add(svg, "circle", { class: kinds[i], cx, cy, r: 3 });
      if (i > 0) namer.reserveLine(places[i - 1], places[i], 3);
    }
  }
  for (const [index, places] of lines.entries()) namer.name(places.at(-1), series[index].name);
  for (const { size } of crossings.filter(({ point }) => (point === null) === Boolean(data.fusion))) {
    add(svg, "path", { class: "guide", d: `M${x(size)} ${frame.top}V${frame.bottom}` });
    namer.name([x(size), frame.bottom - 10], `${name}=${size}`);
  }
}

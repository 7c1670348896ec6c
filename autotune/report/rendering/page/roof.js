// The roof that the controls describe, and where a point stands under it.

const OWN_PIPE = "each point's own";
const DROPPED = ["pruned", "duplicate", "invalid", "wrong"];

const isDropped = (point) => DROPPED.includes(point.status);
const secondsOf = (point) => point.time_s ?? point.estimate_s;

// Times belong to the device that they were taken on; under other ceilings only the roof is known.
function readRoof() {
  const device = data.presets[byId("device").selectedIndex];
  const [level, chosenPipe] = [byId("level").value, byId("pipe").value];
  const [peakFactor, bandwidthFactor] = ["peak", "bandwidth"].map((id) => 2 ** byId(id).valueAsNumber);
  const bandwidths = { ...device.bandwidths, [level]: device.bandwidths[level] * bandwidthFactor };
  const isWhatIf = device !== data.presets[0] || chosenPipe !== OWN_PIPE ||
    peakFactor !== 1 || bandwidthFactor !== 1;

  const pipeOf = (point) => device.runs_on[chosenPipe === OWN_PIPE ? point.pipe : chosenPipe];
  const peakOf = (pipe) => device.peaks[pipe] * peakFactor;

  const place = (point) => {
    const bytes = point.bytes[level] ?? null;
    if (point.flops === null || bytes === null) return null;
    const [peak, bandwidth] = [peakOf(pipeOf(point)), bandwidths[level]];
    const intensity = point.flops / bytes || 0;
    const roofSeconds = Math.max(point.flops / peak, bytes / bandwidth);
    const side = intensity >= peak / bandwidth ? "compute" : "memory";
    return {
      intensity, roofSeconds, side, peak, bytes,
      roof: Math.min(peak, intensity * bandwidth),
      seconds: secondsOf(point) ?? roofSeconds,
      rate: point.flops / (secondsOf(point) ?? roofSeconds),
      share: isWhatIf || secondsOf(point) === null ? NaN : roofSeconds / secondsOf(point),
      limit: !point.range && (isWhatIf || level !== "dram") ? side : point.verdict,
      isDrawn: roofSeconds > 0,
      isInRange: point.flops > 0 && bytes > 0,
    };
  };
  return { device, level, bandwidths, peakFactor, bandwidthFactor, isWhatIf, pipeOf, peakOf, place };
}

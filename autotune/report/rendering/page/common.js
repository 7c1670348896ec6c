// The report's data, and how figures and elements are made.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function formatNumber(value) {
  if (!Number.isFinite(value)) return "–";
  return String(value >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

function formatQuantity(value, unit) {
  if (!Number.isFinite(value)) return "–";
  const [lowest, highest] = unit === "s" ? [-3, 0] : [0, 6];
  const power = Math.max(lowest, Math.min(highest, Math.floor(Math.log10(value) / 3 + 1e-4)));
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"][power + 3];
  return `${formatNumber(value / 1000 ** power)} ${prefix}${unit}`;
}

const formatSeconds = (seconds) => formatQuantity(seconds, "s");
const formatRate = (rate) => formatQuantity(rate, "FLOP/s");
const formatRatio = (ratio) => (Number.isFinite(ratio) && ratio > 0 ? `${formatNumber(ratio)}×` : "–");
const formatShare = (share) => (Number.isFinite(share) ? `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%` : "–");
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const capitalise = (words) => words[0].toUpperCase() + words.slice(1);

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

// Names come from users' files, so text only ever goes in as text.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  setAttributes(element, attributes);
  element.textContent = text;
  return parent.appendChild(element);
}

// A cell is a figure, or else a pair of words and their classes.
function addRow(parent, cells, tag = "td") {
  const row = add(parent, "tr");
  for (const cell of cells) {
    if (Array.isArray(cell)) add(row, tag, { class: `text ${cell[1] ?? ""}` }, cell[0]);
    else add(row, tag, {}, cell);
  }
  return row;
}

function setOptions(select, names) {
  const previous = select.value;
  select.replaceChildren(...names.map((name) => new Option(name)));
  if (names.includes(previous)) select.value = previous;
}

// The table of points. It holds a few screens of rows around the selected one, and grows as it is scrolled.

const ROWS_AT_A_TIME = 100;
let listed = [];
// The position in `listed` of the table's first row.
let firstRow = 0;

// What a point shows in each column, and how.
const COLUMNS = [
  [(point) => point.label, (label) => [label]],
  [(point) => point.status ?? point.time_source ?? (point.estimate_s === null ? "" : "predicted"), (status) => [status]],
  [(point) => point.place?.intensity, formatNumber],
  [(point) => point.place?.roof, formatRate],
  [(point) => point.place?.roofSeconds, formatSeconds],
  [(point) => point.estimate_s, formatSeconds],
  [(point) => point.time_s, formatSeconds],
  [(point) => point.place?.share, formatShare],
  [(point) => point.place?.limit ?? point.verdict ?? "–", (limit) => [limit, limit]],
  [(point) => point.reason ?? "", (reason) => [reason, "reason quiet"]],
  [(point) => point.launches, (count) => [String(count ?? ""), "program"]],
  [(point) => point.total_s, (seconds) => [formatSeconds(seconds), "program"]],
];

function makeRow(point) {
  const row = addRow(byId("rows"), COLUMNS.map(([read, format]) => format(read(point))));
  return Object.assign(row, { point, title: [point.name, point.reason].filter(Boolean).join("\n"), tabIndex: -1 });
}

const getRowsEnd = () => firstRow + byId("rows").children.length;
const appendRows = (end) => listed.slice(getRowsEnd(), end).forEach(makeRow);

function prependRows() {
  const [scroller, start] = [byId("scroller"), Math.max(0, firstRow - ROWS_AT_A_TIME)];
  const below = scroller.scrollHeight - scroller.scrollTop;
  byId("rows").prepend(...listed.slice(start, firstRow).map(makeRow));
  firstRow = start;
  scroller.scrollTop = scroller.scrollHeight - below;
}

function restartRows(position) {
  firstRow = Math.max(0, position - ROWS_AT_A_TIME / 2);
  byId("rows").replaceChildren();
  appendRows(firstRow + ROWS_AT_A_TIME);
}

// By the column whose head says so. Unknown figures come last either way.
function sortPoints(points) {
  const head = document.querySelector("#points th[aria-sort]");
  if (!head) return points;
  const [read] = COLUMNS[head.cellIndex];
  const isKnown = (point) => typeof read(point) === "string" || Number.isFinite(read(point));
  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b);
  const sign = head.ariaSort === "ascending" ? 1 : -1;
  const known = points.filter(isKnown).sort((a, b) => sign * order(read(a), read(b)));
  return [...known, ...points.filter((point) => !isKnown(point))];
}

function drawTable(points) {
  listed = sortPoints(points);
  restartRows(listed.indexOf(selected));
  byId("count").textContent = `${points.length} of ${data.points.length}`;
}

// Makes the point's row the current one and the table's one tab stop, and gives that row.
function markRow(point) {
  const position = listed.indexOf(point);
  if (position >= 0 && (position < firstRow || position >= getRowsEnd())) restartRows(position);
  const rows = byId("rows").children;
  const current = rows[position - firstRow];
  for (const row of byId("rows").querySelectorAll('[tabindex="0"]')) {
    row.tabIndex = -1;
    row.removeAttribute("aria-current");
  }
  if (rows.length) (current ?? rows[0]).tabIndex = 0;
  current?.setAttribute("aria-current", true);
  return current;
}

// Scrolls only the table, since the page must stay where the reader is.
function revealRow(row) {
  const scroller = byId("scroller");
  const isVisible = row.offsetTop >= scroller.scrollTop + row.offsetHeight &&
    row.offsetTop + row.offsetHeight <= scroller.scrollTop + scroller.clientHeight;
  if (!isVisible) scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
}

function startTable() {
  const [rows, scroller] = [byId("rows"), byId("scroller")];
  const heads = document.querySelectorAll("#points th");
  for (const head of heads) {
    const title = head.textContent;
    head.replaceChildren();
    add(head, "button", { type: "button" }, title).onclick = () => {
      const next = { null: "ascending", ascending: "descending", descending: null }[head.ariaSort];
      for (const other of heads) other.ariaSort = other === head ? next : null;
      draw();
      restartRows(0);
      rows.firstChild?.setAttribute("tabindex", 0);
      if (listed.indexOf(selected) < getRowsEnd()) markRow(selected);
      scroller.scrollTop = 0;
    };
  }
  rows.onclick = ({ target }) => select(target.closest("tr").point);
  rows.onkeydown = (event) => {
    const here = listed.indexOf(event.target.point);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const position = Math.max(0, Math.min(listed.length - 1, here + step));
    select(listed[position]);
    rows.children[position - firstRow].focus();
  };
  scroller.onscroll = () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) appendRows(getRowsEnd() + ROWS_AT_A_TIME);
    if (firstRow > 0 && scroller.scrollTop < scroller.clientHeight) prependRows();
  };
}

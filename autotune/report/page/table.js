// The table of points. It holds a few screens of rows, and grows as it is scrolled.

const ROWS_AT_A_TIME = 100;
let listed = [];

function addRows(count) {
  const rows = byId("rows");
  for (const point of listed.slice(rows.children.length, count)) {
    const { intensity, roof, roofSeconds, share, limit = "–" } = point.place ?? {};
    const status = point.status ?? point.time_source ?? (point.estimate_s === null ? "" : "predicted");
    const row = addRow(rows, [
      [point.label], [status], formatNumber(intensity), formatRate(roof),
      ...[roofSeconds, point.estimate_s, point.time_s].map(formatSeconds), formatShare(share), [limit, limit],
      [isDropped(point) ? point.notes[0] : "", "reason quiet"],
    ]);
    Object.assign(row, { point, title: point.name, tabIndex: -1 });
  }
}

function drawTable(points) {
  listed = points;
  byId("rows").replaceChildren();
  addRows(ROWS_AT_A_TIME);
  byId("count").textContent = `${points.length} of ${data.points.length}`;
}

// Makes the point's row the current one and the table's one tab stop, and gives that row.
function markRow(point) {
  const position = listed.indexOf(point);
  addRows(position + ROWS_AT_A_TIME / 2);
  const rows = byId("rows").children;
  for (const row of byId("rows").querySelectorAll('[tabindex="0"]')) {
    row.tabIndex = -1;
    row.removeAttribute("aria-current");
  }
  if (rows.length) rows[Math.max(position, 0)].tabIndex = 0;
  rows[position]?.setAttribute("aria-current", true);
  return rows[position];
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
  rows.onclick = ({ target }) => select(target.closest("tr").point);
  rows.onkeydown = (event) => {
    const here = listed.indexOf(event.target.point);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const position = Math.max(0, Math.min(listed.length - 1, here + step));
    select(listed[position]);
    rows.children[position].focus();
  };
  scroller.onscroll = () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) addRows(rows.children.length + ROWS_AT_A_TIME);
  };
}

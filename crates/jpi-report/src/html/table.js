// Sortable tables, and a method's callers and callees.

const PAGE_ROWS = 200;
/** Text of up to this many characters is never broken to make room for a longer one. */
const SHORT_TEXT = 32;

/** @param {Cell} cell @returns {string | number} */
const valueOf = (cell) => (Array.isArray(cell) ? cell[0] : (cell ?? -Infinity));

/** @param {Cell} cell @param {Column} column @returns {HTMLElement} */
function cellElement(cell, column) {
  if (!column.unit) return el("td", { className: cell?.length <= SHORT_TEXT ? "short" : "" }, cell);
  const [value, sign] = Array.isArray(cell) ? cell : [cell, ""];
  const text = value === null ? "–" : `${sign}${column.signed && value > 0 ? "+" : ""}${format(value, column.unit)}`;
  return el("td", { className: sign ? "number marked" : "number", title: marks.find((mark) => mark[0] === sign)?.[1] ?? "" }, text);
}

/** @param {HTMLElement} cell @param {number} share */
function shade(cell, share) {
  cell.style.background = `linear-gradient(to left, var(--bar) ${share * 100}%, transparent 0)`;
}

/** Explains the marks that `rows` have. @param {Cell[][]} rows @returns {HTMLElement} */
function legend(rows) {
  const signs = new Set(rows.flat().filter(Array.isArray).map((cell) => cell[1]));
  return hint(marks.filter(([sign]) => signs.has(sign)).map((mark) => mark.join(" ")).join("  ·  "));
}

/**
 * @param {Table} table
 * @param {number[]} shown The rows to show, in order.
 * @param {{link?: (row: number) => string, heading?: (column: Column) => HTMLElement}} extras
 * @returns {HTMLElement}
 */
function tableElement(table, shown, { link, heading = (column) => el("th", {}, column.name) } = {}) {
  const size = (/** @type {number} */ row) => Math.abs(+valueOf(table.rows[row][0] ?? 0));
  const largest = shown.reduce((most, row) => Math.max(most, size(row)), 0);
  const rowElement = (/** @type {number} */ row) => {
    const cells = table.rows[row].map((cell, at) => cellElement(cell, table.columns[at]));
    if (largest) shade(cells[0], size(row) / largest);
    if (link) cells.at(-1).replaceChildren(el("a", { href: link(row) }, cells.at(-1).textContent));
    return el("tr", {}, ...cells);
  };
  const headings = table.columns.map((column) => Object.assign(heading(column), { className: column.unit ? "number" : "" }));
  const body = el("tbody");
  const showMore = () => {
    body.append(...shown.slice(body.children.length, body.children.length + PAGE_ROWS).map(rowElement));
    more.hidden = body.children.length === shown.length;
    more.textContent = `Show more (${format(shown.length - body.children.length, "count")} left)`;
  };
  const more = el("button", { className: "more", onclick: showMore });
  showMore();
  const key = legend(shown.map((row) => table.rows[row]));
  return el("div", {}, el("table", {}, el("thead", {}, el("tr", {}, ...headings)), body), more, key);
}

/** @param {number} row @returns {string} */
const methodLink = (row) => linkTo({ view: "methods", method: `${row}` });

/** @param {Table} table @returns {((row: number) => string) | undefined} */
const rowLinks = (table) => (table.id === "methods" ? methodLink : undefined);

/** @param {Table} table @returns {HTMLElement[]} */
function tableView(table) {
  if (table.id === "methods" && stateOf("method") && table.rows[+stateOf("method")]) return methodView(table, +stateOf("method"));
  const at = table.columns.findIndex((column) => column.name === stateOf("sort"));
  const rising = stateOf("order") === "ascending";
  const order = table.rows.map((_, row) => row);
  if (at >= 0) {
    const keys = table.rows.map((row) => valueOf(row[at]));
    order.sort((a, b) => (rising ? 1 : -1) * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
  }
  const heading = (/** @type {Column} */ column) => {
    const isSorted = column === table.columns[at];
    const next = (isSorted ? !rising : !column.unit) ? "ascending" : "";
    const onclick = () => (location.hash = linkWith({ sort: column.name, order: next }));
    const ariaSort = isSorted ? (rising ? "ascending" : "descending") : null;
    return el("th", { ariaSort }, el("button", { id: `sort-${column.name}`, onclick }, column.name));
  };
  const texts = table.rows.map((row) => row.filter((cell) => typeof cell === "string").join("\n"));
  const [holder, count] = [el("div"), el("span", { className: "hint", role: "status" })];
  const fill = () => {
    const found = matches(texts);
    const shown = found ? order.filter((row) => found[row]) : order;
    count.textContent = `${format(shown.length, "count")} of ${format(order.length, "count")} rows`;
    holder.replaceChildren(tableElement(table, shown, { link: rowLinks(table), heading }));
  };
  fill();
  return [el("h2", {}, table.title), el("div", { className: "toolbar" }, searchBox(fill), count), holder];
}

/** @param {Table} methods @param {number} row @returns {HTMLElement[]} */
function methodView(methods, row) {
  const name = (/** @type {number} */ method) => methods.rows[method].at(-1);
  const side = (/** @type {string} */ title, /** @type {0 | 1} */ end) => {
    const edges = page.edges.filter((edge) => edge[1 - end] === row).sort((a, b) => valueOf(b[3]) - valueOf(a[3]));
    const columns = [{ name: "total", unit: "nanoseconds" }, { name: "calls", unit: "count" }, { name: "method", unit: null }];
    const table = { id: "", title, columns, rows: edges.map((edge) => [edge[3], edge[2], name(edge[end])]) };
    const link = (/** @type {number} */ at) => methodLink(edges[at][end]);
    return el("section", {}, el("h2", {}, title), edges.length ? tableElement(table, [...edges.keys()], { link }) : hint("No profiled method."));
  };
  const links = [
    el("a", { href: linkTo({ view: "methods" }) }, "All methods"),
    el("a", { href: linkTo({ view: "flame", q: name(row) }) }, "Find in the flame graph"),
  ];
  const sides = el("div", { className: "split" }, side("Called by", 0), side("Calls", 1));
  return [el("h2", {}, name(row)), el("div", { className: "toolbar" }, ...links), tableElement(methods, [row]), sides];
}


// The call tree, as a table whose rows open and close.

/** The tree opens by itself along the widest path, this deep at most. */
const AUTO_OPEN_DEPTH = 25;
const MAX_INDENT = 60;

/** @returns {HTMLElement[]} */
function treeView() {
  const stacks = new StackView();
  const { measures, differential } = stacks.flame;
  const others = differential || stacks.inverted ? [] : [...measures.keys()].filter((at) => at !== stacks.at);
  /** @type {Column[]} */
  const columns = [
    { name: "total", unit: stacks.unit },
    { name: "total %", unit: "percent" },
    { name: differential ? "change" : "self", unit: stacks.unit, signed: differential },
    ...others.map((at) => measures[at]),
    { name: "frame", unit: null },
  ];
  const [body, open, shownChildren] = [el("tbody"), new Set([stacks.root]), new Map()];
  let chosen = stacks.follow(stateOf("at"));
  for (let group = chosen.parent; group; group = group.parent) open.add(group);
  if (chosen === stacks.root) {
    for (let group = chosen; group && group.depth < AUTO_OPEN_DEPTH; group = stacks.children(group)[0]) open.add(group);
  }
  /** @type {Group[]} */
  let visible = [];

  const rowElement = (/** @type {Group} */ group) => {
    const [total, mark] = [group.total[stacks.at], stacks.mark(group)];
    const share = total / stacks.root.total[stacks.at] || 0;
    const own = differential ? group.total[1] - group.total[0] : group.own[stacks.at];
    const isLeaf = !stacks.children(group).length;
    const name = `${isLeaf ? "\u2003" : open.has(group) ? "▾" : "▸"} ${group.name}`;
    // A context has calls of its own, but objects and stalls belong to the frames at the tips.
    const figures = measures[0].name === "time" ? group.own : group.total;
    const other = (/** @type {number} */ at) => (figures[at] ? [figures[at], stacks.mark(group, at)] : null);
    const values = [[total, mark], share * 1e4, [own, mark], ...others.map(other), name];
    const cells = values.map((cell, at) => cellElement(cell, columns[at]));
    shade(cells[0], share);
    cells.at(-1).style.paddingLeft = `${9 + 12 * Math.min(group.depth, MAX_INDENT)}px`;
    const aria = { ariaLevel: group.depth + 1, ariaExpanded: isLeaf ? null : open.has(group) };
    return el("tr", { ...aria, tabIndex: group === chosen ? 0 : -1, onclick: () => toggle(group) }, ...cells);
  };
  const fill = () => {
    const rows = [];
    visible = [];
    for (const todo = [stacks.root]; todo.length; ) {
      const next = todo.pop();
      if (next instanceof Node) {
        rows.push(next);
        continue;
      }
      visible.push(next);
      rows.push((next.row = rowElement(next)));
      if (!open.has(next)) continue;
      const children = stacks.children(next);
      const count = Math.max(shownChildren.get(next) ?? PAGE_ROWS, children.findIndex((child) => child === chosen || open.has(child)) + 1);
      if (children.length > count) {
        const onclick = () => (shownChildren.set(next, count + PAGE_ROWS), choose(children[count]));
        todo.push(el("tr", {}, el("td", { colSpan: columns.length }, el("button", { onclick }, `Show more (${children.length - count} left)`))));
      }
      todo.push(...children.slice(0, count).reverse());
    }
    body.replaceChildren();
    rows.forEach((row) => body.append(row));
  };
  const choose = (/** @type {Group | null | undefined} */ group) => {
    chosen = group ?? chosen;
    remember({ at: stacks.pathOf(chosen) });
    fill();
    chosen.row.focus();
  };
  const toggle = (/** @type {Group} */ group) => (open.delete(group) || open.add(group), choose(group));
  body.onkeydown = (event) => event.target.matches("tr") && onKeys({
    ArrowDown: () => choose(visible[visible.indexOf(chosen) + 1]),
    ArrowUp: () => choose(visible[visible.indexOf(chosen) - 1]),
    ArrowRight: () => (open.has(chosen) ? choose(stacks.children(chosen)[0]) : toggle(chosen)),
    ArrowLeft: () => (open.has(chosen) && stacks.children(chosen).length ? toggle(chosen) : choose(chosen.parent)),
    Enter: () => toggle(chosen),
  })(event);
  fill();
  const head = el("thead", {}, el("tr", {}, ...columns.map(({ name, unit }) => el("th", { className: unit ? "number" : "" }, name))));
  const table = el("table", { className: "tree", role: "treegrid" }, head, body);
  return [el("div", { className: "toolbar" }, ...stacks.menus()), table, legend([[[0, stacks.mark(stacks.root)]]])];
}


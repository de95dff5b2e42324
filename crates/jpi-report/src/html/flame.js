// The flame graph, drawn from the top down.

/** Narrower frames are not drawn. */
const MIN_FRAME_PIXELS = 0.6;

/** @typedef {{group: Group, x: number, width: number}} Box */

/** @param {StackView} stacks @param {Group} group @returns {string} */
function describe(stacks, group) {
  const show = (/** @type {number} */ value, unit = stacks.unit) => format(value, unit);
  const [mark, value, { differential, measures }] = [stacks.mark(group), group.total[stacks.at], stacks.flame];
  if (differential) {
    const [old, now] = group.total;
    const change = old ? `${now > old ? "+" : ""}${percentOf(now - old, old)}` : "new";
    return `${mark}${show(old)} → ${mark}${show(now)} (${change})   ${group.name}`;
  }
  const parts = [`${mark}${show(value)} (${percentOf(value, stacks.root.total[stacks.at])})`];
  if (!stacks.inverted && group.members.length && group.parent) {
    parts.push(`self ${mark}${show(group.own[stacks.at])}`);
    if (measures[1]?.name === "calls" && stacks.at !== 1) parts.push(`${show(group.own[1], "count")} ${group.own[1] === 1 ? "call" : "calls"}`);
  }
  return `${parts.join(", ")}   ${group.name}${mark && "   (estimated)"}`;
}

/** Red for what grew and blue for what shrank; at full strength if it doubled or halved. @param {Group} group */
function changeColor({ total: [old, now] }) {
  const strength = Math.min(1, (2 * Math.abs(now - old)) / Math.max(old, now, 1));
  return `hsl(${now > old ? 6 : 215} ${strength * 85}% ${themeColor("frame-light")})`;
}

/** @param {boolean} isBrief Without the controls, for the summary. @returns {HTMLElement[]} */
function flameView(isBrief = false) {
  const stacks = new StackView();
  const [palette, status] = [framePalette(), el("div", { className: "status", role: "status" })];
  const matched = el("span", { id: "matched", className: "hint", role: "status" });
  let zoom = stacks.follow(stateOf("zoom"));
  let [chosen, found, laidOutFor] = [zoom, matches(stacks.flame.names), 0];
  /** @type {Box[][]} */
  let rows = [];

  const layOut = (/** @type {number} */ width) => {
    [rows, laidOutFor] = [[], width];
    for (let group = zoom; group; group = group.parent) rows.push([{ group, x: 0, width }]);
    rows.reverse();
    const scale = width / zoom.total[stacks.at];
    for (let row = rows.at(-1); row.length; rows.push(row)) {
      row = row.flatMap(({ group, x }) => {
        const boxes = [];
        for (const child of stacks.children(group)) {
          const box = { group: child, x, width: child.total[stacks.at] * scale };
          if (!(box.width >= MIN_FRAME_PIXELS)) break;
          boxes.push(box);
          x += box.width;
        }
        return boxes;
      });
    }
    rows.pop();
  };
  const draw = () => {
    if (laidOutFor !== surface.scroller.clientWidth) layOut(surface.scroller.clientWidth);
    const { pen, firstRow, lastRow } = surface.begin(rows.length);
    const [ink, match] = [themeColor("frame-ink"), themeColor("match")];
    for (const { group, x, width } of rows.slice(firstRow, lastRow + 1).flat()) {
      const fill = found?.[group.frame] ? match : stacks.flame.differential ? changeColor(group) : palette(group.parent ? group.name : "[all]");
      pen.globalAlpha = group.depth < zoom.depth ? 0.55 : 1;
      drawBox(pen, x, width, group.depth, fill, ink, stacks.mark(group) + group.name);
      if (group === chosen && document.activeElement === surface.canvas) outlineBox(pen, x, width, group.depth);
    }
    status.textContent = describe(stacks, chosen);
  };
  const choose = (/** @type {Group | null | undefined} */ group) => {
    chosen = group ?? chosen;
    surface.reveal(chosen.depth);
    draw();
  };
  const zoomTo = (/** @type {Group | undefined} */ group) => {
    if (!group) return;
    if (isBrief) return void (location.hash = linkTo({ view: "flame", zoom: stacks.pathOf(group) }));
    [zoom, laidOutFor] = [group, 0];
    history.pushState(null, "", linkWith({ zoom: stacks.pathOf(group) }));
    draw();
    choose(group);
  };
  const search = () => {
    found = matches(stacks.flame.names);
    matched.textContent = found ? `${percentOf(stacks.weightOf(found), stacks.root.total[stacks.at])} matched` : "";
  };
  const beside = (/** @type {number} */ step) => rows[chosen.depth][rows[chosen.depth].findIndex((box) => box.group === chosen) + step]?.group;
  const under = (/** @type {MouseEvent} */ event) => rows[surface.rowAt(event)]?.findLast((box) => box.x <= event.offsetX && event.offsetX <= box.x + box.width)?.group;

  const surface = rowCanvas("Flame graph", draw);
  Object.assign(surface.canvas, {
    onmousemove: (/** @type {MouseEvent} */ event) => (status.textContent = describe(stacks, under(event) ?? chosen)),
    onclick: (/** @type {MouseEvent} */ event) => zoomTo(under(event)),
    onfocus: draw,
    onblur: draw,
    onkeydown: onKeys({
      ArrowUp: () => choose(chosen.parent),
      ArrowDown: () => choose(rows[chosen.depth + 1]?.find((box) => box.group.parent === chosen)?.group),
      ArrowLeft: () => choose(beside(-1)),
      ArrowRight: () => choose(beside(1)),
      Enter: () => zoomTo(chosen),
      Escape: () => zoomTo(stacks.root),
    }),
  });
  surface.canvas.style.cursor = "pointer";
  search();
  const colors = stacks.flame.differential ? "Red grew and blue shrank; what is gone shows with the old width. " : "";
  const folded = stacks.foldsInPlace ? "The inverted view shows the methods behind [folded]. " : "";
  if (isBrief) {
    surface.scroller.style.maxHeight = `${16 * ROW_HEIGHT}px`;
    return [status, surface.scroller];
  }
  const toolbar = el("div", { className: "toolbar" }, ...stacks.menus(), searchBox(() => (search(), draw())), matched);
  return [toolbar, status, surface.scroller, hint(`${colors}${folded}Click or Enter zooms in, Escape zooms out, and the arrow keys move.`)];
}


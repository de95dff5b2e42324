// Calls, thread states and GC pauses on a time axis.

const LANE_NAME_WIDTH = 170;
const MIN_WINDOW_NS = 100;

/** @typedef {{name: string, spans: Span[]}} Row The spans are in the order in which they are drawn. */

/** @param {Timeline} timeline @returns {Row[]} */
function rowsOf(timeline) {
  return timeline.lanes.flatMap((lane) => {
    const rows = [];
    for (const span of lane.spans) (rows[span[2]] ??= []).push(span);
    return Array.from(rows, (spans, at) => ({ name: at ? "" : lane.name, spans: (spans ?? []).sort((a, b) => a[0] - b[0] || b[1] - a[1]) }));
  });
}

/** Labels the axis in round steps. @param {HTMLCanvasElement} canvas @param {number} width @param {number} from @param {number} to */
function drawAxis(canvas, width, from, to) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, ROW_HEIGHT * devicePixelRatio];
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.fillStyle] = ["11px system-ui, sans-serif", themeColor("faint")];
  const scale = (width - LANE_NAME_WIDTH) / (to - from);
  if (scale <= 0) return;
  const power = 10 ** Math.floor(Math.log10(Math.max(110 / scale, 1)));
  const step = power * ([1, 2, 5].find((times) => times * power * scale >= 110) ?? 10);
  const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => to >= size) ?? [1, "ns"];
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = LANE_NAME_WIDTH + (time - from) * scale;
    pen.fillRect(x, 4, 1, ROW_HEIGHT);
    pen.fillText(`${(time / unit).toFixed(Math.max(0, Math.ceil(Math.log10(unit / step))))} ${name}`, x + 4, 14);
  }
}

/** @param {Timeline} timeline @returns {(HTMLElement | false | null)[]} */
function timelineView(timeline) {
  const [rows, palette] = [rowsOf(timeline), framePalette()];
  const [status, axis] = [el("div", { className: "status", role: "status" }), el("canvas", { ariaHidden: true })];
  const spans = rows.flatMap((row) => row.spans);
  const end = spans.reduce((last, span) => Math.max(last, span[0] + span[1]), MIN_WINDOW_NS);
  let [from, to] = +stateOf("to") > +stateOf("from") ? [+stateOf("from"), +stateOf("to")] : [0, end];
  let [chosenRow, chosen, found, remembering] = [0, rows[0].spans[0], matches(timeline.labels), 0];
  const scale = () => (surface.scroller.clientWidth - LANE_NAME_WIDTH) / (to - from);

  const tell = (/** @type {Span | undefined} */ span) => {
    status.textContent = span ? `${format(span[1], "nanoseconds")} at ${format(span[0], "nanoseconds")}   ${timeline.labels[span[3]]}` : "";
  };
  const draw = () => {
    const { pen, width, firstRow, lastRow } = surface.begin(rows.length);
    const [ink, match, perNs, fills] = [themeColor("frame-ink"), themeColor("match"), scale(), {}];
    drawAxis(axis, width, from, to);
    for (let at = firstRow; at <= lastRow && at < rows.length; at++) {
      drawBox(pen, 0, LANE_NAME_WIDTH, at, "transparent", themeColor("ink"), rows[at].name);
      let lastPixel = -1;
      for (const span of rows[at].spans) {
        const [start, duration, , label, kind] = span;
        if (start > to || start + duration < from) continue;
        const x = LANE_NAME_WIDTH + Math.max(0, (start - from) * perNs);
        const size = Math.min(width, LANE_NAME_WIDTH + (start + duration - from) * perNs) - x;
        if (size < 1 && Math.floor(x) === lastPixel && span !== chosen && !found?.[label]) continue;
        lastPixel = size < 1 ? Math.floor(x) : -1;
        const fill = found?.[label] ? match : kind === "call" ? palette(timeline.labels[label]) : (fills[kind] ??= themeColor(kind));
        drawBox(pen, x, size, at, fill, ink, kind === "running" ? "" : timeline.labels[label]);
        if (span === chosen && document.activeElement === surface.canvas) outlineBox(pen, x, size, at);
      }
    }
    tell(chosen);
  };
  const show = (/** @type {number} */ start, /** @type {number} */ length) => {
    length = Math.min(Math.max(length, MIN_WINDOW_NS), end);
    from = Math.min(Math.max(start, 0), end - length);
    to = from + length;
    // Browsers refuse a flood of history changes, which a drag would be.
    clearTimeout(remembering);
    const state = length < end ? { from: `${Math.round(from)}`, to: `${Math.round(to)}` } : { from: "", to: "" };
    remembering = setTimeout(() => surface.canvas.isConnected && remember(state), 100);
    draw();
  };
  const zoom = (/** @type {number} */ factor, around = (from + to) / 2) => show(around - (around - from) * factor, (to - from) * factor);
  const zoomTo = (/** @type {Span | undefined} */ span) => span && show(span[0] - span[1] * 0.05, span[1] * 1.1);
  const choose = (/** @type {number} */ row, /** @type {Span | undefined} */ span) => {
    if (!span) return;
    [chosenRow, chosen] = [row, span];
    surface.reveal(row);
    show(span[0] > to || span[0] + span[1] < from ? span[0] - (to - from) / 2 : from, to - from);
  };
  const along = (/** @type {number} */ step) => choose(chosenRow, rows[chosenRow].spans[rows[chosenRow].spans.indexOf(chosen) + step]);
  const across = (/** @type {number} */ step) => {
    const spans = rows[chosenRow + step]?.spans ?? [];
    choose(chosenRow + step, spans.find((span) => span[0] + span[1] > chosen[0]) ?? spans.at(-1));
  };
  const timeAt = (/** @type {MouseEvent} */ event) => from + (event.offsetX - LANE_NAME_WIDTH) / scale();
  const under = (/** @type {MouseEvent} */ event) => {
    const [time, slack] = [timeAt(event), 1 / scale()];
    return rows[surface.rowAt(event)]?.spans.findLast((span) => span[0] - slack <= time && time <= span[0] + span[1] + slack);
  };

  const surface = rowCanvas(`${timeline.title} on a time axis`, draw);
  Object.assign(surface.canvas, {
    onmousemove: (/** @type {MouseEvent} */ event) => (event.buttons ? show(from - event.movementX / scale(), to - from) : tell(under(event))),
    onclick: (/** @type {MouseEvent} */ event) => choose(surface.rowAt(event), under(event)),
    ondblclick: (/** @type {MouseEvent} */ event) => zoomTo(under(event)),
    onwheel: (/** @type {WheelEvent} */ event) => event.ctrlKey && (event.preventDefault(), zoom(1.3 ** Math.sign(event.deltaY), timeAt(event))),
    onfocus: draw,
    onblur: draw,
    onkeydown: onKeys({
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      Enter: () => zoomTo(chosen),
      Escape: () => show(0, end),
      "+": () => zoom(0.5),
      "-": () => zoom(2),
    }),
  });
  const button = (/** @type {string} */ text, /** @type {() => void} */ onclick) => el("button", { onclick }, text);
  const kinds = [...new Set(spans.map((span) => span[4]))].filter((kind) => kind !== "call");
  const key = kinds.map((kind) => el("span", {}, el("span", { className: "swatch", style: `background: var(--${kind})` }), kind));
  const controls = [button("Zoom in", () => zoom(0.5)), button("Zoom out", () => zoom(2)), button("All", () => show(0, end))];
  return [
    el("div", { className: "toolbar" }, ...controls, searchBox(() => ((found = matches(timeline.labels)), draw())), ...key),
    timeline.omission && el("p", { className: "warning" }, timeline.omission),
    status,
    axis,
    surface.scroller,
    kinds.includes("running") && hint("Running is any time with no stall shown. That includes I/O, and a wait that began before profiling did."),
    hint("Drag to pan. Ctrl with the wheel, + and - zoom; double-click or Enter fits a span; Escape shows all; the arrow keys move."),
  ];
}


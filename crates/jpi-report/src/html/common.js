// What every view shares: the data's types, the state in the URL, elements and figures.

/** @typedef {"count" | "nanoseconds" | "bytes" | "percent" | "hundredths"} Unit */
/** @typedef {string | number | [number, string] | null} Cell A pair is a figure and its mark. */
/** @typedef {{name: string, unit: Unit | null, signed?: boolean}} Column */
/** @typedef {{id: string, title: string, columns: Column[], rows: Cell[][]}} Table */
/** @typedef {{measures: {name: string, unit: Unit}[], always_exact: boolean[], differential: boolean, per_thread: boolean,
 *   names: string[], depths: number[], frames: number[], values: number[][], folded: number[], estimated: number[]}} Flame */
/** @typedef {[start: number, duration: number, row: number, label: number, kind: string]} Span */
/** @typedef {{id: string, title: string, omission: string | null, labels: string[],
 *   lanes: {name: string, spans: Span[]}[]}} Timeline */
/** @typedef {{title: string, headlines: string[], warnings: string[], tables: Table[], flames: Flame[],
 *   findings: {weight: number, subject: string, text: string, table: string}[], timelines: Timeline[],
 *   table_topics: string[], timeline_topics: string[],
 *   edges: [caller: number, callee: number, calls: number, total: Cell][]}} Page */

const packed = Uint8Array.from(atob(document.getElementById("data").textContent), (char) => char.charCodeAt(0));
const json = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
/** In a name, these would reverse the words and figures that follow it. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;
/** @type {[Page, [sign: string, meaning: string][]]} */
const [page, marks] = JSON.parse(json.replace(BIDI_CONTROLS, (char) => `\\\\u{${char.charCodeAt(0).toString(16)}}`));

const ROW_HEIGHT = 19;

/** @param {string} key @returns {string} */
const stateOf = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

/** The link to this view with some of its state changed. @param {Record<string, string>} changes @returns {string} */
function linkWith(changes) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) value ? state.set(key, value) : state.delete(key);
  return `#${state}`;
}

/** The link to another view. It keeps the theme. @param {Record<string, string>} state @returns {string} */
const linkTo = (state) => `#${new URLSearchParams({ ...state, ...(stateOf("theme") && { theme: stateOf("theme") }) })}`;

/** Notes a change in the URL without drawing the view anew. @param {Record<string, string>} changes */
const remember = (changes) => history.replaceState(null, "", linkWith(changes));

/**
 * Strings among the children become text, never markup.
 * @param {string} tag @param {object} properties @param {...(Node | string | false | null | undefined)} children
 * @returns {HTMLElement}
 */
function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child));
  return element;
}

/** @param {string} text @returns {HTMLElement} */
const hint = (text) => el("p", { className: "hint" }, text);

/**
 * A menu for one key of the state.
 * @param {string} label @param {string} key @param {[value: string, text: string][]} options
 * @param {Record<string, string>} resets The state that a new choice makes stale.
 * @returns {HTMLElement | false}
 */
function chooser(label, key, options, resets = {}) {
  const onchange = () => (location.hash = linkWith({ ...resets, [key]: menu.value }));
  const menu = el("select", { id: key, onchange });
  for (const [value, text] of options) menu.append(el("option", { value, selected: value === stateOf(key) }, text));
  return options.length > 1 && el("label", {}, `${label} `, menu);
}

/** @param {() => void} onChange @returns {HTMLElement} */
function searchBox(onChange) {
  const oninput = () => (remember({ q: box.value }), onChange());
  const box = el("input", { id: "search", type: "search", placeholder: "Search  /", ariaLabel: "Search", value: stateOf("q"), oninput });
  return box;
}

/** For each name, whether the search finds it; null with no search. @param {string[]} names @returns {boolean[] | null} */
function matches(names) {
  const query = stateOf("q").toLowerCase();
  return query ? names.map((name) => name.toLowerCase().includes(query)) : null;
}

/** As `units.rs` does. @param {number} value @param {Unit} unit @returns {string} */
function format(value, unit) {
  if (unit === "count") return value.toLocaleString("en-US");
  if (unit === "percent") return `${(value / 100).toFixed(1)}%`;
  if (unit === "hundredths") return (value / 100).toFixed(1);
  const [step, names] = unit === "bytes" ? [1024, ["B", "KiB", "MiB", "GiB", "TiB"]] : [1000, ["ns", "µs", "ms", "s"]];
  let at = 0;
  for (; Math.abs(value) >= step - 0.5 && at + 1 < names.length; at++) value /= step;
  return `${value.toFixed(at && (Math.abs(value) < 99.95) + (Math.abs(value) < 9.995))} ${names[at]}`;
}

/** @param {number} part @param {number} whole @returns {string} */
const percentOf = (part, whole) => format(whole && (part / whole) * 1e4, "percent");

/** @param {string} name @returns {string} */
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Gives each frame a colour: one hue for a package, and a shade for a name. @returns {(name: string) => string} */
function framePalette() {
  const [light, known] = [parseInt(themeColor("frame-light")), new Map()];
  const hash = (/** @type {string} */ text) => [...text].reduce((sum, char) => Math.imul(sum ^ char.charCodeAt(0), 16777619) >>> 0, 7);
  const HUES = [14, 28, 42, 52, 90, 150, 185, 210];
  return (name) => {
    if (!known.has(name)) {
      const hue = HUES[(hash(name.split("(")[0].split(".").slice(0, -2).join(".")) >>> 8) % HUES.length];
      known.set(name, `hsl(${hue + (hash(name) % 13) - 6} ${name[0] === "[" ? 0 : 62}% ${light + (hash(name) % 9) - 4}%)`);
    }
    return known.get(name);
  };
}

/**
 * A canvas that shows the visible part of any number of rows, since browsers limit a canvas's height.
 * @param {string} label @param {() => void} draw
 */
function rowCanvas(label, draw) {
  const canvas = el("canvas", { id: "canvas", tabIndex: 0, role: "application", ariaLabel: label });
  const content = el("div", {}, canvas);
  const scroller = el("div", { className: "scroller", tabIndex: -1, onscroll: draw }, content);
  // Leaving the view also counts as a change of size.
  new ResizeObserver(() => scroller.isConnected && draw()).observe(scroller);
  return {
    canvas,
    scroller,
    /** Clears the canvas. The pen's y counts from the top of all rows. @param {number} rows */
    begin(rows) {
      content.style.height = `${rows * ROW_HEIGHT}px`;
      const [width, height, top] = [scroller.clientWidth, scroller.clientHeight, scroller.scrollTop];
      [canvas.width, canvas.height, canvas.style.height] = [width * devicePixelRatio, height * devicePixelRatio, `${height}px`];
      const pen = canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.translate(0, -top);
      pen.font = "12px system-ui, sans-serif";
      return { pen, width, firstRow: Math.floor(top / ROW_HEIGHT), lastRow: Math.ceil((top + height) / ROW_HEIGHT) };
    },
    /** @param {MouseEvent} event */
    rowAt: (event) => Math.floor((event.offsetY + scroller.scrollTop) / ROW_HEIGHT),
    /** @param {number} row */
    reveal(row) {
      const lowest = (row + 1) * ROW_HEIGHT - scroller.clientHeight;
      scroller.scrollTop = Math.min(row * ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
    },
  };
}

/**
 * Draws a labelled box. A name that does not fit loses its package first.
 * @param {CanvasRenderingContext2D} pen @param {number} x @param {number} width @param {number} row
 * @param {string} fill @param {string} ink @param {string} name
 */
function drawBox(pen, x, width, row, fill, ink, name) {
  pen.fillStyle = fill;
  pen.fillRect(x, row * ROW_HEIGHT, Math.max(width - (width > 3 ? 1 : 0), 1), ROW_HEIGHT - 1);
  if (width < 28) return;
  const fits = (/** @type {string} */ text) => pen.measureText(text).width <= width - 8;
  let text = fits(name) ? name : name.replace(/(^|[ ~])(?:[a-z_]\w*\.)+(?=[A-Z$])/, "$1");
  if (!fits(text)) text = `${text.slice(0, Math.max(1, (text.length * (width - 18)) / pen.measureText(text).width))}…`;
  pen.fillStyle = ink;
  pen.fillText(text, x + 4, row * ROW_HEIGHT + 13, width - 6);
}

/** Marks the chosen box. @param {CanvasRenderingContext2D} pen @param {number} x @param {number} width @param {number} row */
function outlineBox(pen, x, width, row) {
  [pen.strokeStyle, pen.lineWidth] = [themeColor("ink"), 2];
  pen.strokeRect(x + 1, row * ROW_HEIGHT + 1, Math.max(width - 3, 1), ROW_HEIGHT - 3);
}

/** @param {Record<string, () => void>} actions By key. @returns {(event: KeyboardEvent) => void} */
const onKeys = (actions) => (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
};


// The tree behind the flame graph and the call tree. A node's children are worked out when first asked for, so a view
// costs only what it shows, and inverting a large tree costs no more than opening it.

const FOLDED = "[folded]";

/**
 * Nodes of the data ("members") that have the same path in the view.
 * @typedef {{frame: number, name: string, parent: Group | null, depth: number, members: number[], tips: number[],
 *   total: number[], own: number[], estimated: boolean, children?: Group[], row?: HTMLElement}} Group
 * `tips` say how far up each member's stack an inverted view has come. `total` and `own` have a value for each measure.
 */

/** @type {Map<Flame, {parents: Int32Array, ends: Int32Array}>} */
const shapes = new Map();

/** Each node's parent, and the node after its last descendant. @param {Flame} flame */
function shapeOf(flame) {
  if (!shapes.has(flame)) {
    const [parents, ends, open] = [new Int32Array(flame.depths.length), new Int32Array(flame.depths.length), []];
    flame.depths.forEach((depth, node) => {
      while (open.length > depth) ends[open.pop()] = node;
      parents[node] = open.at(-1) ?? -1;
      open.push(node);
    });
    for (const node of open) ends[node] = ends.length;
    shapes.set(flame, { parents, ends });
  }
  return shapes.get(flame);
}

/** The stacks as the state in the URL wants them: one measure, all threads or one, top down or inverted. */
class StackView {
  constructor() {
    const has = (/** @type {Flame} */ flame) => flame.measures.findIndex(({ name }) => name === stateOf("measure"));
    const flame = (this.flame = page.flames.find((flame) => has(flame) >= 0) ?? page.flames[0]);
    /** The measure that gives a node its width. */
    this.at = flame.differential ? +(stateOf("width") !== "old") : Math.max(has(flame), 0);
    this.unit = flame.measures[this.at].unit;
    this.inverted = stateOf("direction") === "inverted";
    ({ parents: this.parents, ends: this.ends } = shapeOf(flame));
    const outermost = this.childrenOf(-1);
    this.threads = flame.per_thread ? outermost.map((node) => flame.names[flame.frames[node]]) : [];
    const chosen = outermost[this.threads.indexOf(stateOf("thread"))];
    const tops = chosen !== undefined ? [chosen] : flame.per_thread ? outermost : [-1];
    /** Folded time shows where it was spent, unless the view is about the methods that spent it. */
    this.foldsInPlace = !this.inverted && !flame.differential && this.at === 0 && flame.folded.some((ns) => ns > 0);
    this.foldedFrame = flame.names.indexOf(FOLDED);
    this.sumUp();
    let members = tops;
    if (this.inverted) {
      members = [];
      for (const top of tops) for (let node = top + 1; node < this.end(top); node++) members.push(node);
    }
    this.root = { ...this.group(-1, null), name: "all", members, tips: members };
    for (const child of this.children(this.root)) {
      child.total.forEach((value, at) => (this.root.total[at] += value));
      this.root.estimated ||= child.estimated;
    }
  }

  /** @param {number} node @returns {number} */
  end(node) {
    return node < 0 ? this.ends.length : this.ends[node];
  }

  /** @param {number} node @returns {number[]} */
  childrenOf(node) {
    const children = [];
    for (let child = node + 1; child < this.end(node); child = this.ends[child]) children.push(child);
    return children;
  }

  sumUp() {
    const { values, folded, estimated } = this.flame;
    this.totals = values.map((own) => Float64Array.from(own));
    this.anyEstimated = Uint8Array.from(estimated);
    if (this.foldsInPlace) folded.forEach((ns, node) => (this.totals[0][node] += ns));
    for (let node = this.parents.length - 1; node >= 0; node--) {
      const parent = this.parents[node];
      if (parent < 0) continue;
      for (const totals of this.totals) totals[parent] += totals[node];
      this.anyEstimated[parent] |= this.anyEstimated[node];
    }
  }

  /** @param {number} frame @param {Group | null} parent @returns {Group} */
  group(frame, parent) {
    const [name, zeros] = [this.flame.names[frame], this.flame.values.map(() => 0)];
    return { frame, name, parent, depth: parent ? parent.depth + 1 : 0, members: [], tips: [], total: zeros, own: [...zeros], estimated: false };
  }

  /** The widest first. @param {Group} group @returns {Group[]} */
  children(group) {
    if (group.children) return group.children;
    const { frames, values, folded, estimated, depths, per_thread } = this.flame;
    const groups = new Map();
    const groupOf = (/** @type {number} */ frame) => groups.get(frame) ?? groups.set(frame, this.group(frame, group)).get(frame);
    const join = (/** @type {number} */ member, /** @type {number} */ tip) => {
      const child = groupOf(frames[tip]);
      child.members.push(member);
      child.tips.push(tip);
      for (let at = 0; at < values.length; at++) {
        child.total[at] += (this.inverted ? values : this.totals)[at][member];
        if (member === tip) child.own[at] += values[at][member];
      }
      child.estimated ||= !!(this.inverted ? estimated : this.anyEstimated)[member];
    };
    group.members.forEach((member, at) => {
      if (this.inverted) {
        const tip = group.parent ? this.parents[group.tips[at]] : member;
        if (tip >= 0 && depths[tip] >= +per_thread) join(member, tip);
        return;
      }
      for (const child of this.childrenOf(member)) if (!this.foldsInPlace || frames[child] !== this.foldedFrame) join(child, child);
      if (this.foldsInPlace && folded[member] > 0) groupOf(this.foldedFrame).total[0] += folded[member];
    });
    const children = [...groups.values()].filter((child) => child.total.some((value) => value > 0));
    return (group.children = children.sort((a, b) => b.total[this.at] - a.total[this.at]));
  }

  /** Short and stable enough for a link. @param {Group} group @returns {string} */
  pathOf(group) {
    const frames = [];
    for (; group.parent; group = group.parent) frames.push(group.frame);
    return frames.reverse().join(".");
  }

  /** @param {string} path @returns {Group} */
  follow(path) {
    const step = (/** @type {Group} */ group, /** @type {string} */ frame) => this.children(group).find((child) => `${child.frame}` === frame) ?? group;
    return path.split(".").reduce(step, this.root);
  }

  /** The weight of the stacks that hold one of the `found` frames. @param {boolean[]} found @returns {number} */
  weightOf(found) {
    const { frames, depths, per_thread } = this.flame;
    const [members, holds] = [this.root.members, new Uint8Array(frames.length)];
    let sum = 0;
    for (const top of members) {
      const [first, end] = this.inverted ? [top, top + 1] : [top + 1, this.end(top)];
      for (let node = first; node < end; node++) {
        if (this.foldsInPlace && frames[node] === this.foldedFrame) node = this.ends[node] - 1;
        else if ((holds[node] = holds[this.parents[node]] || (found[frames[node]] && depths[node] >= +per_thread))) {
          sum += this.flame.values[this.at][node] + (this.foldsInPlace ? this.flame.folded[node] : 0);
        }
      }
    }
    return sum;
  }

  /** @param {Group} group @param {number} at The measure. @returns {string} */
  mark(group, at = this.at) {
    return group.estimated && !this.flame.always_exact[at] ? "~" : "";
  }

  /** The menus that choose a view. @returns {(HTMLElement | false)[]} */
  menus() {
    const names = [...new Set(page.flames.flatMap((flame) => flame.measures.map(({ name }) => name)))];
    const threads = this.threads.length > 1 ? this.threads.map((name) => [name, name]) : [];
    return [
      chooser("Measure", "measure", names.map((name) => [name, name]), { zoom: "", at: "", thread: "" }),
      chooser("Direction", "direction", [["", "callers first"], ["inverted", "inverted"]], { zoom: "", at: "" }),
      chooser("Thread", "thread", [["", "all"], ...threads], { zoom: "", at: "" }),
      this.flame.differential && chooser("Width", "width", [["", "new"], ["old", "old"]]),
    ];
  }
}


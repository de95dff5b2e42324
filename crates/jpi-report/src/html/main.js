// The summary, and the choice of a view by the URL.

const SUMMARY_ROWS = 5;
const ALARM_WEIGHT = 2;

/** Where a table's id is no clear name. @type {Record<string, string>} */
const TAB_NAMES = {
  gc: "GC pauses",
  jni: "JNI references",
  code: "Compiled code",
  sites: "Allocation sites",
  heap: "Whole heap",
  cpu: "CPU",
  "cpu-sampled": "Sampled CPU",
  "allocation-threads": "Allocating threads",
  plugins: "Plug-ins",
};

/** @param {string} id @returns {string} */
const tabName = (id) => TAB_NAMES[id] ?? id[0].toUpperCase() + id.slice(1).replaceAll("-", " ");

/** @returns {(HTMLElement | false)[]} */
function summaryView() {
  const finding = (/** @type {Page["findings"][0]} */ { weight, subject, text, table }) => {
    const row = table === "methods" ? page.tables[0].rows.findIndex((cells) => cells.at(-1) === subject) : -1;
    const link = el("a", { href: row >= 0 ? methodLink(row) : linkTo({ view: table }) }, subject);
    return el("li", { className: weight >= ALARM_WEIGHT ? "alarm" : "" }, link, ` ${text}.`);
  };
  const heading = (/** @type {string} */ view, /** @type {string} */ text) => el("h2", {}, el("a", { href: linkTo({ view }) }, text));
  const brief = (/** @type {Table} */ table) => {
    const first = [...table.rows.slice(0, SUMMARY_ROWS).keys()];
    return [heading(table.id, table.title), tableElement(table, first, { link: rowLinks(table) })];
  };
  return [
    ...(page.findings.length ? [el("h2", {}, "What stands out"), el("ul", { className: "findings" }, ...page.findings.map(finding))] : []),
    ...(page.flames.length ? [heading("flame", `Flame graph: ${page.flames[0].measures[0].name}`), ...flameView(true)] : []),
    ...page.tables.flatMap(brief),
    !page.tables.length && hint(page.headlines.length > 1 ? "Nothing changed." : "The trace holds no measurements."),
  ];
}

/** @type {[id: string, name: string, make: () => (HTMLElement | false | null)[], topic?: string][]} */
const views = [
  ["summary", "Summary", summaryView],
  ...(page.flames.length ? [["flame", "Flame graph", flameView], ["tree", "Call tree", treeView]] : []),
  ...page.tables.map((table, at) => [table.id, tabName(table.id), () => tableView(table), page.table_topics[at]]),
  ...page.timelines.map((line, at) => [`${line.id}-timeline`, `${line.title} over time`, () => timelineView(line), page.timeline_topics[at]]),
];
/** @param {views[0]} view @returns {string} */
const topicOf = ([, name, , topic]) => topic ?? name;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function render() {
  const focused = document.activeElement?.id;
  const isDark = stateOf("theme") ? stateOf("theme") === "dark" : prefersDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.title = `${page.title} · jpi`;
  const onclick = () => (location.hash = linkWith({ theme: isDark ? "light" : "dark" }));
  const headlines = page.headlines.map((line) => el("div", {}, line.startsWith(page.title) ? line.slice(page.title.length).replace(/^: /, "") : line));
  const theme = el("button", { id: "theme", onclick }, isDark ? "Light theme" : "Dark theme");
  document.querySelector("header").replaceChildren(el("h1", {}, page.title), el("div", {}, ...headlines), theme);

  const current = views.find(([id]) => id === stateOf("view")) ?? views[0];
  const tab = (id, view, name, isCurrent) => el("a", { id, href: linkTo({ view }), ariaCurrent: isCurrent ? "page" : null }, name);
  const firsts = views.filter((view) => view === views.find((other) => topicOf(other) === topicOf(view)));
  const topicTab = (view) => tab(`topic-${view[0]}`, view[0], topicOf(view), topicOf(view) === topicOf(current));
  document.getElementById("topics").replaceChildren(...firsts.map(topicTab));
  const siblings = views.filter((view) => current[3] && view[3] === current[3]);
  document.getElementById("views").replaceChildren(...siblings.map(([id, name]) => tab(`tab-${id}`, id, name, id === current[0])));
  const warnings = current === views[0] ? page.warnings.map((text) => el("p", { className: "warning" }, text)) : [];
  document.querySelector("main").replaceChildren(...warnings, ...current[2]().filter((part) => part));
  if (focused) document.getElementById(focused)?.focus();
  document.body.dataset.shown = location.hash || "#";
}

addEventListener("hashchange", render);
prefersDark.addEventListener("change", render);
addEventListener("keydown", (event) => event.target.matches("input, select") || onKeys({ "/": () => document.getElementById("search")?.focus() })(event));
render();

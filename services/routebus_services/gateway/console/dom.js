// Building the page. Strings only ever become text nodes; nothing here parses markup.

const TONES = {
  good: ["ok", "allow", "routed", "approved", "correct", "read", "compatible", "added", "identical"],
  wait: ["pending", "pending_approval", "require_approval", "parked", "missing_arguments", "unplaced", "write", "not_sent"],
  bad: ["deny", "denied", "failed", "error", "refused", "rejected", "unknown", "wrong", "destructive",
    "breaking", "security", "security_review", "removed"],
};

// Characters that reorder or hide text could make an approver misread a call.
const INVISIBLE = /[\p{Cf}\p{Cc}\u2028\u2029\u{e0100}-\u{e01ef}]/gu;
const visible = (text) =>
  text.replace(INVISIBLE, (c) => ("\n\t".includes(c) ? c : `\\u{${c.codePointAt(0).toString(16)}}`));

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : visible(String(child))));

/** `el("td.mono", {title}, "text")`. The properties are optional. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...nodes(children));
  return node;
}

export const words = (name) => name.replaceAll("_", " ");
export const tone = (word) => Object.keys(TONES).find((key) => TONES[key].includes(word)) ?? "plain";
export const badge = (word) => el(`span.badge.${tone(word)}`, words(word));
export const card = (title, ...body) => el("section.card", el("h2", title), body);
export const empty = (...text) => el("p.empty", text);
export const problem = (error) => el("p.notice.bad", { role: "alert" }, error.message);
export const json = (value) => el("pre", JSON.stringify(value, null, 2));
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const duration = (seconds) =>
  seconds < 1 ? `${Number((seconds * 1000).toPrecision(3))} ms` : `${seconds.toFixed(1)} s`;
export const some = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
export const storyLink = (id) => el("a", { href: `#audit/${encodeURIComponent(id)}` }, "Timeline");

export const table = (headings, rows) =>
  el("table", el("thead", el("tr", headings.map((heading) => el("th", heading)))), el("tbody", rows));

export function bar(share, kind = "accent") {
  const filled = el(`span.${kind}`);
  filled.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  return el("span.bar", filled);
}

const newest = new WeakMap();

/** Show in `node` what `build` resolves to, or its error. An overtaken answer is dropped. */
export async function load(node, build) {
  const turn = {};
  newest.set(node, turn);
  node.ariaBusy = "true";
  const content = await build().catch(problem);
  if (newest.get(node) !== turn) return;
  node.ariaBusy = "false";
  fill(node, content);
}

export function form(onSubmit, ...children) {
  return el("form", { onsubmit: (event) => (event.preventDefault(), onSubmit()) }, children);
}

export function outcome({ route, status, error, warnings, data, page }) {
  return el("div.outcome",
    el("p", badge(status), " ", el("code", route)),
    error && el("p", error.message),
    page?.more && el("p.notice.wait", page.total ? `This is part of ${page.total} records.` : "There may be more records."),
    warnings.map((warning) => el("p.notice.wait", warning)),
    [error?.body, data].filter((value) => value != null).map(json));
}

// Building the page. Strings only ever become text nodes; nothing here parses markup.

import { post } from "./api.js";

const TONES = {
  good: ["ok", "allow", "routed", "approved", "correct", "read", "compatible", "added", "identical"],
  wait: ["pending", "pending_approval", "require_approval", "parked", "missing_arguments", "write", "not_sent",
    "unclassified", "unplaced", "held"],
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
export const json = (value) => el("pre", { tabIndex: 0 }, JSON.stringify(value, null, 2));
export const labelled = (text, control) =>
  el("label.stacked", el("small", text), Object.assign(control, { ariaLabel: text }));
export const effectOf = ({ destructive, read_only }) =>
  destructive ? "destructive" : read_only == null ? "unclassified" : read_only ? "read" : "write";
export const moment = (time, timeStyle = "short") =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle, hourCycle: "h23" });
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

const newest = new WeakMap(), drawn = new WeakMap();

/** Draw `value` unless it is already there: drawing again would take the focus and the selection away. */
export function refill(node, value, build) {
  const text = JSON.stringify(value);
  if (drawn.get(node) !== text) fill(node, build(value));
  drawn.set(node, text);
}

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

export function feedback(planId) {
  const said = el("span", { role: "status" });
  const button = (label, correct) => el("button", {
    onclick: () => load(said, () => post("feedback", { plan_id: planId, correct }).then(() => badge(correct ? "correct" : "wrong"))),
  }, label);
  return el("div.row.feedback", el("span.wide.muted", "Was it routed rightly?"), said, button("Yes", true), button("No", false));
}

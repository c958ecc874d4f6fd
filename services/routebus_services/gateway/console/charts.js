// Counts as tiles and bars.

import { bar, clock, duration, el, empty, tone, words } from "./dom.js";

const COLUMNS = 40;
const STACKED = ["bad", "wait", "plain", "good"];

export function tiles({ plans, calls, by_status, plan_latency, call_latency }) {
  const tile = (label, value, note) => el("section.card.tile", el("span.muted", label), el("strong", value), el("small", note));
  const timing = (label, { count, p50, p95 }) => tile(label, count ? duration(p50) : "–", count ? `median · p95 ${duration(p95)}` : "");
  return [
    tile("Plans", plans.toLocaleString(), `${by_status.no_route ?? 0} without a route`),
    tile("Calls", calls.toLocaleString(), `${by_status.denied ?? 0} denied · ${by_status.failed ?? 0} failed`),
    timing("Planning", plan_latency),
    timing("Calling", call_latency),
  ];
}

export function ranking(counts, label = words) {
  const top = counts.slice(0, 6), most = Math.max(...top.map(([, count]) => count));
  if (!top.length) return empty("Nothing yet.");
  return el("table.bare", top.map(([name, count]) => el("tr",
    el("td.clipped", { title: name }, label(name)),
    el("td.gauge", bar(count / most, label === words ? tone(name) : "accent")),
    el("td.number", count.toLocaleString()))));
}

/** Events over time, from the oldest one given until now. */
export function activity(steps) {
  if (!steps.length) return empty("Nothing yet.");
  const times = steps.map((step) => Date.parse(step.at));
  const end = Math.max(Date.now(), ...times), start = Math.min(end - COLUMNS * 1000, ...times);
  const columns = Array.from({ length: COLUMNS }, () => []);
  steps.forEach((step, n) =>
    columns[Math.min(COLUMNS - 1, Math.floor(((times[n] - start) / (end - start)) * COLUMNS))].push(tone(step.status)));
  const most = Math.max(...columns.map((column) => column.length));
  const segment = (column, kind) => {
    const node = el(`span.${kind}`);
    node.style.height = `${(column.filter((one) => one === kind).length / most) * 100}%`;
    return node;
  };
  return [
    el("div.chart", { role: "img", ariaLabel: `${steps.length} events over time` },
      columns.map((column) => el("div", { title: `${column.length} events` }, STACKED.map((kind) => segment(column, kind))))),
    el("div.row.axis", el("small", clock(start)), el("small", `tallest: ${most}`), el("small", clock(end))),
  ];
}

// Counts as tiles and bars.

import { bar, duration, el, empty, moment, tone, words } from "./dom.js";

const COLUMNS = 40;
const ROUTES = 8;
const ENDINGS = ["ok", "failed", "unknown", "not_sent", "denied"];
const STACKED = ["bad", "wait", "plain", "good"];

export function tiles({ plans, calls, by_status, plan_latency, call_latency }) {
  const tile = (label, value, note) => el("section.card.tile", el("span.muted", label), el("strong", value), el("small", note));
  const timing = (label, { count, p50, p95 }) => tile(label, count ? duration(p50) : "–", count ? `median · p95 ${duration(p95)}` : "");
  return [
    tile("Plans", plans.toLocaleString(), `${by_status.no_route ?? 0} without a route`),
    tile("Calls", calls.toLocaleString(), `${by_status.denied ?? 0} denied · ${by_status.failed ?? 0} failed · ${by_status.unknown ?? 0} unknown`),
    timing("Planning", plan_latency),
    timing("Calling", call_latency),
  ];
}

/** Every status, however rare: the rare ones matter most. */
export function outcomes({ by_status }, addressOf) {
  const searchable = { parked: "pending", settled: null, late: null };
  return ranking(Object.entries(by_status), tone, (name) =>
    (searchable[name] === null ? words(name) : el("a", { href: addressOf(searchable[name] ?? name) }, words(name))));
}

/** A call counts once, by how it ended; its plan and its wait for approval do not count. */
export function busiest({ by_route }) {
  const calls = Object.entries(by_route).map(([name, counts]) => [name, ENDINGS.reduce((sum, key) => sum + (counts[key] ?? 0), 0)]);
  const top = calls.filter(([, count]) => count).sort(([, a], [, b]) => b - a).slice(0, ROUTES);
  return ranking(top, () => "accent", (name) => el("code", name));
}

function ranking(counts, toneOf, label) {
  const most = Math.max(...counts.map(([, count]) => count));
  if (!counts.length) return empty("Nothing yet.");
  return el("table.bare", counts.map(([name, count]) => el("tr",
    el("td.clipped", { title: name }, label(name)),
    el("td.gauge", bar(count / most, toneOf(name))),
    el("td.number", count.toLocaleString()))));
}

/** Events over time, from the oldest one given until now, or until the newest on a page that is not live. */
export function activity(steps, live) {
  if (!steps.length) return empty("Nothing yet.");
  const times = steps.map((step) => Date.parse(step.at));
  const end = Math.max(live ? Date.now() : 0, ...times), start = Math.min(end - COLUMNS * 1000, ...times);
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
    el("div.row.axis", el("small", moment(start)), el("small", `tallest: ${most}`), el("small", moment(end))),
  ];
}

// The live trail, with charts, the services that are up, and one request's timeline.

import { get, poll } from "./api.js";
import { activity, ranking, tiles } from "./charts.js";
import { badge, card, clock, duration, el, empty, fill, form, load, problem, tone } from "./dom.js";

const KEPT = 300;
const RANGES = { "Last hour": 1, "Last 24 hours": 24, "Last 7 days": 168 };
const CORE = ["analyzer", "planner", "executor"];

export function audit({ id, signal }) {
  const range = el("select", { ariaLabel: "Range" }, Object.keys(RANGES).map((name) => el("option", name)));
  const caller = el("input", { ariaLabel: "Caller", placeholder: "Caller" });
  const route = el("input", { ariaLabel: "Route", placeholder: "Route, such as gitea.*" });
  const services = el("div.wide.services"), body = el("div");
  const timeline = el("div", empty("Choose an event to see its request's story."));
  const open = (chosen) => {
    history.replaceState(null, "", `#audit/${encodeURIComponent(chosen)}`);
    load(timeline, () => story(chosen));
  };

  let filtered = new AbortController();
  function apply() {
    filtered.abort();
    filtered = new AbortController();
    const hours = RANGES[range.value], chosen = { caller: caller.value.trim(), route: route.value.trim() };
    const where = () => ({ ...chosen, since: new Date(Date.now() - hours * 3_600_000).toISOString() });
    fill(body, live(where, AbortSignal.any([signal, filtered.signal]), open, timeline));
  }
  range.onchange = apply;
  apply();
  if (id) open(id);
  poll(signal, 5, async () => fill(services, await get("services").then(rollCall, problem)));
  return [el("section.card", form(apply, services, caller, route, range, el("button", "Apply"))), body];
}

function live(where, signal, open, timeline) {
  const [numbers, chart, outcomes, routes, notice, trail] = ["div.tiles", "div", "div", "div", "div", "div.trail"].map((name) => el(name));
  let steps = [], after = null;

  poll(signal, 1, async () => {
    try {
      let page = await get("audit", { ...where(), after, limit: KEPT });
      if (after !== null && page.steps.length >= KEPT) {
        // The log grows faster than this page reads it: skip to its end.
        page = await get("audit", { ...where(), limit: KEPT });
      }
      after = page.position;
      steps = [...steps, ...page.steps].slice(-KEPT);
      trail.prepend(...page.steps.map((step) => line(step, open)).reverse());
      while (trail.children.length > KEPT) trail.lastChild.remove();
      fill(notice, steps.length === 0 && empty("No events in this range."));
      fill(chart, activity(steps));
    } catch (error) {
      fill(notice, problem(error));
    }
  });
  poll(signal, 3, async () => {
    try {
      const stats = await get("stats", where());
      const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
      fill(numbers, tiles(stats));
      fill(outcomes, ranking(Object.entries(stats.by_status)));
      fill(routes, ranking(Object.entries(stats.by_route).map(([name, counts]) => [name, total(counts)]), (name) => el("code", name)));
    } catch (error) {
      fill(numbers, problem(error));
    }
  });
  return [
    numbers,
    el("div.columns.three", card(["Activity", el("small", `newest ${KEPT} events`)], chart), card("Outcomes", outcomes), card("Busiest routes", routes)),
    el("div.columns.uneven", card(["Trail", el("small", "live")], notice, trail), card("Timeline", timeline)),
  ];
}

function line({ at, kind, status, headline, event }, open) {
  return el("button.event", { onclick: () => open(event.id) },
    el("time.muted", clock(at)), el("span.muted.clipped", event.caller), el("span.clipped", headline.slice(0, 400)), badge(status || kind));
}

function rollCall({ services }) {
  return [...new Set([...CORE, ...services.map(({ service }) => service)])].map((name) => {
    const copies = services.filter(({ service }) => service === name);
    const title = copies.map(({ id, version }) => `${id} (${version})`).join("\n");
    return el(`span.service.${copies.length ? "good" : "bad"}`, { title }, name, copies.length ? ` ×${copies.length}` : " down");
  });
}

async function story(id) {
  const { steps } = await get(`audit/${encodeURIComponent(id)}`);
  const start = Date.parse(steps[0].at);
  return el("ol.timeline", steps.map(({ at, kind, status, headline, details, event }) => el(`li.${tone(status)}`,
    el("div.row", el("strong", kind), status && badge(status), el("span.wide.muted", event.caller),
      el("small", `+${duration((Date.parse(at) - start) / 1000)}`)),
    el("p", headline),
    el("dl", details.map(([label, text], n) => [el("dt", details[n - 1]?.[0] !== label && label), el("dd", text.trim())])))));
}

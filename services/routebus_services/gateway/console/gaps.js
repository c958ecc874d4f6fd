// Where the catalog falls short: requests that found no route, and routes that are taken for each other.

import { get, search } from "./api.js";
import { card, el, empty, labelled, load, storyLink, table } from "./dom.js";

const RANGES = { "24h": ["Last 24 hours", 1], "7d": ["Last 7 days", 7], "30d": ["Last 30 days", 30], all: ["All time"] };

export function gaps({ query }) {
  const range = Object.hasOwn(RANGES, query.range) ? query.range : "7d", days = RANGES[range][1];
  const choice = el("select", { onchange: () => (location.hash = `gaps?${search({ range: choice.value })}`) },
    Object.entries(RANGES).map(([value, [label]]) => el("option", { value, selected: value === range }, label)));
  const report = el("div", empty("Reading the audit log…"));
  load(report, async () => {
    const found = await get("gaps", { since: days && new Date(Date.now() - days * 86_400_000).toISOString() });
    return [unrouted(found), confused(found)];
  });
  return [el("section.card", el("div.row", labelled("Time", choice), el("span.wide.muted",
    el("code", "routebus learn"), " teaches the router the routes that callers chose."))), report];
}

const routeLink = (route) => el("a", { href: `#catalog?${search({ q: route })}` }, el("code", route));
const samples = (found) => found.map(({ id, query }) => el("div", query, " ", storyLink(id)));

function unrouted({ requests, unrouted: count, groups }) {
  const advice = ({ wanted, nearest }) => (wanted ? ["Describe ", routeLink(wanted), " better; callers chose it"]
    : ["Add a tool", nearest && el("small.below", "The nearest is ", routeLink(nearest))]);
  return card(["No route", el("small", `${count} of ${requests} requests`)],
    groups.length ? el("div.arguments", table(["Requests", "Callers", "About", "Such as", "Remedy"], groups.map((group) =>
      el("tr", el("td", group.requests), el("td", group.callers), el("td", group.words.join(", ")),
        el("td", samples(group.samples)), el("td", advice(group))))))
      : empty("No request went without a route."));
}

function confused({ confusions }) {
  return card("Confused routes",
    confusions.length ? el("div.arguments", table(["Requests", "Routed to", "Wanted", "Such as"], confusions.map((pair) =>
      el("tr", el("td", pair.requests), el("td", routeLink(pair.first)), el("td", routeLink(pair.wanted)),
        el("td", samples(pair.samples))))))
      : empty("No caller chose another route than the router did."));
}

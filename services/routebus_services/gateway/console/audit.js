// The trail, with charts, the services that are up, and one request's timeline. The address holds the search.

import { get, poll, search } from "./api.js";
import { activity, busiest, outcomes, tiles } from "./charts.js";
import { badge, card, duration, el, empty, feedback, fill, form, labelled, moment, problem, refill, tone, words } from "./dom.js";

const PAGE = 100;
const RANGES = { "1h": ["Last hour", 1], "24h": ["Last 24 hours", 24], "7d": ["Last 7 days", 168], all: ["All time"], custom: ["From and to…"] };
const STATUSES = {
  Calls: ["ok", "failed", "unknown", "not_sent", "denied"],
  Approvals: ["pending", "approved", "rejected", "expired"],
  Policy: ["allow", "deny", "require_approval"],
  Plans: ["routed", "missing_arguments", "unplaced", "no_route", "error", "refused", "correct", "wrong"],
};
const seenServices = new Set();

const address = (id, query) => `#audit${id ? `/${encodeURIComponent(id)}` : ""}${search(query) && "?"}${search(query)}`;
const localTime = (iso) =>
  Date.parse(iso) ? new Date(Date.parse(iso) - new Date(iso).getTimezoneOffset() * 60_000).toISOString().slice(0, 16) : "";

export function audit({ id, query, signal }) {
  const { before, after, ...chosen } = query;
  const range = chosen.since || chosen.until ? "custom" : Object.hasOwn(RANGES, chosen.range) ? chosen.range : chosen.id ? "all" : "24h";
  const hours = RANGES[range][1];
  const where = () => ({ caller: chosen.caller, route: chosen.route, status: chosen.status, approver: chosen.approver,
    since: hours ? new Date(Date.now() - hours * 3_600_000).toISOString() : chosen.since, until: chosen.until });

  const services = el("div.services"), timeline = el("div", empty("Choose an event to see its request's story."));
  const timelineCard = Object.assign(card("Timeline", timeline), { tabIndex: -1 });
  let watching = new AbortController(), opened = id;
  function open(wanted) {
    watching.abort();
    watching = new AbortController();
    timelineCard.classList.add("open");
    follow(timeline, (opened = wanted), AbortSignal.any([signal, watching.signal]));
  }
  function choose(wanted) {
    history.replaceState(null, "", address(wanted, query));
    open(wanted);
    timelineCard.focus();
  }
  if (id || chosen.id) open(id || chosen.id);
  if (id) queueMicrotask(() => timelineCard.focus());
  poll(signal, 3, async () => refill(services, await get("services").catch((error) => ({ error: error.message })), rollCall));

  const [numbers, chart, counts, routes] = ["div.tiles", "div", "div", "div"].map((name) => el(name));
  poll(signal, 3, async () => {
    try {
      const stats = await get("stats", where());
      fill(numbers, tiles(stats));
      refill(counts, stats.by_status, () => outcomes(stats, (status) => address("", { ...chosen, status })));
      fill(routes, busiest(stats));
    } catch (error) {
      fill(numbers, problem(error));
      for (const node of [counts, routes]) refill(node, null, () => empty("Not available."));
    }
  });
  const turnTo = (page) => address(opened, { ...chosen, ...page });
  return [
    el("section.card", services, filters(chosen, range)),
    numbers,
    el("div.columns.three", card(["Activity", el("small", "the events on this page")], chart), card("Outcomes", counts), card("Busiest routes", routes)),
    el("div.columns.uneven.story", trail({ where, id: chosen.id, before, after }, signal, { choose, turnTo, chart }), timelineCard),
  ];
}

function filters(chosen, range) {
  const text = (name, placeholder) => el("input", { name, placeholder, value: chosen[name] ?? "", autocapitalize: "off" });
  const time = (name) => el("input", { name, type: "datetime-local", value: localTime(chosen[name]) });
  const option = (value, label, current) => el("option", { value, selected: value === current }, label);
  const ranges = el("select", { name: "range" }, Object.entries(RANGES).map(([key, [label]]) => option(key, label, range)));
  const statuses = el("select", { name: "status" }, option("", "Any"), Object.entries(STATUSES).map(([label, names]) =>
    el("optgroup", { label }, names.map((name) => option(name, words(name), chosen.status)))));
  const times = [labelled("From", time("since")), labelled("To", time("until"))];
  (ranges.onchange = () => times.forEach((node) => (node.hidden = ranges.value !== "custom")))();
  const node = form(() => {
    const { since, until, ...rest } = Object.fromEntries([...new FormData(node)].map(([name, value]) => [name, value.trim()]));
    const iso = (value) => (rest.range === "custom" && value ? new Date(value).toISOString() : "");
    location.hash = address("", { ...rest, since: iso(since), until: iso(until) });
  },
  labelled("Id", text("id", "plan-… or exec-…")), labelled("Caller", text("caller", "web-*")),
  labelled("Route", text("route", "gitea.issue*")), labelled("Approver", text("approver", "")), labelled("Status", statuses),
  labelled("Range", ranges), times, el("button.primary", "Search"));
  node.classList.add("filters");
  return node;
}

/** The newest page is live. An older one, or one request's events, stands still under the reader. */
function trail({ where, id, before, after }, signal, { choose, turnTo, chart }) {
  const notice = el("div"), list = el("div.trail"), pager = el("div.row.pager"), live = !before && !after;
  let steps = [], position = null, older = false;

  async function read() {
    if (id) {
      const known = steps.length, story = await get(`audit/${encodeURIComponent(id)}`);
      return story.steps.slice(known);
    }
    let page = await get("audit", { ...where(), before, after: position ?? after, limit: PAGE });
    if (position !== null && page.steps.length >= PAGE) {
      page = await get("audit", { ...where(), limit: PAGE }); // the log has outrun this page
      [steps, position] = [[], null];
      list.replaceChildren();
    }
    if (position === null) older = page.older;
    position = page.position;
    return page.steps;
  }

  poll(signal, 1, async () => {
    try {
      const fresh = await read();
      steps.push(...fresh);
      list.prepend(...fresh.map((step) => line(step, choose)).reverse());
      // Events that were written together leave together, so that the next page begins where this one ends.
      while (!id && steps.length > 2 * PAGE && steps[0].position !== steps.at(-1).position) {
        const oldest = steps[0].position;
        for (older = true; steps[0].position === oldest; steps.shift()) list.lastChild.remove();
      }
      fill(notice, steps.length === 0 && empty(live ? "No event matches in this range." : "There are no more events."));
      fill(chart, activity(steps, live));
      const link = (label, page) => el("a.button", { href: turnTo(page) }, label);
      const first = steps[0]?.position, last = live ? null : steps.at(-1)?.position;
      refill(pager, [older, first, last], () => !id && [el("span.wide"), !live && link("Newest", {}),
        last && link("Newer", { after: last }), older && first && link("Older", { before: first })]);
      return !live;
    } catch (error) {
      fill(notice, problem(error));
      return error.status < 500;
    }
  });
  return card(["Trail", el("small", live ? "live" : "an earlier page")], notice, list, pager);
}

function line({ at, kind, status, headline, event }, choose) {
  return el("button.event", { onclick: () => choose(event.id) },
    el("time.muted", { dateTime: at }, moment(at, "medium")), el("span.muted.clipped", event.caller),
    el("span.clipped", headline.slice(0, 400)), badge(status || kind));
}

function rollCall({ services, expected, error }) {
  if (error) return el("span.service.bad", `The services cannot be seen. ${error}`);
  const nameOf = ({ service, details }) => (details.backend ? `${service} ${details.backend}` : service);
  for (const name of [...expected, ...services.map(nameOf)]) seenServices.add(name);
  return [...seenServices].map((name) => {
    const copies = services.filter((service) => nameOf(service) === name);
    const fault = copies.map(({ details }) => details.policy_error ?? details.notify_error).find(Boolean);
    return el(`span.service.${copies.length ? (fault ? "wait" : "good") : "bad"}`,
      { title: copies.map(({ id, version }) => `${id} (${version})`).join("\n") },
      name, copies.length ? ` ×${copies.length}` : " down", fault && `: ${fault}`);
  });
}

/** A story goes on when its call is approved, ends or is settled, so it is read again while it is open. */
function follow(node, id, signal) {
  const steps = el("div"), verdict = el("div");
  fill(node, steps, verdict);
  poll(signal, 2, async () => {
    try {
      const story = await get(`audit/${encodeURIComponent(id)}`);
      refill(steps, story.steps.length, () => timelineOf(story.steps));
      refill(verdict, story.plan_id, () => story.steps[0].kind === "planned" && feedback(story.plan_id));
    } catch (error) {
      refill(steps, error.message, () => problem(error));
    }
  });
}

function timelineOf(steps) {
  const start = Date.parse(steps[0].at);
  return el("ol.timeline", steps.map(({ at, kind, status, headline, details, event }, step) => el(`li.${tone(status)}`,
    el("div.row", el("strong", words(kind)), status && badge(status), el("span.wide.muted", event.caller),
      el("small", { title: moment(at, "medium") }, step ? `+${duration((Date.parse(at) - start) / 1000)}` : moment(at, "medium"))),
    el("p", headline),
    el("dl", details.map(([label, text], n) => [el("dt", details[n - 1]?.[0] !== label && label), el("dd", text.trim())])))));
}

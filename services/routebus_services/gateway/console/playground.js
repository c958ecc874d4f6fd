// A typed request: its candidates, its arguments and policy's verdict. Nothing is sent until Run.

import { literally, parse, post } from "./api.js";
import { badge, bar, card, el, empty, fill, form, load, outcome, some, storyLink, table, words } from "./dom.js";

const ORIGINS = { caller: "given by you", analyzer: "proposed by the analyzer" };
const typed = { query: "", extra: "" }; // kept while another view is open

export function playground({ me }) {
  const field = (key, properties) =>
    el("input", { value: typed[key], oninput: (event) => (typed[key] = event.target.value), ...properties });
  const query = field("query", { ariaLabel: "Request", placeholder: "Ask in plain words", required: true });
  const extra = field("extra", { ariaLabel: "Arguments", placeholder: "Arguments as JSON (optional)" });
  query.className = "wide";
  extra.className = "mono";
  const result = el("div", empty("Type a request to see how it would be routed. Planning sends nothing."));
  const isAdmin = me.roles.includes("admin");

  const planWith = (only) => load(result, async () => {
    const plan = await post("plan", { query: typed.query, arguments: given(typed.extra), only });
    const call = plan.calls[0];
    return [
      plan.unplaced.map(({ start, end }) =>
        el("p.notice.wait", `No call serves “${[...plan.query].slice(start, end).join("")}”, so nothing can run.`)),
      plan.warnings.map((warning) => el("p.notice.wait", warning)),
      el("div.columns",
        el("div", candidates(plan, (route) => planWith([literally(route)])), call && scoring(call)),
        el("div", call ? [callCard(plan, call), await verdict(call, isAdmin, plan)] : noRoute(plan))),
    ];
  });
  queueMicrotask(() => query.focus());
  return [el("section.card.ask", form(() => planWith([]), query, extra, el("button.primary", "Plan"))), result];
}

function given(text) {
  try {
    return parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${error.message}`);
  }
}

const routeOf = (call) => `${call.tool}.${call.endpoint}`;

function candidates(plan, choose) {
  const chosen = plan.calls.map(routeOf);
  const best = Math.max(1, ...plan.candidates.map(({ score }) => score));
  const rows = plan.candidates.map(({ route, score }) => {
    const taken = chosen.includes(route);
    return el(taken ? "tr.chosen" : "tr",
      el("td", el("button.link.mono", { onclick: () => choose(route), title: "Plan with this route" }, route)),
      el("td.gauge", bar(score / best, taken ? "accent" : "plain")),
      el("td.number", score.toFixed(3)));
  });
  const facts = `confidence ${plan.confidence.toFixed(2)} · registry version ${plan.registry_version}`;
  return card(["Candidates", el("small", facts)],
    rows.length ? table(["Route", "", "Score"], rows) : empty("No route shares anything with this request."));
}

function scoring({ explanation }) {
  const signals = Map.groupBy(explanation?.score_components ?? [], ({ kind }) => kind);
  const rows = [...signals].map(([kind, parts]) => el("tr",
    el("td.tight", words(kind)),
    el("td.muted", parts.map(({ matched }) => matched).filter(Boolean).join(", ")),
    el("td.number", parts.reduce((sum, { value }) => sum + value, 0).toFixed(3))));
  return rows.length > 0 && card("Why this route", table(["Signal", "Matched", "Weight"], rows));
}

const noRoute = (plan) =>
  card("No route", el("p", badge(plan.no_route)), el("p.muted", "Nothing would be sent. Choose a candidate to plan with it anyway."));

/** The request with the words that became arguments marked. Offsets count code points. */
function marked(query, sources) {
  const letters = [...query], parts = [];
  let at = 0;
  const spans = Object.entries(sources).filter(([, s]) => s.end).sort(([, a], [, b]) => (a.start ?? 0) - (b.start ?? 0));
  for (const [name, { start = 0, end }] of spans) {
    if (start < at) continue;
    parts.push(letters.slice(at, start).join(""), el("mark", { title: name }, letters.slice(start, end).join("")));
    at = end;
  }
  return el("p.quote", parts, letters.slice(at).join(""));
}

function callCard(plan, call) {
  const sources = call.explanation?.argument_sources ?? {};
  const row = (name, value, note) => el("tr", el("td.mono", name), el("td.mono", value), el("td.muted", note));
  const rows = [
    ...Object.entries(call.arguments).map(([name, value]) =>
      row(name, JSON.stringify(value), ORIGINS[sources[name]?.origin] ?? "read from the request")),
    ...call.lookups.map(({ argument = [], field, route }) =>
      row(argument.join("."), el("span.badge", "looked up"), `${field} from ${route}`)),
    ...call.missing_required_arguments.map((name) =>
      row(name, el("span.badge.wait", "missing"), Object.hasOwn(call.suppliers, name) && `${call.suppliers[name]} can supply it`)),
  ];
  return card(["Call", el("code", routeOf(call))],
    marked(plan.query, sources),
    rows.length ? table(["Argument", "Value", "Source"], rows) : el("p.muted", "No arguments."),
    call.condition && el("p.muted", "Only if ", el("code", JSON.stringify(call.condition))),
    call.select && el("p.muted", "From all pages: ", el("code", JSON.stringify(call.select))),
    call.fields.length > 0 && el("p.muted", { title: call.fields.join(", ") }, `Returns ${some(call.fields, 6)}`));
}

async function verdict(call, isAdmin, plan) {
  const request = { route: routeOf(call), arguments: call.arguments };
  const ruling = await post("explain", request).catch((error) => ({ effect: "error", reason: error.message }));
  const result = el("div");
  // One key for this plan, so that a second click sends nothing and shows the call's current state.
  const run = () => load(result, async () => {
    button.disabled = true;
    const { fields, lookups, condition, select, all } = call;
    const execution = await post("call", { ...request, fields, lookups, condition, select, all, idempotency_key: plan.id })
      .finally(() => (button.disabled = false));
    fill(button, "Check again");
    return [execution.results.map(outcome), isAdmin && el("p", storyLink(execution.id))];
  });
  const whole = plan.unplaced.length === 0 && call.missing_required_arguments.length === 0;
  const blocked = !whole || ["deny", "error"].includes(ruling.effect);
  const label = ruling.effect === "require_approval" ? "Request approval" : "Run";
  const button = el("button.primary", { onclick: run, disabled: blocked }, label);
  return card(["Policy", el("small", ruling.policy_version)],
    el("div.row", badge(ruling.effect), el("span.wide", ruling.reason), button), result);
}

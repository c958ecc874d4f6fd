// A typed request or a chosen route, and the calls that it would make. Nothing is sent until Run.

import { cardsOf, literally, memory, post } from "./api.js";
import { callsPanel } from "./calls.js";
import { badge, bar, card, effectOf, el, empty, feedback, form, load, table, words } from "./dom.js";
import { runs } from "./runs.js";

const MAX_CALLS = 3; // as for `routebus run`
let kept; // the whole view, while another is open

export function playground({ me, id }) {
  kept ??= build(me);
  if (id) {
    history.replaceState(null, "", "#playground");
    kept.choose(id);
  } else {
    queueMicrotask(() => kept.query.focus({ preventScroll: true }));
  }
  return kept.nodes;
}

function build(me) {
  const stored = memory(me, "request"), done = runs(me);
  const query = el("input.wide", { value: stored.read() ?? "", ariaLabel: "Request", placeholder: "Ask in plain words", required: true });
  const work = el("div", empty("Type a request to see how it would be routed, or choose a route in the ",
    el("a", { href: "#catalog" }, "Catalog"), ". Planning sends nothing."));
  const aside = el("div");
  let review = () => {};
  query.oninput = () => (stored.write(query.value), review());

  /** Whatever is on show stops being runnable the moment that something else is asked for. */
  function replace(make) {
    work.inert = true;
    aside.replaceChildren();
    const turn = (replace.turn = {});
    load(work, async () => {
      const [main, side, reviewer] = await make();
      if (replace.turn === turn) {
        review = reviewer ?? (() => {});
        aside.replaceChildren(...side.filter(Boolean));
      }
      return main;
    }).then(() => (work.inert &&= replace.turn !== turn));
  }

  const planWith = (text, route) => replace(async () => {
    const plan = await post("plan", { query: text, max_calls: route ? 1 : MAX_CALLS, only: route ? [literally(route)] : [] });
    const called = plan.calls.map(routeOf);
    if (route && !called.length) called.push(route);
    const [cards, briefs] = await Promise.all([cardsOf(called, true), cardsOf(plan.candidates.map((c) => c.route))]);
    const pairs = called.map((name, n) => [plan.calls[n] ?? {}, cards.get(name)]);
    if (pairs.some(([call, found]) => !found || (call.schema_fingerprint ?? found.schema_fingerprint) !== found.schema_fingerprint)) {
      throw new Error("The catalog changed during planning. Plan again.");
    }
    const anyway = el("input", { type: "checkbox", oninput: () => panel.review() }), unplaced = plan.unplaced ?? [];
    const obstacle = () => (query.value !== text && "The request has changed. Plan it again.")
      || (unplaced.length > 0 && !anyway.checked && "Part of the request would not be served.");
    const panel = pairs.length > 0 && callsPanel(pairs, { label: text, planId: plan.id, obstacle, start: done.start });
    const choose = (other) => ((query.value = text), planWith(text, other));
    return [
      [reading(plan, anyway), panel ? panel.node : noRoute(plan)],
      [candidates(plan, briefs, choose, route), plan.calls[0] && scoring(plan.calls[0])],
      panel.review,
    ];
  });

  const choose = (route) => replace(async () => {
    const found = (await cardsOf([route], true)).get(route);
    if (!found) throw new Error(`There is no route ${route}.`);
    stored.write((query.value = ""));
    const obstacle = () => query.value.trim() && "There is a new request. Plan it, or clear it to run this route.";
    const panel = callsPanel([[{}, found]], { label: route, obstacle, start: done.start });
    return [panel.node, [], panel.review];
  });

  const ask = el("section.card.ask", form(() => planWith(query.value), query, el("button.primary", "Plan")));
  return { query, choose, nodes: [ask, el("div.columns.uneven.playground", el("div", work, done.node), aside)] };
}

const routeOf = (call) => `${call.tool}.${call.endpoint}`;

function candidates(plan, cards, choose, forced) {
  const chosen = plan.calls.map(routeOf);
  const best = Math.max(1, ...plan.candidates.map(({ score }) => score));
  const rows = plan.candidates.map(({ route, score }) => {
    const taken = chosen.includes(route), found = cards.get(route);
    return el(taken ? "tr.chosen" : "tr",
      el("td", el("button.link.mono", { onclick: () => choose(route), title: "Plan with this route" }, route),
        found && [" ", badge(effectOf(found)), el("small.below", found.description)]),
      el("td.score", bar(score / best, taken ? "accent" : "plain"), el("small", score.toFixed(3))));
  });
  const facts = `confidence ${plan.confidence.toFixed(2)} · registry version ${plan.registry_version}`;
  return card(["Candidates", el("small", facts)],
    rows.length ? table(["Route", "Score"], rows) : empty("No route shares anything with this request."),
    forced ? el("p", el("button", { onclick: () => choose(null) }, "Consider every route")) : chosen.length > 0 && feedback(plan.id));
}

function scoring({ explanation }) {
  const signals = Map.groupBy(explanation?.score_components ?? [], ({ kind }) => kind);
  const rows = [...signals].map(([kind, parts]) => el("tr",
    el("td", words(kind)),
    el("td.muted", parts.map(({ matched }) => matched).filter(Boolean).join(", ")),
    el("td.number", parts.reduce((sum, { value }) => sum + value, 0).toFixed(3))));
  return rows.length > 0 && el("details.card", el("summary", el("strong", "Why this route")), table(["Signal", "Matched", "Weight"], rows));
}

const noRoute = (plan) =>
  card("No route", el("p", badge(plan.no_route)),
    el("p.muted", "Nothing would be sent. Choose a candidate, or a route in the ", el("a", { href: "#catalog" }, "Catalog"), "."));

/** The request, with the words that became arguments and those that nothing serves. Offsets count code points. */
function reading({ query, calls, unplaced = [], warnings }, anyway) {
  const letters = [...query], parts = [], text = (start, end) => letters.slice(start, end).join("");
  const used = calls.flatMap((call) => Object.entries(call.explanation?.argument_sources ?? {}))
    .filter(([, { end }]) => end).map(([title, { start = 0, end }]) => ({ start, end, title, tag: "mark" }));
  const left = unplaced.map(({ start, end, kind }) => ({ start, end, title: `unplaced ${kind}`, tag: "mark.unplaced" }));
  let at = 0;
  for (const { start, end, title, tag } of [...left, ...used].sort((a, b) => a.start - b.start)) {
    if (start < at) continue;
    parts.push(text(at, start), el(tag, { title }, text(start, end)));
    at = end;
  }
  return el("section.card", el("p.quote", parts, text(at)),
    // The form says what is missing, and stops saying so once it is supplied.
    warnings.filter((warning) => !warning.includes(" is missing required arguments: ")).map((warning) => el("p.notice.wait", warning)),
    left.length > 0 && calls.length > 0 && el("div.notice.bad",
      el("p", `No call serves ${left.map(({ start, end }) => `“${text(start, end)}”`).join(" or ")}. Reword the request, or fill in the form.`),
      el("label.row", anyway, "Run what the form shows, though it may not be all that was asked")));
}

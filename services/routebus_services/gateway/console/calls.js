// Calls that are about to be run: a form for each, policy's verdict on what the forms hold, and the button.

import { isObject, post } from "./api.js";
import { badge, card, effectOf, el, fill, some, words } from "./dom.js";
import { argumentsForm } from "./fields.js";

const PAUSE_MS = 200;
const USES = { set: "Looked up:", member: "The list also gets", keep: "These are added to", drop: "These are taken out of",
  append: "This goes after", prepend: "This goes before", rest: "Fields that are left empty keep their values in" };
const TESTS = { is: "is", is_not: "is not", contains: "contains", lacks: "lacks", empty: "is empty", not_empty: "is not empty" };

const tests = (where) => where.map(({ field, or_fields = [], op = "is", value, lookup }) =>
  [[field, ...or_fields].join(" or "), TESTS[op] ?? `is ${words(op)}`, lookup ? source(lookup) : JSON.stringify(value)]
    .filter(Boolean).join(" ")).join(" and ");
const fixed = (given = {}) => (Object.keys(given).length ? ` ${JSON.stringify(given)}` : "");
const origin = ({ route, arguments: given, from_call, order }) =>
  (from_call == null ? route + fixed(given) : `the result of call ${from_call + 1}`) + (order?.length ? `, first by ${order.join(", ")}` : "");
const source = (lookup) =>
  `the ${lookup.field || "record"} from ${origin(lookup)}${lookup.where?.length ? ` where ${tests(lookup.where)}` : ""}`;

function steps({ condition, select, all, fields = [] }) {
  const lines = [
    condition && ["Only if", `${tests(condition.where ?? []) || "there is a record"} in ${origin(condition)}`],
    select?.where?.length && ["Where", tests(select.where)],
    select?.order?.length && ["Order", select.order.join(", ")],
    select?.limit && ["Limit", select.limit],
    select?.count ? ["Answer", "the count, over all pages"] : all && ["Pages", "all"],
    fields.length && ["Returns", some(fields, 8)],
  ].filter(Boolean);
  return lines.length > 0 && el("dl.steps", lines.map(([label, text]) => [el("dt", label), el("dd", text)]));
}

const valueAt = (value, path) =>
  path.reduce((inner, name) => (isObject(inner) && Object.hasOwn(inner, name) ? inner[name] : undefined), value);

/** One call's card. `read` gives the call as its form now stands. */
function editor(call, route) {
  const lookups = (call.lookups ?? []).map((lookup) => ({ argument: [], ...lookup })), notes = new Map();
  for (const lookup of lookups) notes.set(lookup, el("small.lookup", `${USES[lookup.use ?? "set"]} ${source(lookup)}`));
  const unnoted = new Set(lookups);
  function noteFor(path, supplied) {
    const under = lookups.filter(({ argument }) => path.every((name, n) => argument[n] === name));
    if (supplied) return under.length > 0 || (supplied === "if absent" && lookups.some(({ use }) => use === "rest"));
    const here = under.filter(({ argument }) => argument.length === path.length);
    for (const lookup of here) unnoted.delete(lookup);
    const supplier = path.length === 1 && Object.hasOwn(call.suppliers ?? {}, path[0]) && call.suppliers[path[0]];
    return [here.map((lookup) => notes.get(lookup)), supplier && el("small.lookup", `${supplier} can supply it`)];
  }
  const form = argumentsForm(route.input_schema, call.arguments ?? {}, noteFor), verdict = el("div.verdict");
  const hasFields = form.node.querySelector("input, select, textarea");
  return {
    route,
    verdict,
    node: card([el("code", route.route), badge(effectOf(route))], el("p.description", route.description),
      hasFields ? form.node : el("p.muted", "No arguments."),
      [...unnoted].map((lookup) => el("p", el("code", lookup.argument.join(".")), notes.get(lookup))), steps(call), verdict),
    read(problems) {
      const given = form.read(problems), typedOver = ({ use = "set", argument }) =>
        use === "set" && JSON.stringify(valueAt(given, argument)) !== JSON.stringify(valueAt(call.arguments, argument));
      for (const [lookup, note] of notes) note.hidden = typedOver(lookup);
      const { fields, condition, select, all, required_evidence, field_evidence } = call;
      return {
        route: route.route, arguments: given, lookups: lookups.filter((lookup) => !typedOver(lookup)),
        fields, condition, select, all, required_evidence, field_evidence,
        // The effect and the form on show come from the card, so a card that differs from the plan cannot run.
        schema_fingerprint: call.schema_fingerprint ?? route.schema_fingerprint,
      };
    },
  };
}

/** `obstacle()` may give a reason why nothing can run now; call `review` when that changes. */
export function callsPanel(pairs, { label, planId, obstacle, start }) {
  const editors = pairs.map(([call, route]) => editor(call, route));
  const reads = editors.map(({ route }) => route.read_only === true), readsOnly = reads.every(Boolean);
  const reason = el("span.wide.muted", { role: "status" }), button = el("button.primary", { type: "button" });
  let calls, problems, rulings = null, timer, running = false, ran = "", sent = "", stale = false;

  function paint() {
    const now = JSON.stringify(calls);
    const denied = rulings?.some(({ effect }, n) => effect === "deny" && !calls[n].lookups.length);
    const why = obstacle() || (stale && "The route has changed since it was shown here. Plan again, or choose it again.")
      || (problems.length > 0 && `${some(problems, 3)}.`) || (denied && "Policy denies it.")
      || (sent === now && "This write has been submitted. Change it, or plan again, to make another.");
    const waits = rulings?.some(({ effect }) => effect === "require_approval");
    fill(reason, why || (readsOnly ? "This only reads." : "This changes something in the tool."));
    fill(button, waits ? "Request approval" : readsOnly && ran === now ? "Run again" : "Run");
    // Not `disabled`, which would take the keyboard's focus away.
    button.ariaDisabled = String(Boolean(why || running || !rulings));
  }

  function review() {
    const before = JSON.stringify(calls);
    problems = [];
    calls = editors.map(({ read }) => read(problems));
    if (JSON.stringify(calls) !== before) {
      rulings = null;
      clearTimeout(timer);
      timer = setTimeout(explain, before ? PAUSE_MS : 0);
    }
    paint();
  }

  async function explain() {
    const asked = JSON.stringify(calls);
    const found = await Promise.all(calls.map(({ route, arguments: given }) =>
      post("explain", { route, arguments: given }).catch((error) => ({ effect: "error", reason: error.message }))));
    if (JSON.stringify(calls) !== asked) return;
    rulings = found;
    found.forEach(({ effect, reason: why, approvers }, n) => fill(editors[n].verdict, badge(effect), " ", why,
      approvers?.length > 0 && `; ${approvers.join(" or ")} decides`, calls[n].lookups.length > 0 && "; policy rules again after the look-ups"));
    paint();
  }

  button.onclick = async (event) => {
    review();
    if (button.ariaDisabled === "true" || event.detail > 1) return;
    const submitted = JSON.stringify(calls);
    running = true;
    paint();
    const { execution, refused } = await start(label, { calls, plan_id: planId }, reads);
    const nothingHappened = refused || execution?.results.every(({ status }) => ["not_sent", "denied", "failed"].includes(status));
    stale = execution?.results.some(({ error }) => error?.code === "stale");
    [running, ran, sent] = [false, submitted, readsOnly || nothingHappened ? "" : submitted];
    paint();
  };
  const node = el("div", { oninput: review }, editors.map((one) => one.node), el("section.card.row.launch", reason, button));
  review();
  return { node, review };
}

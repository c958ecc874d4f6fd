// What waits for a person: calls to approve, and writes whose outcome is unknown.

import { get, memory, poll, post } from "./api.js";
import { badge, card, effectOf, el, empty, fill, json, moment, problem, storyLink } from "./dom.js";
import { outcome } from "./results.js";

const REMEMBERED = 20;
const SETTLEMENTS = { ok: "It took effect", failed: "It failed", not_sent: "It never arrived" };
const listeners = new Set();
let latest = null;

/** One poll feeds the badge and the view. When it fails, neither may look like an empty inbox. */
export function watchInbox(count, signal) {
  poll(signal, 2, async () => {
    try {
      const [pending, unknown] = await Promise.all([get("approvals"), get("unknown")]);
      latest = { pending, unknown };
      fill(count, pending.total + unknown.total || "").title = "";
    } catch (error) {
      latest = { error };
      fill(count, !signal.aborted && "?").title = error.message;
    }
    for (const listener of listeners) listener(latest);
  });
}

export function approvals({ me, id, signal }) {
  const [outage, linked, waiting, rest, unknowns, earlier] = Array.from({ length: 6 }, () => el("div"));
  const cards = new Map(), unsettled = new Map(), stored = memory(me, "decided");
  const remember = (seen) => stored.write([seen, ...(stored.read() ?? []).filter((other) => other !== seen)].slice(0, REMEMBERED));
  const add = (approval) => cards.set(approval.id, request(approval, me, signal, remember)).get(approval.id);

  async function fetchCard(wanted, into, absent) {
    cards.set(wanted, null);
    try {
      const { approvals: [approval] } = await get(`approvals/${encodeURIComponent(wanted)}`);
      into.append(add(approval).node);
      cards.get(wanted).follow();
    } catch (error) {
      cards.delete(wanted);
      absent?.(error);
    }
  }

  // Cards never move or leave by themselves: a click must land on the call that was read.
  function refresh({ error, pending, unknown }) {
    fill(outage, error && problem(new Error(`The inbox cannot be read, so calls may be waiting. ${error.message}`)));
    if (error) return fill(rest);
    const listed = new Set(pending.approvals.map((approval) => approval.id));
    for (const approval of pending.approvals) if (!cards.has(approval.id)) waiting.append(add(approval).node);
    for (const [key, shown] of cards) if (!listed.has(key)) shown?.follow();
    const unlisted = pending.total - listed.size;
    fill(rest, unlisted > 0 ? el("p.notice.wait", `${unlisted} more are waiting. They appear as these are decided.`)
      : listed.size === 0 && empty("No call is waiting for your approval."));
    for (const call of unknown.calls.filter((one) => !unsettled.has(one.id))) {
      if (!unknowns.firstChild) unknowns.append(el("h3", "Writes with an unknown outcome"));
      (call.id === id ? linked : unknowns).append(unsettled.set(call.id, unknownWrite(call, me)).get(call.id).node);
    }
    if (unknown.calls.length >= unknown.total) {
      for (const [key, { close }] of unsettled) if (!unknown.calls.some((call) => call.id === key)) close();
    }
    if (unsettled.has(id)) linked.querySelector(":scope > .notice")?.remove();
    if (!unknowns.children[1]) unknowns.replaceChildren();
  }

  if (id) {
    fetchCard(id, linked, (error) => unsettled.has(id) || linked.append(problem(error.status === 404
      ? new Error("Nothing waits for you under this link. It may have been settled, or be past its retention.") : error)));
  }
  const before = (stored.read() ?? []).filter((seen) => seen !== id);
  const history = before.length > 0 && el("details.earlier", el("summary", el("h3", "Decided earlier")), earlier);
  if (history) {
    history.addEventListener("toggle", async () => {
      for (const seen of before) if (!cards.has(seen)) await fetchCard(seen, earlier);
    }, { once: true });
  }
  listeners.add(refresh);
  signal.addEventListener("abort", () => listeners.delete(refresh));
  if (latest?.error) refresh(latest);
  else Promise.all([get("approvals"), get("unknown")]).then(([pending, unknown]) => refresh({ pending, unknown }), (error) => refresh({ error }));
  return el("div.narrow", outage, linked, waiting, rest, unknowns, history);
}

function request(approval, me, signal, remember) {
  const path = `approvals/${encodeURIComponent(approval.id)}`;
  const verdict = el("div", { role: "status", tabIndex: -1 }), trouble = el("div");
  const note = el("input.wide", { ariaLabel: "Note", placeholder: "Note (optional)", maxLength: 2000 });
  const own = approval.caller === me.caller && !me.owner;
  let tried = null, deciding = false, following = false, drawn = "";

  function show({ approvals: [now], execution }) {
    fill(trouble);
    if (now.state === "pending") {
      if (tried && !deciding) fill(trouble, problem(new Error("Your decision has not been recorded. The call still waits.")));
      controls.disabled = deciding;
      return false;
    }
    const mine = now.decided_by === me.caller && (!tried || tried === now.state);
    const result = execution?.results[Number(approval.id.split("-").at(-1))];
    if (drawn === (drawn = JSON.stringify([now, result, tried]))) return Boolean(result);
    const focused = node.contains(document.activeElement) || (tried && document.activeElement === document.body);
    const unsaid = !mine && note.value.trim() && ` Your note was not sent: “${note.value}”`;
    controls.hidden = true;
    remember(approval.id);
    fill(verdict,
      el(`p.notice.${mine ? "plain" : "wait"}`,
        tried && !mine && `Your ${tried === "approved" ? "approval" : "rejection"} came too late. `,
        now.state === "expired" ? "It expired before anyone decided." : `${mine ? "You" : now.decided_by} ${now.state} it`,
        now.state !== "expired" && (now.note ? `: “${now.note}”` : "."), unsaid),
      result ? outcome(result) : el("p.muted", "The call has not ended yet…"),
      me.roles.includes("admin") && el("p", storyLink(approval.id)));
    if (focused) verdict.focus({ preventScroll: true });
    return Boolean(result);
  }

  /** Ask until the call has ended, through any outage. */
  function follow() {
    if (following || deciding) return;
    following = true;
    poll(signal, 2, () => get(path).then(show, (error) => {
      fill(trouble, problem(new Error(`${tried ? "Whether your decision was recorded" : "Its state"} is not known yet. ${error.message}`)));
      return error.status < 500;
    }));
  }

  async function decide(action, state) {
    [tried, deciding, controls.disabled] = [state, true, true];
    fill(trouble);
    const refused = await post(`${path}/${action}`, { note: note.value }).then(() => null, (error) => error);
    deciding = false;
    if (refused?.status < 500 && refused.status !== 409) {
      [tried, controls.disabled] = [null, false];
      return fill(trouble, problem(refused));
    }
    follow();
  }

  const controls = el("fieldset.row.decide", note,
    el("button", { onclick: () => decide("reject", "rejected") }, "Reject"),
    el("button.primary", { onclick: () => decide("approve", "approved"), disabled: own }, "Approve"));
  const facts = el("p.muted", "Asked by ", el("strong", approval.caller), ` at ${moment(approval.requested_at)}`,
    approval.rule && ` · rule ${approval.rule}`, ` · expires ${moment(approval.expires_at)}`,
    own && " · someone else must approve your call");
  const node = card([el("code", approval.route), badge(effectOf(approval))],
    el("p.description", approval.description), facts,
    approval.request ? el("p.quote", el("small.below", "The request was"), approval.request)
      : el("p.muted", "The route was called by name, with no request in words."),
    json(approval.arguments),
    approval.looked_up?.length > 0 && el("dl.steps", approval.looked_up.map(({ argument, value, meaning }) =>
      [el("dt", argument), el("dd", value != null && `${JSON.stringify(value)} is `, meaning)])),
    controls, trouble, verdict);
  node.classList.add("approval");
  return { node, follow };
}

function unknownWrite(call, me) {
  const result = el("div", { role: "status", tabIndex: -1 });
  const note = el("input.wide", { ariaLabel: "What you found", placeholder: "What you found (optional)", maxLength: 2000 });

  async function settle(status) {
    controls.disabled = true;
    try {
      await post(`unknown/${encodeURIComponent(call.id)}/settle`, { status, note: note.value });
      controls.hidden = true;
      fill(result, el("p", "You settled it as ", badge(status)));
    } catch (error) {
      controls.disabled = controls.hidden = error.status === 409;
      fill(result, problem(error));
    }
    result.focus({ preventScroll: true });
  }

  function close() {
    if (controls.disabled) return;
    controls.disabled = controls.hidden = true;
    fill(result, el("p.notice.wait", "It has been settled elsewhere."));
  }

  const controls = el("fieldset.row.decide", note,
    Object.entries(SETTLEMENTS).map(([status, label]) => el("button", { onclick: () => settle(status) }, label)));
  const node = card([el("code", call.route), badge("unknown")],
    el("p.muted", "Called by ", el("strong", call.caller), ` at ${moment(call.accepted_at, "medium")}`,
      me.roles.includes("admin") && [" · ", storyLink(call.id)]),
    el("p", "It was sent, but no answer says whether it took effect. Look in the tool, then record what you found. Nothing is sent again."),
    json(call.arguments), controls, result);
  node.classList.add("unsettled");
  return { node, close };
}

// The calls that wait for a person.

import { get, poll, post } from "./api.js";
import { card, el, empty, fill, json, load, moment, outcome, problem, storyLink } from "./dom.js";

export function approvals({ me, signal }) {
  const notice = el("div"), list = el("div");
  const shown = new Map();

  // Cards never move or leave by themselves: a click must land on the call that was read.
  poll(signal, 2, async () => {
    try {
      const pending = new Map((await get("approvals")).approvals.map((approval) => [approval.id, approval]));
      for (const [id, approval] of pending) {
        if (!shown.has(id)) list.append(shown.set(id, request(approval, me)).get(id).node);
      }
      for (const [id, { close }] of shown) if (!pending.has(id)) close();
      fill(notice, shown.size === 0 && empty("No call is waiting for approval."));
    } catch (error) {
      fill(notice, problem(error));
    }
  });
  return el("div.narrow", list, notice);
}

function request(approval, me) {
  const result = el("div");
  const note = el("input.wide", { ariaLabel: "Note", placeholder: "Note (optional)", maxLength: 2000 });
  const own = approval.caller === me.caller && me.caller !== "owner";

  const decide = (action) => load(result, async () => {
    controls.disabled = true;
    try {
      const execution = await post(`approvals/${encodeURIComponent(approval.id)}/${action}`, { note: note.value });
      return [execution.results.map(outcome), me.roles.includes("admin") && el("p", storyLink(approval.id))];
    } catch (error) {
      controls.disabled = false;
      throw error;
    }
  });
  const controls = el("fieldset.row", note,
    el("button", { onclick: () => decide("reject") }, "Reject"),
    el("button.primary", { onclick: () => decide("approve"), disabled: own }, "Approve"));
  const facts = el("p.muted", "Asked by ", el("strong", approval.caller),
    approval.rule && ` · rule ${approval.rule}`, ` · expires ${moment(approval.expires_at)}`,
    own && " · someone else must approve your call");
  const node = card([el("code", approval.route), el("small", moment(approval.requested_at))],
    facts, json(approval.arguments), controls, result);
  node.classList.add("approval");

  function close() {
    if (controls.disabled) return;
    controls.disabled = true;
    note.placeholder = "Decided elsewhere, or expired";
  }
  return { node, close };
}

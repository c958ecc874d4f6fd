// Choosing the view from the address: `#view/id?query`.

import { get, hasToken } from "./api.js";
import { approvals, watchInbox } from "./approvals.js";
import { audit } from "./audit.js";
import { catalog } from "./catalog.js";
import { el, empty, fill, problem } from "./dom.js";
import { gaps } from "./gaps.js";
import { playground } from "./playground.js";
import { finishSignIn, signInCard, signOut, takeLinkedToken } from "./signin.js";

const VIEWS = new Map([
  ["playground", [playground]],
  ["catalog", [catalog]],
  ["approvals", [approvals, "approver"]],
  ["audit", [audit, "admin"]],
  ["gaps", [gaps, "admin"]],
]);
const main = document.querySelector("main"), who = document.querySelector("#who");
const session = new AbortController();
let leaving = new AbortController();

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function show(me) {
  leaving.abort();
  leaving = new AbortController();
  const [, asked, id, query] = location.hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)/s);
  const name = VIEWS.has(asked) ? asked : "playground";
  const [view, role] = VIEWS.get(name);
  const may = (wanted) => [undefined, ...me.roles].includes(VIEWS.get(wanted)[1]);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    link.hidden = !may(link.hash.slice(1));
  }
  const place = { me, id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)), signal: leaving.signal };
  fill(main, may(name) ? view(place) : empty(`This view needs the ${role} role.`));
}

/** Nothing of the old session stays in view, where it would pass for current. */
async function askToSignIn(error) {
  if (session.signal.aborted) return;
  session.abort();
  leaving.abort();
  fill(who);
  fill(document.querySelector("#waiting"));
  fill(main, await signInCard(error));
  main.querySelector("button.primary:not(form *), input").focus();
}

addEventListener("hashchange", () => takeLinkedToken() && location.reload());
addEventListener("unauthorized", ({ detail }) => askToSignIn((hasToken() || signingIn) && detail));
takeLinkedToken();
let signingIn = true;
await finishSignIn().catch(askToSignIn);
signingIn = false;

if (!session.signal.aborted) {
  try {
    const me = await get("me");
    fill(who, el("span.clipped", { title: me.groups.join(", ") }, me.caller), el("button", { onclick: signOut }, "Sign out"));
    addEventListener("hashchange", () => {
      main.focus({ preventScroll: true });
      show(me);
    }, { signal: session.signal });
    if (me.roles.includes("approver")) watchInbox(document.querySelector("#waiting"), session.signal);
    show(me);
  } catch (error) {
    if (error.status !== 401) fill(main, problem(error), el("button", { onclick: () => location.reload() }, "Try again"));
  }
}

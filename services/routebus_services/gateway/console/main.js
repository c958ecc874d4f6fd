// Signing in, and choosing the view from the address.

import { get, hasToken, poll, setToken } from "./api.js";
import { approvals } from "./approvals.js";
import { audit } from "./audit.js";
import { catalog } from "./catalog.js";
import { card, el, empty, fill, form, problem } from "./dom.js";
import { playground } from "./playground.js";

const VIEWS = new Map([
  ["playground", [playground]],
  ["catalog", [catalog]],
  ["approvals", [approvals, "approver"]],
  ["audit", [audit, "admin"]],
]);
const main = document.querySelector("main");
let leaving = new AbortController();

function show(me) {
  leaving.abort();
  leaving = new AbortController();
  const [asked, id] = location.hash.slice(1).split("/");
  const name = VIEWS.has(asked) ? asked : "playground";
  const [view, role] = VIEWS.get(name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  const allowed = !role || me.roles.includes(role);
  fill(main, allowed ? view({ me, id, signal: leaving.signal }) : empty(`This view needs the ${role} role.`));
}

function useToken(token) {
  setToken(token);
  location.reload();
}

function signIn(error) {
  const token = el("input", { type: "password", ariaLabel: "Token", required: true, pattern: "\\s*[!-~]+\\s*" });
  fill(main, el("div.narrow", card("Sign in",
    el("p.muted", "Paste one of the gateway's tokens. It stays in this tab."),
    hasToken() && problem(error),
    form(() => useToken(token.value.trim()), token, el("button.primary", "Sign in")))));
  token.focus();
}

async function countWaiting() {
  const waiting = await get("approvals").then((page) => page.approvals.length, () => 0);
  fill(document.querySelector("#waiting"), waiting || "");
}

// The link that `routebus up` prints. Its token must not stay in the address bar or the history.
function takeLinkedToken() {
  const linked = location.hash.match(/^#token=([!-~]+)$/);
  if (!linked) return;
  history.replaceState(null, "", location.pathname);
  useToken(linked[1]);
}

addEventListener("hashchange", takeLinkedToken);
takeLinkedToken();

try {
  const me = await get("me");
  fill(document.querySelector("#who"), me.caller,
    hasToken() && el("button", { onclick: () => useToken(null) }, "Sign out"));
  addEventListener("hashchange", () => show(me));
  show(me);
  if (me.roles.includes("approver")) poll(new AbortController().signal, 3, countWaiting);
} catch (error) {
  if (error.status === 401) signIn(error);
  else fill(main, problem(error));
}

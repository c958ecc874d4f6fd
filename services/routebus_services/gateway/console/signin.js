// Signing in: with one of the gateway's tokens, or at the identity provider, by authorization code with PKCE.

import { randomKey, search, send, setToken } from "./api.js";
import { card, el, fill, form, problem } from "./dom.js";

const FLOW = "routebus-signin", LEFT = "routebus-signed-out";

export function useToken(token) {
  setToken(token);
  location.reload();
}

export function signOut() {
  sessionStorage.clear();
  sessionStorage.setItem(LEFT, "yes");
  location.reload();
}

/** The link that `routebus up` prints. Its token must not stay in the address bar or the history. */
export function takeLinkedToken() {
  const linked = location.hash.match(/^#token=([!-~]+)$/);
  if (!linked) return false;
  history.replaceState(null, "", location.pathname);
  setToken(linked[1]);
  return true;
}

async function leaveFor({ endpoint, parameters }) {
  const flow = { state: randomKey(), verifier: randomKey(), hash: location.hash };
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(flow.verifier)));
  const challenge = btoa(String.fromCharCode(...digest)).replaceAll("+", "-").replaceAll("/", "_").replace(/=+$/, "");
  sessionStorage.setItem(FLOW, JSON.stringify(flow));
  // The provider still knows whoever signed out here, and would let the next person in as them.
  const prompt = sessionStorage.getItem(LEFT) && "login";
  const query = search({ ...parameters, prompt, state: flow.state, code_challenge: challenge, code_challenge_method: "S256" });
  location.assign(`${endpoint}${endpoint.includes("?") ? "&" : "?"}${query}`);
}

/** Back from the provider: trade its code for a token, and go on to where the person was heading. */
export async function finishSignIn() {
  const answer = new URLSearchParams(location.search), flow = JSON.parse(sessionStorage.getItem(FLOW));
  if (!answer.has("state")) return;
  sessionStorage.removeItem(FLOW);
  history.replaceState(null, "", location.pathname + (flow?.hash ?? ""));
  if (answer.get("state") !== flow?.state) throw new Error("This sign-in did not begin in this tab. Sign in again.");
  if (!answer.has("code")) throw new Error(`The identity provider said: ${answer.get("error_description") ?? answer.get("error")}`);
  setToken((await send("console/signin", { code: answer.get("code"), verifier: flow.verifier })).token);
  sessionStorage.removeItem(LEFT);
}

export async function signInCard(error) {
  const token = el("input", { type: "password", ariaLabel: "Token", required: true, pattern: "\\s*[!-~]+\\s*" });
  const notice = el("div", error && problem(error));
  const provider = await send("console/signin").catch((failure) => void (error || fill(notice, problem(failure))));
  const leave = () => leaveFor(provider).catch((failure) => fill(notice, problem(failure)));
  return el("div.narrow", card("Sign in", notice,
    provider && el("p", el("button.primary", { onclick: leave }, `Continue with ${new URL(provider.endpoint).hostname}`)),
    el("p.muted", provider ? "Or paste" : "Paste", " one of the gateway's tokens. It stays in this tab."),
    form(() => useToken(token.value.trim()), token, el(provider ? "button" : "button.primary", "Sign in"))));
}

// The gateway's HTTP API. The token lives in this tab only, and travels in a header.

const TOKEN = "routebus-token";

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => (token ? sessionStorage.setItem(TOKEN, token) : sessionStorage.removeItem(TOKEN));

// A long id or amount must be shown, approved and sent with the digits that it came with.
const digits = (text) => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
const exactly = (_, value, context) =>
  typeof value === "number" && context?.source && digits(context.source) !== digits(String(value))
    ? JSON.rawJSON(context.source) : value;
export const parse = (text) => JSON.parse(text, exactly);
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);

/** An error has `status` if the gateway answered, and `code` if it said why. */
export async function send(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  let response, text;
  try {
    const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
    response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(body ? 120_000 : 20_000) });
    text = await response.text();
  } catch {
    throw new Error("The gateway does not answer.");
  }
  const answer = response.headers.get("Content-Type") === "application/json" ? parse(text) : {};
  if (response.ok) return answer;
  const message = answer.error?.message ?? `The gateway answered ${response.status}.`;
  const error = Object.assign(new Error(message), { status: response.status, code: answer.error?.code });
  if (response.status === 401) dispatchEvent(new CustomEvent("unauthorized", { detail: error }));
  throw error;
}

export function search(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value !== "" && value != null)).toString();
}

export const get = (path, query = {}) => send(`v1/${path}?${search(query)}`);
export const post = (path, body) => send(`v1/${path}`, body);

/** Call `refresh` until `signal` ends it or it returns true, but not in a hidden tab. A slow gateway is asked less often. */
export async function poll(signal, seconds, refresh) {
  while (!signal?.aborted) {
    const started = performance.now();
    if (!document.hidden && (await refresh()) === true) return;
    const pause = Math.max(seconds * 1000, Math.min(4 * (performance.now() - started), 30_000));
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

/** A pattern that matches this text and no other. */
export const literally = (text) => text.replace(/[*?[]/g, "[$&]");

export const randomKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(24)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** The cards of these routes, by name. A route that is gone or hidden has none. */
export async function cardsOf(routes, schemas = false) {
  const found = routes.length ? (await get("tools", { only: routes.map(literally), schemas })).routes : [];
  return new Map(found.map((card) => [card.route, card]));
}

/** What this tab remembers for one caller. Signing out forgets it. */
export function memory(me, name) {
  const key = `routebus-${name}:${me.caller}`;
  return {
    read: () => parse(sessionStorage.getItem(key) ?? "null"),
    write(value) {
      try {
        sessionStorage.setItem(key, JSON.stringify(value));
      } catch {
        sessionStorage.removeItem(key); // too large; better nothing than something older
      }
    },
  };
}

// The gateway's HTTP API. The token lives in this tab only, and travels in a header.

const TOKEN = "routebus-token";

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => (token ? sessionStorage.setItem(TOKEN, token) : sessionStorage.removeItem(TOKEN));

// An id above 2^53 must be shown, approved and sent with the digits that it came with.
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
export const parse = (text) => JSON.parse(text, exactly);

async function send(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const body = isJson ? parse(await response.text()) : {};
  if (response.ok) return body;
  const message = body.error?.message ?? `The gateway answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  return send(`${path}?${new URLSearchParams(given)}`);
}

export const post = (path, body) => send(path, { method: "POST", body: JSON.stringify(body) });

/** Call `refresh` until `signal` ends it, but not in a hidden tab. A slow gateway is asked less often. */
export async function poll(signal, seconds, refresh) {
  while (!signal.aborted) {
    const started = performance.now();
    if (!document.hidden) await refresh();
    const pause = Math.max(seconds * 1000, 4 * (performance.now() - started));
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

/** A pattern that matches this text and no other. */
export const literally = (text) => text.replace(/[*?[]/g, "[$&]");

// Get a plan through the official NATS client:  npm ci && node plan.js "list the bikes in stock"
import { readFileSync } from "node:fs";
import { connect } from "@nats-io/transport-node";

// A URL, or file:PATH for a user that `routebus nats-config` made: its URL, then any certificate.
const server = process.env.ROUTEBUS_SERVER ?? "nats://127.0.0.1:4222";
const login = server.startsWith("file:") ? readFileSync(server.slice(5), "utf8") : server;
const [address, ...certificate] = login.trim().split(/\r?\n/);
const url = new URL(address);
const user = decodeURIComponent(url.username) || undefined;

const nc = await connect({
  servers: url.host,
  user,
  pass: url.password || undefined,
  tls: certificate.length ? { ca: certificate.join("\n") } : undefined,
});
try {
  const request = JSON.stringify({ query: process.argv.slice(2).join(" ") });
  const reply = await nc.request(`routebus.plan.${user ?? "anonymous"}`, request, { timeout: 60_000 });
  const plan = reply.json();
  if (plan.error) {
    console.error(`${plan.error.code}: ${plan.error.message}`);
    process.exitCode = 1;
  } else if (plan.no_route) {
    console.error(`no route: ${plan.no_route}`);
    process.exitCode = 3;
  } else {
    for (const call of plan.calls) console.log(`${call.tool}.${call.endpoint}`, JSON.stringify(call.arguments));
  }
} finally {
  await nc.close();
}

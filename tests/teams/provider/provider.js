// A real OpenID provider: node provider.js PORT AUDIENCE CONSOLE_URL. Signing in takes only a name.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import Provider, { errors } from "oidc-provider";

const [port, audience, consoleUrl] = process.argv.slice(2);
const PEOPLE = {
  "wendy@example.com": { groups: ["/eng/web"] },
  "sam@example.com": { groups: ["sre"], roles: ["approver"] },
};
const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" });

const provider = new Provider(`http://localhost:${port}`, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", "routebus"],
  clientDefaults: { id_token_signed_response_alg: "ES256" },
  clients: [{ client_id: "routebus-console", token_endpoint_auth_method: "none", redirect_uris: [consoleUrl] }],
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: (_, token) => PEOPLE[token.accountId],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo(_, resource) {
        if (resource !== audience) throw new errors.InvalidTarget();
        return { audience, scope: "routebus", accessTokenFormat: "jwt", jwt: { sign: { alg: "ES256" } } };
      },
    },
  },
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, provider.issuer).searchParams.get("name");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><input name="name" aria-label="Name"><button>Continue</button></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(audience, "routebus");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
createServer((request, response) => (request.url.startsWith("/interaction/") ? interact : serve)(request, response))
  .listen(port, "127.0.0.1");

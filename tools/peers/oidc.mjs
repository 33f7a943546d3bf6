// An OpenID provider on loopback whose user, ada, agrees to everything. It prints
// its issuer and runs until its input ends. A resource whose path is /opaque gets
// tokens for introspection, and any other JWTs.
//
// POST /control/rotate replaces the signing key.
// POST /control/claims?resource=URL takes a list of claims, one for each next JWT.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const scope = "notes:read notes:write";
const cookieKey = randomUUID();
const nextClaims = new Map();

// A provider keeps its own storage only with the default adapter, so grants outlive a rotation.
class SharedAdapter extends MemoryAdapter {}

function newProvider() {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const provider = new Provider(issuer, {
    adapter: SharedAdapter,
    jwks: { keys: [{ ...key, kid: randomUUID() }] },
    cookies: { keys: [cookieKey] },
    scopes: ["openid", "offline_access", ...scope.split(" ")],
    clients: [{ client_id: "notes", client_secret: "notes secret+", grant_types: [], response_types: [], redirect_uris: [] }],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
    ttl: { AccessToken: 3600, RefreshToken: 3600, IdToken: 3600, Grant: 3600, Interaction: 3600, Session: 3600 },
    formats: { customizers: { jwt: (_, token, { payload }) => Object.assign(payload, nextClaims.get(token.aud)?.shift()) } },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      introspection: { enabled: true, allowedPolicy: (_, client) => client.clientId === "notes" },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, resource) => ({ scope, accessTokenFormat: resource.endsWith("/opaque") ? "opaque" : "jwt" }),
      },
    },
  });
  provider.on("server_error", (_, error) => console.error(error));
  return provider;
}

let provider = newProvider();

async function agree(req, res) {
  const { params } = await provider.interactionDetails(req, res);
  const grant = new provider.Grant({ accountId: "ada", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  await provider.interactionFinished(req, res, { login: { accountId: "ada" }, consent: { grantId: await grant.save() } });
}

server.on("request", async (req, res) => {
  const url = new URL(req.url, issuer);
  if (url.pathname.startsWith("/interaction/")) return agree(req, res);
  if (url.pathname === "/control/rotate") provider = newProvider();
  else if (url.pathname === "/control/claims") nextClaims.set(url.searchParams.get("resource"), await json(req));
  else return provider.callback()(req, res);
  res.end();
});

console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();

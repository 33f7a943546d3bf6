// Serves the official TypeScript server over HTTP on a free port: with sessions for
// the revisions that have them, which its own handler would serve without.
import { serve } from "@hono/node-server";
import { WebStandardStreamableHTTPServerTransport, createMcpHandler, isLegacyRequest } from "@modelcontextprotocol/server";

export function serveHTTP(newServer) {
  const modern = createMcpHandler(({ era }) => newServer({ era, notify: modern.notify }), { legacy: "reject" });
  const sessions = new Map();

  async function openSession() {
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await newServer({ era: "legacy" }).connect(transport);
    return transport;
  }

  async function fetch(request) {
    if (!(await isLegacyRequest(request))) return modern.fetch(request);
    const id = request.headers.get("mcp-session-id");
    const transport = id ? sessions.get(id) : await openSession();
    return transport?.handleRequest(request) ?? new Response(null, { status: 404 });
  }

  serve({ fetch, hostname: "127.0.0.1", port: 0 });
}

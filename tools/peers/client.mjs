// The official TypeScript client, put through its paces against the server of
// runtime/internal/interop. It prints the revision that it used.
//
//   node client.mjs REVISION COMMAND [ARG...]
//   node client.mjs REVISION streamable|sse URL
//
// The revision "auto" lets the client negotiate.
import assert from "node:assert/strict";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [wanted, command, ...args] = process.argv.slice(2);
const revision = wanted === "auto" ? "2026-07-28" : wanted;
const modern = revision >= "2026-07-28";
const structured = revision >= "2025-06-18";
const canElicit = revision >= "2025-06-18";

function negotiation() {
  if (wanted === "auto") return { versionNegotiation: { mode: "auto" } };
  if (modern) return { versionNegotiation: { mode: { pin: revision } } };
  return { supportedProtocolVersions: [revision] };
}

function transport() {
  if (command === "streamable") return new StreamableHTTPClientTransport(new URL(args[0]));
  if (command === "sse") return new SSEClientTransport(new URL(args[0]));
  return new StdioClientTransport({ command, args, env: process.env });
}

const client = new Client(
  { name: "typescript", version: "1.0.0" },
  { capabilities: canElicit ? { elicitation: {} } : {}, ...negotiation() },
);
const call = (name, args = {}, options = {}) => client.callTool({ name, arguments: args }, options);
const notified = (method) => new Promise((resolve) => client.setNotificationHandler(method, resolve));

const checks = {
  async tools() {
    const { tools } = await client.listTools();
    const add = tools.find((tool) => tool.name === "add");
    assert.deepEqual(add.inputSchema.required, ["a", "b"]);
    assert.equal("outputSchema" in add, structured);
    const refused = await call("add", { a: "one", b: 2 });
    assert.equal(refused.isError, true);
    await assert.rejects(call("absent"), { code: -32602 });
  },

  // The client checks each of these against the schema that it has listed.
  async "structured output"() {
    const sum = await call("add", { a: 1.5, b: 2 });
    assert.deepEqual(JSON.parse(sum.content[0].text), { sum: 3.5 });
    assert.deepEqual(sum.structuredContent, structured ? { sum: 3.5 } : undefined);
    const list = await call("split", { text: "a b" });
    const wrapped = structured ? { result: ["a", "b"] } : undefined;
    assert.deepEqual(list.structuredContent, modern ? ["a", "b"] : wrapped);
  },

  async "newer content"() {
    const { content } = await call("media");
    assert.deepEqual(
      content.map((block) => block.type),
      [revision >= "2025-03-26" ? "audio" : "resource", revision >= "2025-06-18" ? "resource_link" : "text"],
    );
  },

  async prompts() {
    const { prompts } = await client.listPrompts();
    assert.deepEqual(prompts.map((prompt) => prompt.name), ["greet"]);
    const { messages } = await client.getPrompt({ name: "greet", arguments: { name: "Ada" } });
    assert.deepEqual(messages, [{ role: "user", content: { type: "text", text: "Greet Ada" } }]);
  },

  async resources() {
    const { resources } = await client.listResources();
    assert.deepEqual(resources.map((resource) => resource.uri), ["note://today"]);
    const { resourceTemplates } = await client.listResourceTemplates();
    assert.deepEqual(resourceTemplates.map((template) => template.uriTemplate), ["word://{word}"]);
    const { contents } = await client.readResource({ uri: "word://mill" });
    assert.equal(contents[0].text, "mill");
    await assert.rejects(client.readResource({ uri: "note://never" }), /not found/i);
  },

  // The tool runs until it is cancelled, and "cancelled" answers once it has been.
  async "progress and cancellation"() {
    const seen = [];
    const abort = new AbortController();
    const onprogress = ({ progress, total }) => {
      if (seen.push([progress, total]) === 2) abort.abort("enough");
    };
    await assert.rejects(call("work", {}, { onprogress, signal: abort.signal }), /enough/);
    assert.deepEqual(seen, [[1, 3], [2, 3]]);
    assert.equal((await call("cancelled")).content[0].text, "yes");
  },

  async elicitation() {
    if (!canElicit) {
      const refused = await call("ask").catch(() => ({ isError: true }));
      assert.equal(refused.isError, true);
      return;
    }
    client.setRequestHandler("elicitation/create", ({ params }) => {
      assert.equal(params.requestedSchema.properties.name.type, "string");
      return { action: "accept", content: { name: "Ada" } };
    });
    assert.equal((await call("ask")).content[0].text, "Hello, Ada");
  },

  async subscriptions() {
    const uri = "note://today";
    const updated = notified("notifications/resources/updated");
    const changed = notified("notifications/tools/list_changed");
    const filter = { toolsListChanged: true, resourceSubscriptions: [uri] };
    const stream = await (modern ? client.listen(filter) : client.subscribeResource({ uri }));
    await call("change");
    assert.equal((await updated).params.uri, uri);
    await changed;
    assert.ok((await client.listTools()).tools.some((tool) => tool.name === "added"));
    if (modern) assert.deepEqual(stream.honoredFilter, filter);
    await (modern ? stream.close() : client.unsubscribeResource({ uri }));
  },
};

const complaints = [];
client.onerror = (error) => complaints.push(error);
await client.connect(transport());
try {
  for (const [name, check] of Object.entries(checks)) {
    console.error(`checking ${name}`);
    await check();
  }
  assert.deepEqual(complaints, []);
  console.log(client.getNegotiatedProtocolVersion());
} finally {
  await client.close();
}

// The official TypeScript server, for the client tests of runtime/internal/interop.
// It serves every revision, on stdio or on a free port.
//
//   node server.mjs [http]
import { McpServer, ResourceTemplate, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { serveHTTP } from "./serve-http.mjs";

const say = (text) => ({ content: [{ type: "text", text }] });
const note = "note://today";

// At 2026-07-28 over HTTP each request gets a new server, so these live outside it.
const cancellation = Promise.withResolvers();
let changed = false;

function newServer({ era, notify }) {
  const mcp = new McpServer({ name: "typescript", version: "1.0.0" }, { capabilities: { resources: { subscribe: true } } });

  const numbers = z.object({ a: z.number(), b: z.number() });
  mcp.registerTool("add", { inputSchema: numbers, outputSchema: z.object({ sum: z.number() }) }, ({ a, b }) => {
    const structuredContent = { sum: a + b };
    return { ...say(JSON.stringify(structuredContent)), structuredContent };
  });

  mcp.registerTool("work", {}, async ({ mcpReq }) => {
    mcpReq.signal.addEventListener("abort", cancellation.resolve);
    for (const progress of [1, 2]) {
      const params = { progressToken: mcpReq._meta.progressToken, progress, total: 3 };
      await mcpReq.notify({ method: "notifications/progress", params });
    }
    await cancellation.promise;
    return say("too late");
  });
  mcp.registerTool("cancelled", {}, () => cancellation.promise.then(() => say("yes")));

  mcp.registerTool("ask", {}, ({ mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "who");
    if (answer) return say(`Hello, ${answer.name}`);
    const who = inputRequired.elicit({ message: "Who are you?", requestedSchema: z.object({ name: z.string() }) });
    return inputRequired({ inputRequests: { who } });
  });

  const addTool = () => mcp.registerTool("added", {}, () => say("new"));
  mcp.registerTool("change", {}, async () => {
    changed = true;
    if (notify) {
      notify.toolsChanged();
      notify.resourceUpdated(note);
    } else {
      addTool();
      await mcp.server.sendResourceUpdated({ uri: note });
    }
    return say("changed");
  });
  if (changed) addTool();

  mcp.registerPrompt("greet", { argsSchema: z.object({ name: z.string() }) }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}` } }],
  }));

  mcp.registerResource("today", note, {}, (uri) => ({ contents: [{ uri: uri.href, text: "sunny" }] }));
  mcp.registerResource("word", new ResourceTemplate("word://{word}", { list: undefined }), {}, (uri, { word }) => ({
    contents: [{ uri: uri.href, text: word }],
  }));
  if (era === "legacy") {
    mcp.server.setRequestHandler("resources/subscribe", () => ({}));
    mcp.server.setRequestHandler("resources/unsubscribe", () => ({}));
  }
  return mcp;
}

(process.argv[2] === "http" ? serveHTTP : serveStdio)(newServer);

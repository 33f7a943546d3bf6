// The official TypeScript server on stdio, for the client tests of
// runtime/internal/interop. It serves every revision.
import { McpServer, ResourceTemplate, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });
const note = "note://today";

serveStdio(({ era }) => {
  const mcp = new McpServer({ name: "typescript", version: "1.0.0" }, { capabilities: { resources: { subscribe: true } } });

  const numbers = z.object({ a: z.number(), b: z.number() });
  mcp.registerTool("add", { inputSchema: numbers, outputSchema: z.object({ sum: z.number() }) }, ({ a, b }) => {
    const structuredContent = { sum: a + b };
    return { ...say(JSON.stringify(structuredContent)), structuredContent };
  });

  const cancellation = Promise.withResolvers();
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

  mcp.registerTool("change", {}, async () => {
    mcp.registerTool("added", {}, () => say("new"));
    await mcp.server.sendResourceUpdated({ uri: note });
    return say("changed");
  });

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
});

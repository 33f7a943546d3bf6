# Doc comments for package protocol. A summary continues a sentence that starts
# with the Go name. Keys are a merged type, Type.jsonKey, or a method's name.
docs:
  # The first revision whose specification has a page of schema definitions.
  schemaPageSince: 2025-06-18

  deprecated:
    - since: 2026-07-28
      note: Sampling still works, but new servers should call a model provider themselves.
      of: [sampling/createMessage, CreateMessageRequestParams, CreateMessageResult, ClientCapabilities.sampling]
    - since: 2026-07-28
      note: Roots still work, but new servers should take paths as arguments or configuration.
      of: [roots/list, ListRootsResult, Root, ClientCapabilities.roots]
    - since: 2026-07-28
      note: Logging still works, but new servers should use standard error or OpenTelemetry.
      of: [notifications/message, logging/setLevel, LoggingMessageNotificationParams, ServerCapabilities.logging]

  summaries:
    Tool: describes a function that a model can call.
    Tool.inputSchema: is the JSON Schema of the arguments.
    tools/call: runs a tool.

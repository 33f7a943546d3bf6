// Package streamable is MCP's Streamable HTTP transport, for servers and clients.
//
// One [Handler] serves all revisions on one endpoint: each request by itself from
// 2026-07-28 on, and before that in sessions whose streams can be resumed.
package streamable

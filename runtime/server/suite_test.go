package server_test

import (
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/transporttest"
)

const (
	noConnection = "each request is a connection of its own"
	countsLines  = "it counts what a pipe holds; package streamable tests stalled readers"
)

var suite = transporttest.Suite{PipeOnly: map[string]string{
	"TestIDOfARequestInFlightIsRefused/2026-07-28":                          noConnection,
	"TestCleanupsRunLastFirstPastFailuresAndWithoutWaiting/2026-07-28":      noConnection,
	"TestBlockedCleanupIsAbandonedWithThoseBehindIt/2026-07-28":             noConnection,
	"TestNotificationsAreHandledInOrderWhileRequestsGoOn/2026-07-28":        noConnection,
	"TestNotificationsPastTheLimitAreDroppedButCancellationsAct/2026-07-28": noConnection,
	"TestASlowReaderGetsMergedEventsAndHoldsNobodyUp":                       countsLines,
	"TestShutdownDoesNotWaitForAClientThatStoppedReading":                   countsLines,

	"TestInitializedNotificationOpensTheGateByItself":    "only initialize opens a session",
	"TestCancellationIsServedAtTheRevisionOfItsRequest":  "without a session, a client cancels by hanging up",
	"TestEndOfInputFailsTheServersOwnRequestsAtOnce":     "HTTP has no end of input",
	"TestFullConnectionTakesRepliesToTheServersRequests": "a request that waits for room holds up no reply, and so gets that room",
	"TestRequestInFlightDoesNotKeepItsEnvelopeInMemory":  "the HTTP client keeps the bodies on the same heap",
}}

// unnamed is the revision of a message that names none.
func unnamed(t *testing.T) protocol.Revision {
	if suite.OverHTTP(t) {
		return protocol.V20250326
	}
	return protocol.V20251125
}

func isSessionless(t *testing.T, r protocol.Revision) bool {
	return suite.OverHTTP(t) && !r.Traits().Handshake
}

// cancellation is the cause that a handler sees. Hanging up gives no reason.
func cancellation(t *testing.T, r protocol.Revision, reason string) string {
	if isSessionless(t, r) {
		return "context canceled"
	}
	return "context canceled by the client" + reason
}

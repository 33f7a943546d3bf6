package client_test

import "github.com/mcpmill/mcpmill/runtime/internal/transporttest"

// suite runs each test that reaches a real server over HTTP too.
var suite transporttest.Suite

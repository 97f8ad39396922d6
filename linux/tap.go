//go:build linux

package linux

import "github.com/devsdk/devsdk/linux/internal/backend"

// Traffic says what [Options.Tap] is being told of.
type Traffic uint8

// The kinds of traffic.
const (
	Connected Traffic = iota + 1 // a new connection, with no data
	Sent
	Received
)

var trafficOf = [...]Traffic{backend.Open: Connected, backend.Write: Sent, backend.Read: Received}

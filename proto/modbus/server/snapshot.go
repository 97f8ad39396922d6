package server

import (
	"sync/atomic"

	"github.com/devsdk/devsdk/proto/modbus"
)

// Snapshot is what a server has counted.
type Snapshot struct {
	Clients    int    // connected now, through a listener
	Unanswered int    // requests that are with the handler, or in a pipeline
	Requests   uint64 // received, but for those that a bus carried to other units

	// Exceptions counts those that the server made, or that the handler returned as
	// errors. It has only the codes that have occurred.
	Exceptions map[modbus.Exception]uint64

	// ClientsDropped counts the connections that the server refused or ended. It always
	// has every reason: not_allowed, too_many, handshake, malformed, idle and stalled.
	ClientsDropped map[string]uint64
}

// Snapshot never blocks, and may be called at any time.
func (s *Server) Snapshot() Snapshot {
	c := &s.counts
	now := Snapshot{
		Clients:        int(c.clients.Load()),
		Unanswered:     int(c.unanswered.Load()),
		Requests:       c.requests.Load(),
		Exceptions:     map[modbus.Exception]uint64{},
		ClientsDropped: map[string]uint64{},
	}
	for code := range c.exceptions {
		if n := c.exceptions[code].Load(); n > 0 {
			now.Exceptions[modbus.Exception(code)] = n
		}
	}
	for reason := range c.dropped {
		now.ClientsDropped[dropReasons[reason].label] = c.dropped[reason].Load()
	}
	return now
}

type counts struct {
	clients, unanswered atomic.Int64
	requests            atomic.Uint64
	exceptions          [256]atomic.Uint64
	dropped             [len(dropReasons)]atomic.Uint64
}

// addClient counts one more client, unless that would pass the limit.
func (c *counts) addClient(limit int) bool {
	for n := c.clients.Load(); n < int64(limit); n = c.clients.Load() {
		if c.clients.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// dropReason is why the server refuses or ends a connection.
type dropReason uint8

const (
	notAllowed dropReason = iota
	tooMany
	noHandshake
	malformed
	idle
	stalled
)

var dropReasons = [...]struct{ label, message string }{
	notAllowed:  {"not_allowed", "client refused: its address is not allowed"},
	tooMany:     {"too_many", "client refused: the limit on clients is reached"},
	noHandshake: {"handshake", "client refused: its TLS handshake failed"},
	malformed:   {"malformed", "client dropped: it does not speak Modbus TCP"},
	idle:        {"idle", "client dropped: it was idle"},
	stalled:     {"stalled", "client dropped: it does not read its replies"},
}

func (r dropReason) Error() string { return dropReasons[r].message }

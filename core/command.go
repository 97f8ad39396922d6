package core

import (
	"context"
	"time"
)

// Command is one request to a device. Only Payload is needed.
type Command struct {
	// Payload is what the protocol carries: a Modbus PDU, a line without its
	// terminator, a frame's contents. It is copied before Submit returns.
	Payload []byte

	// Body, unless nil, is sent once the device has prompted for it, as the
	// text of AT+CMGS is. It is copied too.
	Body []byte

	// Deadline is when the command ends at the latest. Time spent in a queue
	// counts. Zero means the device's default.
	Deadline time.Time

	// ReplyTimeout is how long the device may take once the request has left.
	// Zero means the device's default.
	ReplyTimeout time.Duration

	// Tag comes back on every event, which may arrive before Submit has
	// returned the ticket.
	Tag uint64

	// Receiver is given the command's events. It may be nil.
	Receiver Receiver

	// Unit is the device addressed, where several share the link.
	Unit uint8

	// NoReply completes the command as soon as it has left.
	NoReply bool

	// Urgent puts the command ahead of every ordinary one that is not yet written.
	Urgent bool
}

// Doer runs one command and appends its reply to dst, as an open device does.
// It must not use the payload or dst after it has returned.
type Doer interface {
	Do(ctx context.Context, c Command, dst []byte) ([]byte, error)
}

// Kind says what an [Event] reports.
type Kind uint8

// A queued command is either Rejected, or Accepted and then given exactly one
// of the four endings.
const (
	Accepted  Kind = iota + 1 // it counts towards the quota until its ending
	Rejected                  // it was never sent, and nothing follows
	Completed                 // its reply arrived in time
	TimedOut                  // its deadline or its reply timeout passed
	Cancelled                 // by Cancel or by a stop
	Failed                    // the link was lost, the unit is dead, or the reply was bad
)

// String returns the kind's name in lower case, such as timed_out.
func (k Kind) String() string {
	return name(k, "none", "accepted", "rejected", "completed", "timed_out", "cancelled", "failed")
}

// Event is a step in a command's life.
type Event struct {
	Ticket Ticket
	Tag    uint64

	// Payload is the reply of a Completed command. It is valid only during the
	// callback.
	Payload []byte

	// Err is the cause of any event but Accepted and Completed.
	Err error

	Kind Kind

	// MaybeSent is set on an ending other than Completed if the kernel took a
	// byte of the command or still has it in a write. If it is not set, the
	// device saw nothing of the command and never will.
	MaybeSent bool
}

// Last reports whether no further event follows for this ticket.
func (e Event) Last() bool { return e.Kind != Accepted }

package core

import "time"

// Live is a command that the owner has taken from the ingress, and is only for runtimes.
// A pointer to it is valid until the machine next accepts or ends a command. Its slices
// are valid until it ends, when their memory may be unmapped: keep no pointer to that.
type Live struct {
	id       uint64
	slot     *slot // nil once it has ended
	receiver Receiver
	large    []byte // the payload and then the body, unless they are in the slot's room

	// Where it is among the deadlines.
	place          int32
	earlier, later int32 // its neighbours in the list, or noSlot

	wireID uint16
	sent   bool
	direct bool // it came by Accept
}

// Payload is the driver's copy of [Command.Payload].
func (c *Live) Payload() []byte {
	if c.large != nil {
		return c.large[:c.slot.size]
	}
	return c.slot.room(int(c.slot.size))
}

// Plain reports whether it has a reply and no body.
func (c *Live) Plain() bool { return !c.slot.noReply && c.slot.bodySize < 0 }

// Body is the driver's copy of [Command.Body].
func (c *Live) Body() []byte {
	switch sl := c.slot; {
	case sl.bodySize < 0:
		return nil
	case c.large != nil:
		return c.large[sl.size:]
	default:
		return sl.room(int(sl.size + sl.bodySize))[sl.size:]
	}
}

// Deadline is the one that was given to Submit.
func (c *Live) Deadline() Time { return c.slot.deadline }

// ReplyTimeout is [Command.ReplyTimeout].
func (c *Live) ReplyTimeout() time.Duration { return c.slot.replyTimeout }

// NoReply is [Command.NoReply].
func (c *Live) NoReply() bool { return c.slot.noReply }

// Urgent is [Command.Urgent].
func (c *Live) Urgent() bool { return c.slot.urgent }

// MarkSent records that bytes of it have been handed to the kernel, which decides
// [Event.MaybeSent]. wireID is for [Machine.Recall], and is 0 if the request carries none.
func (c *Live) MarkSent(wireID uint16) { c.sent, c.wireID = true, wireID }

// MarkUnsent undoes MarkSent, since the kernel took none of those bytes.
func (c *Live) MarkUnsent() { c.sent, c.wireID = false, 0 }

func (c *Live) cancelled() bool { return c.slot.stamp.Load() != c.id }

func (c *Live) expired(now Time) bool { return now >= c.slot.deadline }

// over reports whether nobody waits for the command any more.
func (c *Live) over(now Time) bool { return c.cancelled() || c.expired(now) }

package core

import "time"

// Live is a command that the owner has taken from the ingress, and is only for runtimes.
// A pointer to it is valid until the machine next accepts or ends a command. Its slices
// are valid until it ends, when their memory may be unmapped: keep no pointer to that.
type Live struct {
	id       uint64
	slot     *slot // nil once it has ended
	receiver Receiver
	data     []byte // the payload, and then the body

	// Where it is among the deadlines.
	place          int32
	earlier, later int32 // its neighbours in the list, or noSlot

	sent bool
}

// Payload is the driver's copy of [Command.Payload].
func (c *Live) Payload() []byte { return c.data[:c.slot.size] }

// HasBody reports whether Body is not nil.
func (c *Live) HasBody() bool { return c.slot.bodySize >= 0 }

// Body is the driver's copy of [Command.Body].
func (c *Live) Body() []byte {
	if !c.HasBody() {
		return nil
	}
	return c.data[c.slot.size:]
}

// Deadline is the one that was given to Submit.
func (c *Live) Deadline() Time { return c.slot.deadline }

// ReplyTimeout is [Command.ReplyTimeout].
func (c *Live) ReplyTimeout() time.Duration { return c.slot.replyTimeout }

// NoReply is [Command.NoReply].
func (c *Live) NoReply() bool { return c.slot.noReply }

// Urgent is [Command.Urgent].
func (c *Live) Urgent() bool { return c.slot.urgent }

// MarkSent records whether any byte of it has been handed to the kernel, which
// decides [Event.MaybeSent].
func (c *Live) MarkSent(sent bool) { c.sent = sent }

func (c *Live) cancelled() bool { return c.slot.stamp.Load() != c.id }

func (c *Live) expired(now Time) bool { return now >= c.slot.deadline }

// over reports whether nobody waits for the command any more.
func (c *Live) over(now Time) bool { return c.cancelled() || c.expired(now) }

//go:build linux

package field

import (
	"bytes"
	"errors"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
)

// call is an accepted command.
type call struct {
	*bench
	point   point
	unit    uint8
	payload string
	ticket  core.Ticket
	events  chan core.Event
}

type option func(*core.Command)

func within(d time.Duration) option { return func(c *core.Command) { c.ReplyTimeout = d } }

func deadline(d time.Duration) option {
	return func(c *core.Command) { c.Deadline = time.Now().Add(d) }
}

func body(text string) option { return func(c *core.Command) { c.Body = []byte(text) } }

func payload(p string) option { return func(c *core.Command) { c.Payload = []byte(p) } }

func urgent(c *core.Command) { c.Urgent = true }

// submit returns once the command is accepted, so calls queue in order.
func (b *bench) submit(unit uint8, payload string, options ...option) *call {
	b.Helper()
	c := &call{bench: b, unit: unit, payload: payload, events: make(chan core.Event, 2)}
	command := core.Command{Unit: unit, Payload: []byte(payload), Receiver: c}
	for _, o := range options {
		o(&command)
	}
	var err error
	c.ticket, err = b.dev.Submit(command)
	require.NoError(b, err)
	first := testrig.Next(b, c.events)
	require.Equal(b, core.Accepted, first.Kind, "%v", first.Err)
	return c
}

func (c *call) Receive(e core.Event) {
	e.Payload = bytes.Clone(e.Payload)
	c.events <- e
}

// ask submits a read of p.
func (b *bench) ask(p point, options ...option) *call {
	b.Helper()
	c := b.submit(b.unitOf(p), b.question(p), options...)
	c.point = p
	return c
}

// heard checks that c is the next request, and returns the bytes of its reply.
func (c *call) heard() string {
	c.Helper()
	unit := c.unitOf(c.point)
	id := c.hear(unit, c.question(c.point))
	return c.reply(id, unit, c.answer(c.point))
}

// hear checks the next request, and returns its id if it has one.
func (b *bench) hear(unit uint8, payload string) (id string) {
	b.Helper()
	id = b.take(b.idSize)
	b.expect(b.request(id, unit, payload)[b.idSize:])
	return id
}

// served has the device answer c properly, and checks the result.
func (c *call) served() {
	c.Helper()
	c.send(c.heard())
	c.right()
}

func (c *call) right() {
	c.Helper()
	c.gives(c.answer(c.point))
}

func (c *call) gives(want string) {
	c.Helper()
	require.Equal(c, want, string(c.ends(core.Completed, nil).Payload))
}

func (c *call) ends(kind core.Kind, cause error) core.Event {
	c.Helper()
	e := testrig.Next(c, c.events)
	require.Equal(c, kind.String(), e.Kind.String(), "payload %q, error %v", e.Payload, e.Err)
	if cause != nil {
		require.ErrorIs(c, e.Err, cause)
	}
	return e
}

func (c *call) timesOut() {
	c.Helper()
	require.True(c, c.ends(core.TimedOut, core.ErrNoReply).MaybeSent)
}

// unanswered is for a command that was sent something else than its reply, on a
// link with no ids. The cause depends on whether that came before the timeout.
func (c *call) unanswered() {
	c.Helper()
	e := testrig.Next(c, c.events)
	require.True(c, errors.Is(e.Err, core.ErrBadReply) || errors.Is(e.Err, core.ErrNoReply), "%v: %q, %v", e.Kind, e.Payload, e.Err)
}

func (c *call) cancel() {
	c.Helper()
	require.NoError(c, c.dev.Cancel(c.ticket))
	c.ends(core.Cancelled, nil)
}

// overdue has a read of p time out, and returns the reply that is owed.
func (b *bench) overdue(p point) string {
	b.Helper()
	c := b.ask(p, within(brief))
	reply := c.heard()
	c.timesOut()
	return reply
}

// blocked checks that a read of p cannot be written now.
func (b *bench) blocked(p point, options ...option) {
	b.Helper()
	c := b.ask(p, append(options, deadline(brief))...)
	require.False(b, c.ends(core.TimedOut, core.ErrExpired).MaybeSent)
}

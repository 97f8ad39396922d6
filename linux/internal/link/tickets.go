package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// The wire treats setup commands like any other. They are the driver's own and
// stay out of the books, so they have ids that the machine never hands out, and
// this file stands in for the machine where they are concerned.
const setupBit = 1 << 63

func (l *Link) newSetupTicket() core.Ticket {
	l.setupSerial++
	l.setupTicket = l.ticket(setupBit | l.setupSerial)
	return l.setupTicket
}

func (l *Link) ticket(id uint64) core.Ticket {
	return core.Ticket{Instance: l.Instance, Generation: l.machine.Generation(), ID: id}
}

// wanted reports whether t may still be written, and if so fills l.outgoing.
func (l *Link) wanted(t core.Ticket, now core.Time) bool {
	if t.ID != l.setupTicket.ID {
		return l.machine.Wanted(t, now, &l.outgoing)
	}
	c := &l.Setup[l.setupDone]
	l.outgoing = core.Outgoing{
		Payload: c.Payload, Body: c.Body, NoReply: c.NoReply, ReplyTimeout: c.ReplyTimeout, Deadline: now.Add(c.ReplyTimeout),
	}
	return true
}

// complete reports whether the reply ended t.
func (l *Link) complete(t core.Ticket, reply []byte, now core.Time) bool {
	if t.ID != l.setupTicket.ID {
		return l.machine.Complete(t, reply, now)
	}
	l.setupTicket = core.Ticket{}
	l.setupDone++
	l.readyIfSetUp()
	return true
}

// giveUp ends t, if it is live, without a reply.
func (l *Link) giveUp(t core.Ticket, cause error) {
	switch {
	case t.ID == l.setupTicket.ID:
		l.fault = fmt.Errorf("setup command %d: %v", l.setupDone+1, cause) //nolint:errorlint // to others this is a lost link, not a timeout
	case errors.Is(cause, core.ErrNoReply):
		l.machine.TimeOut(t, cause)
	default:
		l.machine.Fail(t, cause)
	}
}

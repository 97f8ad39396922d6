package owner

import (
	"runtime/debug"

	"github.com/devsdk/devsdk/linux/internal/link"
)

// progress is how much of the mail has been delivered. It moves before each
// callback, so that delivery goes on after one that panics.
type progress struct {
	events, notices int
	published       int // of the events
}

// deliver runs the callbacks, in the order in which things happened, and
// empties the mail.
func (d *Device) deliver(mail *link.Mail) {
	l := d.loop
	l.beginCallbacks()
	if d.hooks.Logger != nil {
		d.logMail(mail.Events, mail.Notices)
	}
	l.serving = d
	p := progress{published: len(mail.Events)}
	for !d.deliverFrom(mail, &p) {
	}
	l.serving = nil
	l.endCallbacks()
	d.machine.ReleaseKept()

	mail.Events.Reset()
	if len(mail.Notices) > 0 {
		clear(mail.Notices)
		mail.Notices = mail.Notices[:0]
	}
}

// deliverFrom reports false if a callback has panicked.
func (d *Device) deliverFrom(mail *link.Mail, p *progress) (done bool) {
	defer func() {
		if !done {
			d.survive(recover())
		}
	}()
	for {
		end := p.published
		if p.notices < len(mail.Notices) {
			end = mail.Notices[p.notices].After
		}
		for i := p.events; i < end; i++ {
			p.events = i + 1
			if e := &mail.Events[i]; e.Receiver != nil {
				e.Receiver.Receive(e.Event)
			}
		}
		switch {
		case p.notices < len(mail.Notices):
			p.notices++
			d.announce(&mail.Notices[p.notices-1])
		case d.accepted:
			// What the callbacks have had accepted is in the books before it is told.
			d.accepted, p.published = false, len(mail.Events)
			d.publishAccepted()
			d.hooks.Published() // each held a place of the ingress, for which a caller may now wait
			if d.debugging {
				d.logMail(mail.Events[p.events:], nil)
			}
		default:
			return true
		}
	}
}

func (d *Device) announce(n *link.Notice) {
	switch {
	case n.Kind == link.StateChanged && d.hooks.State != nil:
		d.hooks.State(n.State, n.Err)
	case n.Kind == link.Unsolicited && d.hooks.Unsolicited != nil:
		d.hooks.Unsolicited(n.Payload)
	case n.Kind == link.Damaged && d.hooks.Damaged != nil:
		d.hooks.Damaged(n.Err)
	}
}

// survive takes what a deferred function has recovered from the user's code.
func (d *Device) survive(cause any) {
	if cause == nil {
		return
	}
	d.board.panics.Add(1)
	if d.hooks.Logger != nil {
		defer func() { _ = recover() }() // the logger may be what panics
		d.hooks.Logger.Error("callback panicked", "panic", cause, "stack", string(debug.Stack()))
	}
}

package owner

import (
	"runtime/debug"

	"github.com/devsdk/devsdk/linux/internal/link"
)

// progress is how much of the mail has been delivered. It moves before each
// callback, so that delivery goes on after one that panics.
type progress struct{ events, notices int }

// deliver runs the callbacks, in the order in which things happened, and
// empties the mail.
func (d *Device) deliver(mail *link.Mail) {
	d.loop.calling.Store(true)
	if d.hooks.Logger != nil {
		d.logMail(mail)
	}
	for p := (progress{}); p.events < len(mail.Events) || p.notices < len(mail.Notices); {
		d.deliverFrom(mail, &p)
	}
	d.loop.calling.Store(false)

	clear(mail.Events) // lets go of the receivers
	clear(mail.Notices)
	mail.Events, mail.Notices = mail.Events[:0], mail.Notices[:0]
}

func (d *Device) deliverFrom(mail *link.Mail, p *progress) {
	defer d.survive()
	for {
		switch {
		case p.notices < len(mail.Notices) && mail.Notices[p.notices].After <= p.events:
			p.notices++
			d.announce(&mail.Notices[p.notices-1])
		case p.events < len(mail.Events):
			p.events++
			if e := &mail.Events[p.events-1]; e.Receiver != nil {
				e.Receiver.Receive(e.Event)
			}
		default:
			return
		}
	}
}

func (d *Device) announce(n *link.Notice) {
	switch {
	case n.Kind == link.StateChanged && d.hooks.State != nil:
		d.hooks.State(n.State, n.Err)
	case n.Kind == link.Unsolicited && d.hooks.Unsolicited != nil:
		d.hooks.Unsolicited(n.Payload)
	}
}

// survive is deferred around the user's code.
func (d *Device) survive() {
	if cause := recover(); cause != nil {
		d.panics++
		d.publish()
		if d.hooks.Logger != nil {
			defer func() { _ = recover() }() // the logger may be what panics
			d.hooks.Logger.Error("callback panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}
}

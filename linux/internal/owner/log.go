package owner

import (
	"context"
	"log/slog"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// LevelTrace is the level at which the bytes on the wire are logged.
const LevelTrace = slog.LevelDebug - 4

// A log handler is the user's code. Like a callback it runs before the clock is
// read or after the decisions are made, never between.

func (d *Device) logs(level slog.Level) bool {
	return d.hooks.Logger.Enabled(context.Background(), level)
}

func (d *Device) logMail(events core.Outbox, notices []link.Notice) {
	defer func() { d.survive(recover()) }()
	for i := 0; d.debugging && i < len(events); i++ {
		d.logEvent(&events[i].Event)
	}
	log := d.hooks.Logger
	for i := range notices {
		switch n := &notices[i]; {
		case n.Kind == link.StateChanged:
			d.logState(n)
		case n.Kind == link.UnitDied:
			log.Warn("unit is dead", "unit", n.Unit, "cause", n.Err)
		case n.Kind == link.UnitRevived:
			log.Info("unit answers again", "unit", n.Unit)
		case n.Kind == link.LateReplyCaught:
			log.Warn("dropped a reply that came after its hold", "unit", n.Unit)
		case n.Kind == link.Forgiven:
			log.Warn("no fence works, so owed replies were taken as lost after a silence", "unit", n.Unit)
		case n.Kind == link.SetupRefused:
			log.Warn("the device refused a setup command", "cause", n.Err)
		case n.Kind == link.ConnectionReset:
			log.Warn("reset the connection, since a request was not acknowledged")
		case !d.debugging:
		case n.Kind == link.Damaged:
			log.Debug("input dropped", "cause", n.Err)
		case n.Kind == link.Stray:
			log.Debug("reply dropped", "as", n.Name, "ticket", n.Ticket.String())
		case n.Kind == link.WentUnanswered:
			log.Debug("reply timeout", "unit", n.Unit, "ticket", n.Ticket.String())
		case n.Kind == link.FenceAnswered:
			log.Debug("reply to a fence", "unit", n.Unit, "in_doubt", n.InDoubt)
		case n.Kind == link.HoldEnded:
			log.Debug("hold ended", "unit", n.Unit, "in_doubt", n.InDoubt)
		}
	}
}

func (d *Device) logEvent(e *core.Event) {
	if e.Err == nil {
		d.hooks.Logger.Debug(e.Kind.String(), "ticket", e.Ticket.String())
	} else {
		d.hooks.Logger.Debug(e.Kind.String(), "ticket", e.Ticket.String(), "maybe_sent", e.MaybeSent, "cause", e.Err)
	}
}

// logState warns of each outage once, however many attempts it takes.
func (d *Device) logState(n *link.Notice) {
	state, cause := n.State, n.Err
	if cause != nil {
		d.routine = n.Routine
	}
	switch log := d.hooks.Logger; {
	case n.Routine:
		log.Debug("idle link was closed", "cause", cause)
	case state == core.StateReady && !d.routine:
		d.logged = ""
		log.Info("link is up", "generation", d.machine.Generation())
	case cause == nil:
		log.Debug("state changed", "state", state.String())
	case cause.Error() != d.logged:
		d.logged = cause.Error()
		log.Warn("link is down", "cause", cause)
	default:
		log.Debug("link is still down", "cause", cause)
	}
}

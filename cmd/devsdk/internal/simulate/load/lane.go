//go:build linux

package load

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

// maxCatchUp is the backlog, in time, that the pacer still makes up for. More
// would follow an outage with a flood.
const maxCatchUp = 100 * time.Millisecond

// lane has one command outstanding at a time. It belongs to whoever is about to
// submit, and from Submit on to the owner.
type lane struct {
	run     *run
	device  *device
	command core.Command // whose Tag is never used twice in a run
	owed    bool         // a last event
	tickets uint64
}

func (l *lane) init(r *run, d *device, index uint64) {
	*l = lane{run: r, device: d, command: r.Work.command}
	l.command.Payload = bytes.Clone(l.command.Payload)
	l.command.Tag, l.command.Receiver = index, core.LastOnly(l)
}

// submit sends the command that the lane was granted, once its device is ready. Any
// goroutine may call it.
func (l *lane) submit() { l.submitWith((*linux.Device).Submit) }

// submitFromCallback is submit for the lane's own callback.
func (l *lane) submitFromCallback() { l.submitWith((*linux.Device).SubmitFromCallback) }

func (l *lane) submitWith(submit func(*linux.Device, core.Command) (core.Ticket, error)) {
	r := l.run
	if r.stopping.Load() || l.device.down.Load() && l.device.park(l) {
		return
	}
	l.command.Tag += uint64(len(r.lanes))
	if r.Work.stamp != nil {
		r.Work.stamp(l.command.Payload, l.command.Tag)
	}
	// The event may come before Submit returns, so the ticket is counted first.
	l.owed = true
	l.tickets++
	if _, err := submit(l.device.Device, l.command); err != nil {
		l.owed = false
		l.tickets--
		r.finish(err)
	}
}

// Receive hears a ticket's last event.
func (l *lane) Receive(e core.Event) {
	r := l.run
	if !l.owed || e.Tag != l.command.Tag {
		r.tally.Unowed++
		return
	}
	l.owed = false
	r.tally.Events[e.Kind]++
	if e.Kind == core.Completed {
		r.tally.Verdicts[r.Work.judge(l.command.Payload, e.Payload)]++
	} else {
		l.mishap(&e)
	}
	if e.Kind == core.Rejected {
		l.submitFromCallback() // it has spent none of the count
	} else {
		l.next()
	}
}

func (l *lane) mishap(e *core.Event) {
	if !errors.Is(e.Err, core.ErrClosed) {
		l.run.tally.LastError = e.Err
	}
	if e.Kind != core.TimedOut {
		l.device.suspect()
	}
}

// next follows an ending, in its callback.
func (l *lane) next() {
	r := l.run
	r.ended++
	if r.ended == r.warmUp {
		r.warm = markAt(r.ended)
	}
	switch {
	case r.ended == r.Count:
		r.finish(nil)
	case r.free != nil:
		r.free <- l // which has room for every lane
	case r.left > 0:
		r.left--
		l.submitFromCallback()
	}
}

// pace grants the count to free lanes, evenly in time.
func (r *run) pace(ctx context.Context, start time.Time) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for due := 0.0; r.left > 0; r.left-- {
		now := time.Since(start).Seconds()
		if due > now {
			timer.Reset(time.Duration((due - now) * float64(time.Second)))
			select {
			case <-timer.C:
			case <-ctx.Done():
				return
			}
		}
		select {
		case l := <-r.free:
			l.submit()
		case <-ctx.Done():
			return
		}
		due = max(due, time.Since(start).Seconds()-maxCatchUp.Seconds()) + 1/r.Rate
	}
}

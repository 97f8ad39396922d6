//go:build linux

package poll

import (
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
)

// This file puts a device's [Setup] ahead of its polls and its writes.

// maxSetupsInRow is how many setups may precede one read. A unit that hangs up after each
// reply would otherwise get nothing else.
const maxSetupsInRow = 2

var errSetupNeverLasts = &core.Diagnosis{Err: errSetupLost, Advice: []core.Advice{{Option: "Quirks.ConnectionPerCommand", Value: "true"}}}

// setupState is what a device's polls know of its setup.
type setupState struct {
	sentIn epoch              // of the setup that the read in flight relies on
	inRow  int                // setups since the last read
	cancel context.CancelFunc // of the one under way, or nil
}

// setUpFirst starts the setup in place of j's read if it is due, and reports whether the read
// must wait. The setup counts as a read in flight.
func (d *modbusDevice) setUpFirst(j *modbusJob, now time.Time) bool {
	setup, x := d.config.Setup, &d.exchange
	if setup == nil {
		return false
	}
	d.setup.sentIn = setup.doneIn()
	if d.setup.sentIn == setup.unit.epoch() {
		d.setup.inRow = 0
		return false
	}
	if d.setup.inRow == maxSetupsInRow {
		d.failSetup(errSetupNeverLasts, now)
		return true
	}
	d.setup.inRow++
	x.held.drop() // since a reply from before a reboot cannot be confirmed after it
	x.job, j.midRead = j, true
	x.inFlight, _ = d.lane()
	*x.inFlight++

	ctx, cancel := context.WithCancel(context.Background())
	d.setup.cancel = cancel
	s, pause := d.scheduler, d.visits.spacing
	d.poller.running.Go(func() {
		defer cancel()
		err := setup.run(ctx, setupRun{doer: direct{s.link}, pause: &pause})
		s.locked(func() {
			d.visits.spacing = pause
			d.setupEnded(err, time.Now())
			s.serve(time.Now())
		})
	})
	return true
}

// setupEnded leaves the job's step to be sent, unless the setup has failed.
func (d *modbusDevice) setupEnded(err error, now time.Time) {
	x := &d.exchange
	*x.inFlight--
	x.inFlight, d.setup.cancel = nil, nil
	if err == nil || d.stage == deviceRemoved {
		return
	}
	failure, ok := errors.AsType[*setupError](err)
	if ok && failure.silent() {
		x.misses++
		d.scheduler.missed(d.Device, err, now)
		if d.mayRetry() {
			d.setup.inRow = 0
			return
		}
	}
	d.failSetup(err, now)
}

func (d *modbusDevice) failSetup(err error, now time.Time) {
	d.setup.inRow, d.presence.answering = 0, false
	d.giveUp(err, now)
}

// doubtSetup is for a read that got no reply. A trial may be expected to get none, and recurs
// for ever, so the check after it decides.
func (d *modbusDevice) doubtSetup() {
	x := &d.exchange
	if step := &x.job.step; d.config.Setup != nil && (x.checking || step.then == nil) {
		d.config.Setup.doubt()
	}
}

// lacksSetup reports whether a reply may be from a unit that has rebooted since the read was
// submitted, as when another device on the unit has met silence meanwhile.
func (d *modbusDevice) lacksSetup(e *core.Event) bool {
	setup := d.config.Setup
	return setup != nil && d.setup.sentIn != epoch{e.Ticket.Generation, setup.unit.silences.Load()}
}

// setUp comes before each request of a write. Within an exclusive sequence it can only check,
// since the unit's turn may be with a setup that waits for the sequence to end.
func (u *unitReader) setUp(ctx context.Context, doer core.Doer) error {
	setup := u.config.Setup
	if _, plain := doer.(direct); plain && setup.due() {
		if err := setup.run(ctx, setupRun{doer: doer, pause: &u.pause, forWrite: true}); err != nil {
			if failure, ok := errors.AsType[*setupError](err); ok && failure.silent() {
				u.silences++
			}
			return err
		}
		if err := u.pause.Wait(ctx); err != nil {
			return err
		}
	}
	if setup.due() {
		return errSetupLost
	}
	return nil
}

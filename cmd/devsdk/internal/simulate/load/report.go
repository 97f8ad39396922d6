//go:build linux

package load

import (
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
)

// Tally is a run's own count, which owes nothing to the driver's.
type Tally struct {
	Tickets   uint64
	Events    [core.Failed + 1]uint64 // last events, by kind
	Verdicts  [Wrong + 1]uint64
	Unowed    uint64 // last events for a ticket that had had its own
	LastError error  // why the latest command that did not complete did not
}

// Report is the result of a run.
type Report struct {
	ledger.Ledger // of all devices, after their stop
	Tally         Tally
	Capabilities  linux.Capabilities

	Elapsed     time.Duration
	PerSecond   float64 // completed commands
	AllocsPerOp float64 // in the whole process, after the warm-up
	Reconnects  uint64
	Aborted     error // the failure that cut the run short

	// Owed is [linux.Device.Owed] of the first connection that is still owed a reply.
	Owed []byte
}

// Audit returns nil if the driver's books balance, are closed, and equal the tally.
func (r *Report) Audit() error {
	if err := r.Check(); err != nil {
		return err
	}
	t := &r.Tally
	own := ledger.Books{
		Queued: t.Tickets, Rejected: t.Events[core.Rejected], Completed: t.Events[core.Completed],
		TimedOut: t.Events[core.TimedOut], Cancelled: t.Events[core.Cancelled], Failed: t.Events[core.Failed],
	}
	own.Accepted = own.Ended()
	switch {
	case t.Unowed > 0:
		return fmt.Errorf("%d events came for tickets that were owed none", t.Unowed)
	case own != r.Books:
		return fmt.Errorf("the driver's books %+v differ from the tally of tickets and callbacks %+v", r.Books, own)
	}
	return nil
}

// Err returns why the run counts as a failure, or nil.
func (r *Report) Err() error {
	switch err := r.Audit(); {
	case err != nil:
		return err
	case r.Tally.Verdicts[Wrong] > 0:
		return fmt.Errorf("%d replies did not match their requests", r.Tally.Verdicts[Wrong])
	case r.Aborted != nil:
		return r.Aborted
	case r.Completed > 0:
		return nil
	case r.Tally.LastError != nil:
		return fmt.Errorf("no command completed: %w", r.Tally.LastError)
	}
	return errors.New("no command completed")
}

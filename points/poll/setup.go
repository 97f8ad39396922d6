//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/internal/spacing"
	"github.com/devsdk/devsdk/proto/modbus"
)

// A setup may write to flash. So one that the unit answers, and that fails all the same, is
// repeated at most setupBurst times in a row, and then once in setupEvery.
const (
	setupBurst = 10
	setupEvery = 30 * time.Second
)

var errSetupLost = errors.New("the connection or the unit was lost again just after its setup")

// SetupOptions describe a [Setup].
type SetupOptions struct {
	// Commands are PDUs, which are sent in order. Each must be safe to repeat.
	Commands [][]byte

	// Strict makes the setup fail if the unit refuses a command.
	Strict bool

	// Refused, unless nil, is told of each refusal that does not fail the setup.
	Refused func(index int, refusal error)

	// Name is what errors call it. The default is "setup".
	Name string
}

// Setup is the commands that one Modbus unit needs before it is used, and the record of
// whether it has had them. It is due at first, after each reconnect, and after the unit has
// been silent, since it has then probably rebooted. Devices that share one have it sent once.
//
// Its methods may be called from any goroutine. A nil Setup has no commands.
type Setup struct {
	options SetupOptions
	first   *Setup // which is sent before this one, or nil
	unit    *setupUnit

	done epoch // in which it last succeeded; guarded by the unit's lock

	// These belong to whoever has the unit's turn.
	failure error     // of the latest attempt, or nil
	paidAt  time.Time // when the whole burst is allowed again
}

// setupUnit is what the setups of one unit share.
type setupUnit struct {
	link   *linux.Device
	number uint8

	silences atomic.Uint64
	mu       sync.Mutex

	turn    chan struct{} // is full while a setup is being sent, and guards:
	blocked bool          // the latest command was not sent, since the fence before it got no reply
}

// epoch is a time in which a unit is not thought to have rebooted. The zero value is none.
type epoch struct {
	generation uint32
	silences   uint64
}

// NewSetup returns the setup of a unit on a link, for [Config.Setup]. It sends nothing.
func NewSetup(link *linux.Device, unit uint8, o SetupOptions) *Setup {
	u := &setupUnit{link: link, number: unit, turn: make(chan struct{}, 1)}
	u.silences.Store(1) // so that no epoch is the zero value
	return u.newSetup(nil, o)
}

// Then returns a setup of the same unit that consists of s, and then of further commands. It is
// for a device that shares only s with others. s must not be nil.
func (s *Setup) Then(o SetupOptions) *Setup { return s.unit.newSetup(s, o) }

func (u *setupUnit) newSetup(first *Setup, o SetupOptions) *Setup {
	o.Name, o.Commands = cmp.Or(o.Name, "setup"), slices.Clone(o.Commands)
	for i := range o.Commands {
		o.Commands[i] = slices.Clone(o.Commands[i])
	}
	return &Setup{options: o, first: first, unit: u}
}

// Run sends the commands if they are due. A poller does that by itself, so Run is for other
// requests to the unit, such as those that find its map. It waits for the link as
// [linux.Device.Do] does.
func (s *Setup) Run(ctx context.Context) error {
	if !s.due() {
		return nil
	}
	return s.run(ctx, setupRun{doer: s.unit.link, pause: &spacing.Spacing{}})
}

// Observe takes the error of such a request. If the unit was silent, the setup is due again.
func (s *Setup) Observe(err error) {
	if s != nil && isSilence(err) {
		s.doubt()
	}
}

func isSilence(err error) bool {
	result := classifyError(err)
	return result == silent || result == absent
}

// classifyError is [classify] for the error of a call that blocks.
func classifyError(err error) outcome {
	if err == nil {
		return answered
	}
	if failure, ok := errors.AsType[*core.Error](err); ok {
		return classifyFailure(&core.Event{Err: failure.Cause, MaybeSent: failure.MaybeSent})
	}
	if code, ok := errors.AsType[modbus.Exception](err); ok {
		return classifyException(code)
	}
	return classifyFailure(&core.Event{Err: err})
}

// doubt makes all the unit's setups due.
func (s *Setup) doubt() { s.unit.silences.Add(1) }

func (u *setupUnit) epoch() epoch { return epoch{u.link.Generation(), u.silences.Load()} }

func (s *Setup) doneIn() epoch {
	s.unit.mu.Lock()
	defer s.unit.mu.Unlock()
	return s.done
}

func (s *Setup) due() bool { return s != nil && s.doneIn() != s.unit.epoch() }

// checkUnit refuses a setup that was made for another unit.
func (s *Setup) checkUnit(link *linux.Device, unit uint8) error {
	if s != nil && (s.unit.link != link || s.unit.number != unit) {
		return invalid(errors.New("the setup is that of another unit or link"))
	}
	return nil
}

// run sends what is due, when no other setup of the unit is being sent.
func (s *Setup) run(ctx context.Context, r setupRun) error {
	select {
	case s.unit.turn <- struct{}{}:
		defer func() { <-s.unit.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.epoch = s.unit.epoch()
	return s.runInTurn(ctx, r)
}

func (s *Setup) runInTurn(ctx context.Context, r setupRun) error {
	if s == nil || s.doneIn() == r.epoch {
		return nil
	}
	if s.failure != nil && !r.forWrite && time.Until(s.paidAt) > (setupBurst-1)*setupEvery {
		return s.failure
	}
	if err := s.first.runInTurn(ctx, r); err != nil {
		return err
	}
	s.failure = r.send(ctx, s)
	if s.failure != nil && r.reached && !r.forWrite {
		s.paidAt = time.Now().Add(max(time.Until(s.paidAt), 0) + setupEvery)
	}
	if s.failure == nil {
		s.unit.mu.Lock()
		defer s.unit.mu.Unlock()
		s.done = r.epoch
	}
	return s.failure
}

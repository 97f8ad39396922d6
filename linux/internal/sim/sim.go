// Package sim runs the real owner, link, core and protocols on a virtual clock,
// against a backend, devices and callers that misbehave as a seed dictates.
//
// A run has a storm of faults, then a calm in which everything must finish and
// commands must complete again, then a stop. An oracle watches the callbacks
// and the wire throughout. It keeps its own records, and takes nothing from the
// driver but its vocabulary. Everything happens on the calling goroutine, so a
// seed replays exactly.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux/internal/owner"
)

const (
	// patience is the virtual time that any one phase may take.
	patience = time.Hour
	// maxIdleTurns is how many turns in a row may see and do nothing.
	maxIdleTurns = 16
)

// Result is what a run did.
type Result struct {
	Ledger  ledger.Ledger // of all its devices
	Elapsed time.Duration // on the virtual clock

	// Of the replies on links without ids: those that doubt caught, those that were
	// marked as doubtful, and those of the latter that were wrong.
	Caught, Doubtful, Wrong uint64
}

type sim struct {
	clock
	dice
	kernel

	loop       *owner.Loop
	devices    []*device
	transcript io.Writer
	err        error // the first violation
}

// Run runs one seed and returns the first broken promise. It writes what
// happens to transcript, unless that is nil.
func Run(seed uint64, transcript io.Writer) (Result, error) {
	s := &sim{dice: dice{Rand: rand.New(rand.NewPCG(seed, 0))}, transcript: transcript}
	s.now, s.weather = core.Time(time.Second), s.newWeather()
	s.loop = owner.NewLoop(s)
	for i := range 1 + s.IntN(3) {
		d, err := s.newDevice(i)
		if err != nil {
			return Result{}, err
		}
		s.devices = append(s.devices, d)
	}

	s.phase("storm", (*device).storm, func(d *device) bool { return d.budget == 0 })
	s.calm = true
	s.phase("calm", func(*device) {}, func(d *device) bool { return len(d.open) == 0 })
	s.phase("revival", (*device).revive, func(d *device) bool { return d.revived })
	s.phase("rest", func(*device) {}, func(*device) bool { return s.asleep })
	s.phase("stop", (*device).stop, func(d *device) bool { return d.closed })

	r := Result{Elapsed: time.Duration(s.now)}
	for _, d := range s.devices {
		status := d.owned.Status()
		r.Ledger.Add(&status.Ledger)
		r.Caught, r.Doubtful, r.Wrong = r.Caught+status.Doubt.Caught, r.Doubtful+status.Doubt.Believed, r.Wrong+uint64(d.wrong)
	}
	return r, s.err
}

// phase turns the loop until every device is done.
func (s *sim) phase(name string, begin func(*device), done func(*device) bool) {
	if s.err != nil {
		return
	}
	s.logf("---", "%s", name)
	for _, d := range s.devices {
		begin(d)
	}
	s.asleep = false
	limit := s.now.Add(patience)
	for s.err == nil {
		i := slices.IndexFunc(s.devices, func(d *device) bool { return !done(d) })
		if i < 0 {
			return
		}
		s.devices[i].expect(!s.asleep && s.now < limit, nil, "the "+name+" never ends")
		s.turn()
	}
}

func (s *sim) turn() {
	before := s.now
	s.idleTurns++
	s.loop.Turn()
	if s.now > before {
		s.idleTurns = 0
	}
	d := s.devices[s.IntN(len(s.devices))]
	d.expect(s.idleTurns < maxIdleTurns, nil, "the owner spins")
	if s.IntN(8) == 0 {
		d.checkBooks(true)
	}
}

func (s *sim) logf(who, format string, args ...any) {
	if s.transcript != nil && s.err == nil {
		fmt.Fprintf(s.transcript, "%11.6f %-3s %s\n", time.Duration(s.now).Seconds(), who, fmt.Sprintf(format, args...))
	}
}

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

	// These are as the driver counts them.
	Fences, Caught, Doubtful, Forgiven uint64
	// Wrong counts the replies that went to another command, where no fence works.
	Wrong uint64
	// Readouts counts those of M-Bus meters that were whole.
	Readouts uint64
}

// Add adds other to r.
func (r *Result) Add(other *Result) {
	r.Ledger.Add(&other.Ledger)
	r.Elapsed += other.Elapsed
	r.Fences += other.Fences
	r.Caught += other.Caught
	r.Doubtful += other.Doubtful
	r.Forgiven += other.Forgiven
	r.Wrong += other.Wrong
	r.Readouts += other.Readouts
}

type sim struct {
	clock
	dice
	kernel

	noShortPath bool
	loop        *owner.Loop
	devices     []*device
	transcript  io.Writer
	err         error // the first violation
}

// Run runs one seed and returns the first broken promise. It writes what
// happens to transcript, unless that is nil.
func Run(seed uint64, transcript io.Writer) (Result, error) { return newSim(seed, transcript).run() }

// RunWithoutShortPath is Run with links that consult all their parts for every command.
func RunWithoutShortPath(seed uint64, transcript io.Writer) (Result, error) {
	s := newSim(seed, transcript)
	s.noShortPath = true
	return s.run()
}

func (s *sim) run() (Result, error) {
	s.fair = s.oneIn(4)
	s.weather = s.newWeather()
	for i := range 1 + s.IntN(3) {
		if err := s.attach(s.chooseDevice(fmt.Sprint("d", i))); err != nil {
			return Result{}, err
		}
	}
	s.phase("storm", (*device).storm, func(d *device) bool { return d.budget == 0 })
	return s.finishRun()
}

func newSim(seed uint64, transcript io.Writer) *sim {
	s := &sim{dice: dice{Rand: rand.New(rand.NewPCG(seed, 0))}, transcript: transcript}
	s.now = core.Time(time.Second)
	s.loop = owner.NewLoop(s)
	return s
}

// finishRun takes the devices through all that follows the storm.
func (s *sim) finishRun() (Result, error) {
	s.calm = true
	s.phase("calm", func(*device) {}, func(d *device) bool { return len(d.open) == 0 })
	s.phase("revival", (*device).revive, func(d *device) bool { return d.revived })
	s.phase("rest", func(*device) {}, func(*device) bool { return s.asleep })
	s.phase("stop", (*device).stop, func(d *device) bool { return d.closed })
	return s.result(), s.err
}

func (s *sim) result() Result {
	r := Result{Elapsed: time.Duration(s.now)}
	for _, d := range s.devices {
		status := d.owned.Status()
		counts := status.Replies
		r.Add(&Result{
			Ledger: status.Ledger, Wrong: d.wrong,
			Fences: counts.Fences, Caught: counts.Caught, Doubtful: counts.Doubtful, Forgiven: counts.Forgiven,
		})
	}
	return r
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

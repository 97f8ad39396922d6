package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/meters"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/mbus"
)

// maxRounds is how often the meters may be read in vain once all is well. A dead unit waits
// for its probe, and a suspect one must make up for its damaged telegrams.
const maxRounds = 8

// RunMeters is Run for an M-Bus, on which what counts is not a command but a readout: the
// real [mbus.Reader] runs as a coroutine, and each readout that it returns must be whole, in
// order, from the right meter and begun after the call.
func RunMeters(seed uint64, transcript io.Writer) (Result, error) {
	s := newSim(seed, transcript)
	s.fair = s.oneIn(4)
	s.weather = s.newWeather()
	r := s.chooseReader()
	if err := s.attach(r.device); err != nil {
		return Result{}, err
	}
	r.port.far = &meterBus{device: r.device, meters: r.bus}

	resume, stop := iter.Pull(r.run)
	defer stop()
	r.resume = func() { resume() }
	s.phase("storm and calm", func(*device) {
		r.owned.Start()
		r.after(0, r.resume)
	}, func(*device) bool { return r.revived })
	s.phase("stop", (*device).stop, func(d *device) bool { return d.closed })
	result := s.result()
	result.Readouts = r.whole
	return result, s.err
}

// reader is the program that reads the meters, and the oracle of what it gets.
type reader struct {
	*device
	bus     meters.Bus
	entries []*entry

	readouts uint32 // that the meters have begun
	whole    uint64 // that Read has returned

	resume   func()
	suspend  func(struct{}) bool
	sequence uint64
	ending   core.Event
}

// entry is an address that is read.
type entry struct {
	mbus.Reader
	identity  mbus.Identity
	telegrams int // zero if the meter is absent
	cycles    bool
}

func (s *sim) chooseReader() *reader {
	d := &device{sim: s, dialect: &dialect{name: "m-bus"}}
	d.Config = link.Config{
		Name: "bus", Protocol: mbus.Protocol{}, Instance: s.Uint64(), History: 1,
		ReplyTimeout: time.Second, ConnectTimeout: time.Second, MinBackoff: 100 * ms, MaxBackoff: time.Second,
		ReopenAfter: 5, DeadAfter: 3,
	}
	if s.oneIn(2) {
		d.Medium, d.LocalPort = proto.Medium{Baud: 2400, CharTime: meterCharTime, Parity: true}, true
	}
	d.server, d.echoes = s.oneIn(2), s.oneIn(4)

	r := &reader{device: d}
	for n := range 1 + s.IntN(5) {
		// The reset of unit 165 has an E5 in it, and so has every selection.
		unit := uint8(163 + n)
		e := &entry{
			Reader:   mbus.Reader{Address: mbus.Address{Unit: unit}},
			identity: mbus.Identity{ID: mbus.ID(0x12345670 + n), Manufacturer: 0x2CE5, Version: 0x68, Medium: 0x16},
		}
		if s.oneIn(2) {
			e.Address = e.identity.Address()
			unit = pick(&s.dice, unit, 0)
		}
		r.entries = append(r.entries, e)
		if n > 0 && s.oneIn(3) {
			continue
		}
		e.telegrams, e.cycles = 1+s.IntN(4), s.oneIn(5)
		r.bus = append(r.bus, &meters.Meter{
			Unit: unit, Address: mbuswire.NewSecondary(uint32(e.identity.ID), 0x2CE5, 0x68, 0x16),
			Readout: func() [][]byte { return r.begin(e) },
		})
	}
	return r
}

// begin returns the records of a new readout.
func (r *reader) begin(e *entry) (telegrams [][]byte) {
	r.readouts++
	for n := range e.telegrams {
		telegrams = append(telegrams, e.records(r.readouts, n))
	}
	return telegrams
}

// records has the number of the readout, under a VIF that gives the number of the telegram.
// Then come bytes that look like parts of frames.
func (e *entry) records(readout uint32, n int) []byte {
	const int32DIF, last, more = 0x04, 0x0F, 0x1F
	records := binary.LittleEndian.AppendUint32([]byte{int32DIF, byte(n)}, readout)
	if e.cycles || n < e.telegrams-1 {
		return append(append(records, more), filler(n)...)
	}
	return append(append(records, last), filler(n)...)
}

func filler(n int) []byte { return bytes.Repeat([]byte("\xe5\x16\x10\x68\xe5"), 15*n) }

// run is the coroutine.
func (r *reader) run(suspend func(struct{}) bool) {
	r.suspend = suspend
	defer r.Wake() // for the phase to end
	for range 10 + r.IntN(40) {
		switch {
		case r.strikes(recovery):
			r.owned.Recover()
		case r.strikes(outage):
			r.beginOutage()
		}
		r.read(pick(&r.dice, r.entries...))
		r.sleep(r.upTo(pick(&r.dice, ms, 100*ms, 3*time.Second)))
	}
	r.logf("---", "calm")
	r.calm = true
	for r.err == nil && (r.working > 0 || r.stalled != neither) {
		r.sleep(time.Second)
	}
	for rounds := 1; !r.readAll() && r.err == nil; rounds++ {
		r.expect(rounds < maxRounds, nil, "service does not resume")
		r.sleep(10 * time.Second)
	}
	generation := r.owned.Generation()
	for range 6 {
		r.expect(r.readAll(), nil, "a meter fails on a sound bus")
	}
	r.expect(r.owned.Generation() == generation, nil, "a sound bus was reopened")
	r.revived = true
}

// readAll reports whether every meter that is there could be read.
func (r *reader) readAll() (ok bool) {
	ok = true
	for _, e := range r.entries {
		ok = r.read(e) == (e.telegrams > 0) && ok
	}
	return ok
}

func (r *reader) read(e *entry) (ok bool) {
	before := r.readouts
	got, err := e.Read(context.Background(), r)
	r.logf(r.Name, "%v: %d telegrams, %v", e.Address, len(got), err)
	if err != nil {
		r.expect(got == nil, nil, "telegrams came with an error")
		return false
	}
	r.whole++
	r.expect(len(got) == e.telegrams, nil, fmt.Sprintf("a readout has %d telegrams of %d", len(got), e.telegrams))
	for n, t := range got {
		r.expect(t.Identity == e.identity, nil, "a telegram is another meter's")
		r.expect(len(t.Records) == 1 && bytes.Equal(t.ManufacturerData, filler(n)), nil, "a telegram is damaged or out of order")
		if r.err == nil {
			r.expect(t.Records[0].VIF[0] == byte(n), nil, "a telegram is out of order")
			r.expect(bytes.Equal(t.Records[0].Data, got[0].Records[0].Data), nil, "the telegrams are of two readouts")
			r.expect(binary.LittleEndian.Uint32(t.Records[0].Data) > before, nil, "a readout is older than the call")
		}
	}
	return true
}

func (r *reader) sleep(d time.Duration) {
	r.after(d, r.resume)
	r.suspend(struct{}{})
}

// Exclusive implements [mbus.Link].
func (r *reader) Exclusive(_ context.Context, f func(core.Doer) error) error {
	for r.state != core.StateReady && r.err == nil {
		r.sleep(100 * ms)
	}
	r.sequence++
	defer r.owned.EndSequence(r.sequence)
	return f(r)
}

var errRunOver = errors.New("the run is over")

// Do implements [core.Doer].
func (r *reader) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	if r.err != nil {
		return dst, errRunOver
	}
	c.Receiver = r
	if err := r.rules.Prepare(&c); err != nil {
		return dst, err
	}
	ticket, err := r.owned.SubmitIn(r.sequence, &c, r.now, r.now.Add(11*time.Second))
	if err != nil {
		return dst, err
	}
	r.books.Queued++
	r.books.Pending++
	if r.strikes(cancel) && r.oneIn(4) {
		r.after(r.upTo(time.Second), func() { r.owned.Cancel(ticket) })
	}
	if !r.suspend(struct{}{}) {
		return dst, errRunOver
	}
	return append(dst, r.ending.Payload...), r.ending.Err
}

// Receive implements [core.Receiver].
func (r *reader) Receive(e core.Event) {
	r.count(e.Kind)
	r.checkCallback()
	if e.Last() {
		r.ending = e
		r.ending.Payload = bytes.Clone(e.Payload)
		r.after(r.lag(stall), r.resume)
	}
}

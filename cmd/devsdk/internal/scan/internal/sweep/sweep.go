//go:build linux

// Package sweep finds the registers and bits that a Modbus unit has. It only reads.
//
// A unit refuses a whole read for one bad address, so a run of addresses that exist takes a few
// requests, but each address that does not takes one of its own. A table is therefore sampled
// where makers begin their lists, and around whatever is found. Only a named range is tried at
// every address.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Tables are the four that a unit may have.
var Tables = []modbus.Table{modbus.Holding, modbus.Input, modbus.Coil, modbus.Discrete}

// Where lists begin. Each is tried with its successor, for makers who count from 1.
var (
	registerStarts = []int{0, 100, 1000, 40000, 30000, 200, 0x100, 2000, 3000, 0x1000, 4000, 5000, 10000}
	bitStarts      = []int{0, 100, 1000}

	// grids are for a table that refuses quickly.
	grids = []struct{ step, end int }{{10, 200}, {100, 3000}, {0x100, 0x1000}, {1000, 51000}, {0x1000, tableSize}}
)

var (
	sunSpecMarker = []uint16{0x5375, 0x6e53} // "SunS"
	sunSpecBases  = []int{40000, 0, 50000}
)

// secondReplyWait is how long a sweep listens for a second reply to its probe.
const secondReplyWait = 250 * time.Millisecond

// Config says what to sweep.
type Config struct {
	Unit uint8

	// Probe is a read that the unit answers, if only with an exception.
	Probe Area

	// Tables are sampled, and Ranges are tried at every address. Nothing else is read but Probe.
	Tables []modbus.Table
	Ranges []Area

	// The unit is given Timeout to reply, and up to Patience if it proves slow.
	Timeout, Patience time.Duration

	// Progress is called before each read.
	Progress func(next Area, requests, found int)
}

type sweep struct {
	Config
	reader  reader
	tables  []*explorer
	sunSpec bool
}

// Run sweeps a unit of a Modbus link that nothing else is using. If the context ends or the
// unit stops answering, it returns the cause along with what it has found.
func Run(ctx context.Context, dev *linux.Device, c Config) (Result, error) {
	shaper, ok := dev.Protocol().(proto.Shaper)
	if !ok {
		return Result{}, errors.New("a sweep needs a Modbus link")
	}
	s := sweep{Config: c}
	s.reader.wire = &wire{
		dev: dev, shaper: shaper, unit: c.Unit, timeout: c.Timeout, patience: c.Patience,
		lost: map[proto.Shape]bool{}, answering: true,
	}
	for _, name := range Tables {
		s.addTable(name)
	}
	err := s.run(ctx)
	return s.result(), err
}

// addTable adds one, if any of it is wanted.
func (s *sweep) addTable(name modbus.Table) {
	t := newTable(name)
	t.whole = slices.Contains(s.Tables, name)
	wanted := t.whole
	if t.whole {
		t.want(t.area(0, tableSize), false)
	}
	for _, r := range s.Ranges {
		if r.Table == name {
			t.want(r, true)
			wanted = true
		}
	}
	if wanted {
		s.tables = append(s.tables, &explorer{table: t, reader: &s.reader, report: s.report})
	}
}

func (s *sweep) table(name modbus.Table) *explorer {
	for _, e := range s.tables {
		if e.name == name {
			return e
		}
	}
	return nil
}

func (s *sweep) report(next Area) {
	found := 0
	for _, e := range s.tables {
		found += e.contents
	}
	s.Progress(next, s.reader.requests, found)
}

// run goes from the likeliest addresses to the least likely, since time may run out.
func (s *sweep) run(ctx context.Context) error {
	if err := s.checkAlone(ctx); err != nil {
		return err
	}
	if err := s.findSunSpec(ctx); err != nil || s.sunSpec {
		return err
	}
	for _, step := range []func(context.Context) error{s.tryProbe, s.tryStarts, s.tryRanges, s.tryGrids, s.prove} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkAlone refuses a unit that answers twice. A sweep's requests follow each other so closely
// that each second reply would pass for that of the next address.
//
// The first reply too many may be left from the search, so it takes another.
func (s *sweep) checkAlone(ctx context.Context) error {
	for range 2 {
		before := s.reader.strays()
		if err := s.anchor(ctx); err != nil {
			return err
		}
		if err := sleep.For(ctx, secondReplyWait); err != nil {
			return err
		}
		if s.reader.strays() == before {
			return nil
		}
	}
	return fmt.Errorf("unit %d answers each request twice: two devices may share that unit, so connect one at a time", s.Unit)
}

// anchor gives the wire its first anchor.
func (s *sweep) anchor(ctx context.Context) error {
	request, err := s.Probe.Request()
	for try := 0; try < anchorTries && err == nil; try++ {
		_, err = s.reader.send(ctx, request, s.Patience)
		switch {
		case len(s.reader.anchors) > 0:
			return nil
		case errors.Is(err, errSilent):
			err = s.reader.forget(ctx, []proto.Shape{s.reader.shaper.RequestShape(request)})
		case err == nil:
			err = sleep.For(ctx, busyPause<<try)
		}
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("unit %d is busy, or has stopped answering", s.Unit)
}

// findSunSpec spares the sweep a unit that can describe itself, unless ranges were named.
func (s *sweep) findSunSpec(ctx context.Context) error {
	e := s.table(modbus.Holding)
	if e == nil || len(s.Ranges) > 0 {
		return nil
	}
	for _, base := range sunSpecBases {
		got, err := e.read(ctx, e.area(base, len(sunSpecMarker)))
		s.sunSpec = slices.Equal(got.values, sunSpecMarker)
		if err != nil || s.sunSpec {
			return err
		}
	}
	return nil
}

func (s *sweep) tryProbe(ctx context.Context) error {
	if e := s.table(s.Probe.Table); e != nil {
		return e.explore(ctx, s.Probe.First, true)
	}
	return nil
}

func (s *sweep) tryStarts(ctx context.Context) error {
	for _, start := range registerStarts {
		for _, e := range s.tables {
			if e.name.HasBits() && !slices.Contains(bitStarts, start) {
				continue
			}
			// A table that has answered nothing may be one that wants pairs. Where that costs a
			// timeout to ask, the unit's other table is taken as a guide.
			alsoPair := !e.singles && (start == 0 || !e.isSilent() || !s.answersSingles())
			if err := tryBoth(ctx, e, start, alsoPair); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) answersSingles() bool {
	return slices.ContainsFunc(s.tables, func(e *explorer) bool { return e.singles && !e.name.HasBits() })
}

// tryBoth explores from a round address, and from its successor.
func tryBoth(ctx context.Context, e *explorer, at int, alsoPair bool) error {
	if err := e.explore(ctx, at, alsoPair); err != nil {
		return err
	}
	return e.explore(ctx, at+1, alsoPair)
}

func (s *sweep) tryRanges(ctx context.Context) error {
	for _, r := range s.Ranges {
		e := s.table(r.Table)
		for at := r.First; at < r.end(); at++ {
			if err := e.explore(ctx, at, !s.answersSingles()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) tryGrids(ctx context.Context) error {
	for _, grid := range grids {
		for _, e := range s.tables {
			for at := grid.step; at < grid.end && !e.name.HasBits() && !e.isSilent() && !e.isUnsupported(); at += grid.step {
				if err := tryBoth(ctx, e, at, !s.answersSingles()); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *sweep) prove(ctx context.Context) error {
	for _, e := range s.tables {
		if err := e.prove(ctx); err != nil {
			return err
		}
	}
	return nil
}

//go:build linux

package meterbus

import (
	"context"
	"slices"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/mbus"
)

// Meter says which meter of a bus to read.
type Meter struct {
	// Unit is its primary address, which counts if ID is empty.
	Unit uint8

	// ID is its identification number, such as "12345678", for secondary addressing.
	// [mbus.Address] has the forms of both.
	ID string
}

// String returns the form "unit 5" or "id 12345678".
func (m Meter) String() string { return mbus.Address(m).String() }

// NewSource returns the meter as a source for one device of a poller. The link must have been
// opened with [mbus.Protocol].
//
// The source has no points until its first readout. It has up to 2,048, and keeps those that
// the meter no longer sends, as invalid. Their [points.Point.Origin] has the meter's maker, id
// and medium, as in "KAM-12345678-04".
func (m Meter) NewSource(link *linux.Device) poll.Source {
	reader := &mbus.Reader{Address: mbus.Address(m)}
	return newSource(func(ctx context.Context) ([]mbus.Telegram, error) { return reader.Read(ctx, link) })
}

// maxHeld is how old a readout may be when its values are given, as of that moment.
const maxHeld = 2 * time.Second

// source is a [poll.Source]. A poller makes one call of it at a time.
type source struct {
	read     func(context.Context) ([]mbus.Telegram, error)
	occupant occupant
	catalog  *catalog

	// held is a readout that changed the points. The poller must ask for those before it takes
	// values, and a second readout would cost the bus seconds and the meter some of its battery.
	held *result
}

// result is what came of a readout.
type result struct {
	at       time.Time
	outcomes []outcome
	err      error
}

func newSource(read func(context.Context) ([]mbus.Telegram, error)) *source {
	return &source{read: read, catalog: newCatalog("")}
}

func (s *source) Points() []points.Point { return slices.Clone(s.catalog.points) }

// Read gives every point, since a meter sends them all whichever are due.
func (s *source) Read(ctx context.Context, _ []int, to *poll.Sink) error {
	held := s.held
	s.held = nil
	if held != nil && time.Since(held.at) <= maxHeld {
		return held.give(to)
	}
	readout, err := s.read(ctx)
	if err != nil {
		return err
	}
	r := &result{at: time.Now()}
	origin := originOf(readout[0].Identity)
	err = s.occupant.answered(origin, r.at)
	if err != nil {
		return err
	}
	if origin != s.catalog.origin {
		s.catalog = newCatalog(origin)
	}
	known := len(s.catalog.points)
	r.outcomes, r.err = s.catalog.take(readout)
	if len(s.catalog.points) > known {
		s.held = r
		to.PointsChanged()
		return nil
	}
	return r.give(to)
}

func (r *result) give(to *poll.Sink) error {
	entries := make([]poll.Entry, len(r.outcomes))
	for i, o := range r.outcomes {
		entries[i] = poll.Entry{Point: i, Value: o.value, Err: o.err}
	}
	to.PutAll(entries)
	return r.err
}

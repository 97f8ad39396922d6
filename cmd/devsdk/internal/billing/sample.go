//go:build linux

package billing

import (
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site/history"
)

// sample is a reading, with what its record says of it.
type sample struct {
	id       int64     // of the record
	recorded time.Time // the record's time
	at       time.Time // when it was read
	point    *history.Point
	quality  poll.Quality
	mark     history.Mark
	value    points.Value
	total    float64 // the value, for a counter
}

func newSample(record history.Record, r history.Reading) sample {
	s := sample{
		id: record.ID, recorded: record.Time, at: record.Time.Add(r.Offset),
		point: r.Point, quality: r.Quality, mark: r.Mark, value: r.Value(),
	}
	switch {
	case !s.good() || !r.Point.Counter:
	case s.value.Kind() == points.KindNumber:
		s.total = r.Float64()
	default:
		s.quality = poll.Invalid
	}
	return s
}

func (s *sample) good() bool { return s.quality == poll.Good }

// newest returns the latest time that any part of the value can be of. A formula has the time of
// its oldest input, and its others may be as new as its record.
func (s *sample) newest() time.Time {
	if s.point.Basis == 0 {
		return s.at
	}
	return later(s.at, s.recorded)
}

// distanceFrom returns that of the farthest part of the value.
func (s *sample) distanceFrom(t time.Time) time.Duration {
	return max(s.at.Sub(t).Abs(), s.newest().Sub(t).Abs())
}

// hole is why a period has no figure. It is empty if there is one.
type hole string

const (
	holeRunning     hole = "the period is still running"
	holeNoRecords   hole = "no records"
	holeNoStart     hole = "no reading at its start"
	holeNoEnd       hole = "no reading at its end"
	holeFell        hole = "the total fell"
	holeJumped      hole = "the total jumped"
	holeReset       hole = "the counter was reset"
	holeRedefined   hole = "the units or the resolution changed"
	holeOtherMeter  hole = "the meter was replaced"
	holeOtherBasis  hole = "the formula or its inputs changed"
	holeDisorder    hole = "the records are out of order"
	holeClockStep   hole = "the clock was set"
	holeUnconfirmed hole = "a total after a restart or a gap is not confirmed"
	holeTooLong     hole = "the increase has too many digits"
)

package meterbus

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

// maxPoints limits the points of one meter, those that it no longer sends included.
const maxPoints = 2048

var (
	errMissing   = errors.New("the meter's readout no longer has it")
	errOtherForm = errors.New("the meter now gives it in another unit or form")
	errTooMany   = fmt.Errorf("the meter has more than %d points, and the rest are left out", maxPoints)
)

// catalog has the points that one meter has shown. It only grows, so that a record which comes
// and goes does not change the list each time.
type catalog struct {
	origin    string
	points    []points.Point
	index     map[string]int // by name
	namesakes namesakes
}

func newCatalog(origin string) *catalog {
	return &catalog{origin: origin, index: map[string]int{}, namesakes: namesakes{}}
}

// outcome is a point's value, or why it has none.
type outcome struct {
	value points.Value
	err   error
}

// take adds the new points of a readout, and returns an outcome for each point of the catalog.
// The error says that some did not fit, and leaves the outcomes valid.
func (c *catalog) take(readout []mbus.Telegram) ([]outcome, error) {
	records, confused := c.namesakes.number(recordEntries(readout))
	outcomes := make([]outcome, len(c.points))
	for i := range outcomes {
		outcomes[i].err = errMissing
		if confused[c.points[i].Name] {
			outcomes[i].err = errNamesakes
		}
	}
	var err error
	for _, e := range append(headerEntries(readout), separateErrors(records)...) {
		i, known := c.index[e.point.Name]
		switch {
		case known && e.err == nil && (c.points[i].Unit != e.point.Unit || c.points[i].Type != e.point.Type):
			outcomes[i] = outcome{err: errOtherForm}
		case known:
			outcomes[i] = outcome{e.value, e.err}
		case len(c.points) == maxPoints:
			err = errTooMany
		default:
			e.point.Origin = c.origin
			c.index[e.point.Name] = len(c.points)
			c.points = append(c.points, e.point)
			outcomes = append(outcomes, outcome{e.value, e.err})
		}
	}
	return outcomes, err
}

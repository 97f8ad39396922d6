//go:build linux

package registers

import (
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// mostPasses bounds a look. Results change some milliseconds apart at the least, and a pass
// takes microseconds, so a third one is already rare.
const mostPasses = 16

// look takes the readings of some rows as they were at one moment, at a cost that does not
// grow with the map. It goes over them until a whole pass finds that none has changed.
type look struct {
	results  *poll.Device
	readings []poll.Reading
}

// at returns a reading for each row. They are valid until the next call.
func (l *look) at(rows []*row) ([]poll.Reading, error) {
	l.readings = l.readings[:0]
	for range rows {
		l.readings = append(l.readings, poll.Reading{})
	}
	for range mostPasses {
		if !l.renew(rows) {
			return l.readings, nil
		}
	}
	return nil, modbus.ServerDeviceBusy
}

func (l *look) renew(rows []*row) (changed bool) {
	for k, row := range rows {
		r, _ := l.results.Reading(row.Name) // which every row has
		last := &l.readings[k]
		changed = changed || last.Point == nil || r.Quality != last.Quality || r.Value != last.Value
		*last = r
	}
	return changed
}

package meterbus

import (
	"fmt"
	"time"

	"github.com/devsdk/devsdk/proto/mbus"
)

// When another meter answers at an address, either the first has been replaced or the two
// share the address. In the second case nothing says which is meant, so neither is believed.
const (
	readoutsToSettle = 3                // in a row, by the same meter
	aloneToSettle    = 15 * time.Minute // in addition, once meters have answered by turns
)

// originOf names a meter. It leaves out the version, which new firmware may change. Histories
// store the result, so its form must stay.
func originOf(meter mbus.Identity) string {
	return fmt.Sprintf("%v-%v-%02X", meter.Manufacturer, meter.ID, uint8(meter.Medium))
}

// occupant decides which meter is the one at an address. Meters are known by their origins.
type occupant struct {
	settled  string // the one that is believed
	replaced string // the one that was before it

	latest, rival string // the one that answered last, and the last other one
	readouts      int    // by latest, in a row
	since         time.Time
	state         occupancy
}

type occupancy uint8

const (
	occupancySettled occupancy = iota
	occupancyChanged           // another meter has answered, and only that one since
	occupancyShared            // meters have answered by turns
)

// answered records who gave a readout, and returns why it is not to be believed, or nil.
func (o *occupant) answered(meter string, now time.Time) error {
	if o.settled == "" {
		o.settled, o.latest = meter, meter
	}
	if meter != o.latest {
		if o.state == occupancySettled && meter != o.replaced {
			o.state = occupancyChanged
		} else {
			o.state = occupancyShared
		}
		o.latest, o.rival = meter, o.latest
		o.readouts, o.since = 0, now
	}
	if o.state == occupancySettled {
		return nil
	}
	o.readouts++
	switch {
	case o.state == occupancyShared && (o.readouts < readoutsToSettle || now.Sub(o.since) < aloneToSettle):
		return fmt.Errorf("the meters %s and %s answer by turns at this address", min(meter, o.rival), max(meter, o.rival))
	case o.readouts < readoutsToSettle:
		return fmt.Errorf("the meter %s answers in place of %s, and is not yet confirmed", meter, o.settled)
	}
	if meter != o.settled {
		o.settled, o.replaced = meter, o.settled
	}
	o.state = occupancySettled
	return nil
}

//go:build linux

package poll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// ErrMoved means that a [points.Landmark] has changed, so that the map no longer says where
// a point is.
var ErrMoved = errors.New("the device has changed since its map was made")

func movedError(l *points.Landmark) error {
	return fmt.Errorf("%w: %v no longer holds what it did", ErrMoved, l.Range())
}

func (d *modbusDevice) endMoved(l *points.Landmark, now time.Time) {
	d.moved(l, now)
	d.exchange.endStep().failed(movedError(l), now)
}

// moved ends the readings that rely on a landmark. Other points have probably moved too, and
// one may have landed where its own landmarks cannot tell. So if the map can be made again,
// no point is good or is written until it has been.
func (d *modbusDevice) moved(l *points.Landmark, now time.Time) {
	err := movedError(l)
	if d.config.Remap != nil && d.remap.outdated == nil {
		d.remap.outdated = err
		d.remap.hasten()
	}
	err = cmp.Or(d.remap.outdated, err)
	for _, i := range d.polled {
		relies := slices.Contains(d.config.Map.Point(i).Landmarks, l)
		if (relies || d.remap.outdated != nil) && d.discard(i, Unreachable, err, now) {
			d.markUpdated(i)
		}
		d.readSoon(i, now)
	}
}

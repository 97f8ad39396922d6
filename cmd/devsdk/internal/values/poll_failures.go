//go:build linux

package values

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/points/poll"
)

// placeOf returns the id of a reading's meter, or else its unit.
func placeOf(r *poll.Reading) string { return cmp.Or(r.Device, strconv.Itoa(int(r.Unit))) }

// failures holds the points whose latest reading was refused or unreachable.
type failures map[placedPoint]bool

type placedPoint struct{ place, name string }

func (f failures) update(readings []poll.Reading) {
	for _, r := range readings {
		if key := (placedPoint{placeOf(&r), r.Point.Name}); r.Quality == poll.Refused || r.Quality == poll.Unreachable {
			f[key] = true
		} else {
			delete(f, key)
		}
	}
}

// err gives the exit status. The readings have already said what went wrong.
func (f failures) err() error {
	if len(f) > 0 {
		return cli.ErrReported
	}
	return nil
}

// isMute reports whether a device that names its own points has failed to. It has no readings
// that could say why.
func isMute(d *poll.Device) bool { return whyMute(d) != nil }

func whyMute(d *poll.Device) error {
	if d.Map().Len() > 0 {
		return nil
	}
	return d.Status().SourceErr
}

// reportMute says on stderr why devices are mute, once for each, until stop is called.
func reportMute(devices []*poll.Device) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reporter sync.WaitGroup
	reporter.Go(func() {
		left, last := slices.Clone(devices), false
		for ticks := time.Tick(redrawEvery); len(left) > 0 && !last; {
			select {
			case <-ticks:
			case <-ctx.Done():
				last = true
			}
			left = slices.DeleteFunc(left, func(d *poll.Device) bool {
				err := whyMute(d)
				if err != nil {
					cli.Warn(err)
				}
				return err != nil || d.Map().Len() > 0
			})
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

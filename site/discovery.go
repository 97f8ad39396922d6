//go:build linux

package site

import (
	"context"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/points/poll"
)

// The pause between attempts at discovery doubles from the first to the longest.
const firstPause, longestPause = time.Second, 30 * time.Second

// discover tries until the device is being polled, or is stopped.
func (s *Site) discover(d *Device, known poll.Config) {
	log := s.log.With("device", d.Name)
	failures := logthrottle.New(log)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		tooEarly := d.Link.isConnecting()
		err := d.Link.inTurn(d.running, func(ctx context.Context) error {
			c := known
			if err := c.Setup.Run(ctx); err != nil {
				return err
			}
			if err := d.config.Discover.Discover(ctx, d.Link.device(), &c, log); err != nil {
				c.Setup.Observe(err)
				return err
			}
			if c.Source != nil && len(d.config.Setup) == 0 {
				c.Setup = nil // which was only the link's, and is for Modbus units
			}
			return s.poll(d, c)
		})
		if d.running.Err() != nil {
			return
		}
		if err == nil {
			break
		}
		err = fmt.Errorf("%w: %w", errNotStarted, err)
		if !tooEarly { // or else formulas would take their defaults at each start
			s.poller.Absent(d.Name, err)
		}
		if err.Error() != d.Err().Error() {
			d.polling.Store(&polling{err: err})
			s.changed(d)
			failures.Warn("discovery failed, and will be tried again", "cause", err)
		}
		if d.Link != nil && !d.Link.Device.Up() {
			pause = firstPause // since such an attempt sends nothing
		}
		if sleep.For(d.running, pause) != nil {
			return
		}
	}
	s.changed(d)
	log.Info("found the device's points", "points", len(d.Readings(nil)))
}

// inTurn calls discover when no other is under way on the link, and for as long as the link
// stays up. With no link it calls it at once.
func (l *Link) inTurn(ctx context.Context, discover func(context.Context) error) error {
	if l == nil {
		return discover(ctx)
	}
	select {
	case l.discovering <- struct{}{}:
		defer func() { <-l.discovering }()
	case <-ctx.Done():
		return ctx.Err()
	}
	up := l.Device.UntilDown()
	if up.Err() != nil {
		return l.downError()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	err := discover(ctx)
	if err != nil && up.Err() != nil {
		return l.downError()
	}
	return err
}

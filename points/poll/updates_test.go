//go:build linux

package poll_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// slowSource gives its one value after a delay.
type slowSource time.Duration

func (slowSource) Points() []points.Point { return []points.Point{{Name: "one"}} }

func (s slowSource) Read(_ context.Context, _ []int, to *poll.Sink) error {
	time.Sleep(time.Duration(s))
	to.Put(0, points.IntValue(1))
	return nil
}

func TestOnlyABusyPollerLetsUpdatesGather(t *testing.T) {
	const ms = time.Millisecond
	// Ten devices answer together, two more in the same 10 ms, and one alone.
	delays := []time.Duration{ms, ms, ms, ms, ms, ms, ms, ms, ms, ms, 3 * ms, 7 * ms, 25 * ms}
	for name, c := range map[string]struct {
		options poll.Options
		every   time.Duration
		source  bool
		putOff  []time.Duration // when the updates came that did not come at once
	}{
		"units":          {every: 100 * ms, putOff: []time.Duration{10 * ms, 10 * ms}},
		"a short period": {every: 99 * ms},
		"a log":          {every: 100 * ms, options: poll.Options{EveryReading: true}},
		"sources":        {every: 100 * ms, source: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var links []*linux.Device
				for _, delay := range delays {
					m := newMeter(t, linux.Options{}, func(request) loopback.Response { return loopback.Response{Delay: delay} })
					links = append(links, m.link)
				}
				p := newPoller(t, c.options)
				for i, link := range links {
					config := poll.Config{Map: mapOf(t, at(1)), Every: c.every}
					if c.source {
						config = poll.Config{Source: slowSource(delays[i]), Every: c.every}
					}
					add(t, p, link, config)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 50*ms)
				defer cancel()
				start, updates := time.Now(), 0
				var putOff []time.Duration
				for _, readings := range p.Updates(ctx) {
					updates++
					if time.Since(readings[0].Time) > 0 {
						putOff = append(putOff, time.Since(start))
					}
				}
				assert.Equal(t, len(delays), updates)
				assert.Equal(t, c.putOff, putOff)
			})
		})
	}
}

func TestTheUpdateOfAWriteDoesNotGather(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeter(t, linux.Options{}, nil)
		p := newPoller(t, poll.Options{})
		for range 10 {
			add(t, p, newMeter(t, linux.Options{}, nil).link, poll.Config{Map: mapOf(t, at(1))})
		}
		writable := []points.Point{{Name: "limit", Address: holding(0), Access: points.ReadWrite}}
		d := add(t, p, m.link, poll.Config{Map: mapOf(t, writable)})
		value := points.UintValue(7)
		time.AfterFunc(3*time.Millisecond, func() { // once the first polls have made the poller busy
			_, err := d.Write(t.Context(), "limit", value)
			assert.NoError(t, err)
		})
		for _, readings := range p.Updates(t.Context()) {
			if readings[0].Value == value {
				assert.Zero(t, time.Since(readings[0].Time))
				break
			}
		}
		synctest.Wait()
	})
}

//go:build linux

package history

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// headStart is how long devices may have been polled when their site starts its outputs. An older
// reading was made before a reload, and belongs to the history that ran then.
const headStart = 5 * time.Second

// sampler takes records. It never waits for the disk.
type sampler struct {
	history *History
	view    *site.View
	clock   clock

	since time.Time // what was read before this is in no record
	next  time.Time // the time of day of the next tick

	state  *site.State // to whose devices tracks has been cut down
	tracks map[*site.Device]*track

	// Buffers for one record.
	readings []poll.Reading
	data     []byte
}

func (h *History) sample(ctx context.Context, view *site.View) {
	s := &sampler{history: h, view: view, clock: newClock(h.timeOfDay), since: time.Now().Add(-headStart), tracks: map[*site.Device]*track{}}
	if h.config.Every == EachCycle {
		s.followCycles(ctx)
	} else {
		s.followClock(ctx, h.config.Every)
	}
}

func (s *sampler) followCycles(ctx context.Context) {
	for devices := range s.view.Cycles(ctx) {
		now, _ := s.now()
		for _, d := range devices {
			s.take(d, now)
		}
		// A record's time is in milliseconds, and the next must have another.
		time.Sleep(time.Millisecond - time.Since(now.steady))
	}
}

func (s *sampler) followClock(ctx context.Context, every time.Duration) {
	s.next = s.clock.seen.wall.Truncate(every).Add(every)
	// It looks each second, so that it follows a step of the clock in good time.
	for sleep.For(ctx, min(s.next.Sub(s.clock.timeOfDay(time.Now())), time.Second)) == nil {
		now, _ := s.keepInStep(every)
		if now.wall.Before(s.next) {
			continue
		}
		tick := now.wall.Truncate(every)
		s.next = tick.Add(every)
		// After a long stall, what has been read is no longer of the tick's time.
		if late := now.wall.Sub(tick); late <= max(every/2, time.Second) {
			s.takeAll(ctx, instant{now.steady.Add(-late), tick}, every)
		}
	}
}

// keepInStep reads the clock. After a leap, which is a step too large for the ticks to go on
// as they were, it starts them afresh.
func (s *sampler) keepInStep(every time.Duration) (now instant, leapt bool) {
	now, step := s.now()
	if step.Abs() <= min(every/2, leastOffset) {
		return now, false
	}
	s.next = now.wall.Truncate(every).Add(every)
	// A suspend looks the same as a leap forward, and readings then seem younger than they are.
	if step > 0 {
		s.since = now.steady
		for _, t := range s.tracks {
			t.leaveOutBefore(now.steady)
		}
	}
	return now, true
}

// takeAll takes each device's record as soon as the polls that were due at the tick have ended,
// and at the latest halfway to the next tick.
func (s *sampler) takeAll(ctx context.Context, tick instant, every time.Duration) {
	// A poll that is on the clock may be due a little after the tick, if the clock has been nudged.
	due := tick.steady.Add(min(every/10, 100*time.Millisecond))
	waiting := slices.Clone(s.view.State().Devices)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		left := time.Until(tick.steady.Add(every / 2))
		waiting = slices.DeleteFunc(waiting, func(d *site.Device) bool {
			if left > 0 && ctx.Err() == nil && d.Due(due) {
				return false
			}
			s.take(d, tick)
			return true
		})
		if len(waiting) == 0 {
			return
		}
		_ = sleep.For(ctx, min(pause, left))
		if _, leapt := s.keepInStep(every); leapt {
			return
		}
	}
}

// now also returns by how much the clock has been set since the last call.
func (s *sampler) now() (instant, time.Duration) {
	now, step := s.clock.look()
	if step.Size != 0 {
		s.view.Log().Warn("the clock was set", "by", step.Size.Round(time.Second))
		s.history.addStep(step)
	}
	return now, step.Size
}

// take queues a record of a device, unless nothing of it has been read since the last.
func (s *sampler) take(d *site.Device, at instant) {
	s.readings = d.Readings(s.readings[:0])
	if len(s.readings) == 0 {
		return
	}
	t := s.trackOf(d)
	var news bool
	s.data, news = t.appendData(s.data[:0], s.readings, at.steady)
	if news {
		s.history.add(Record{Time: at.wall.UTC().Truncate(time.Millisecond), Layout: t.layout, data: bytes.Clone(s.data)})
	}
}

// trackOf returns one that fits the readings which have just been taken from a device.
func (s *sampler) trackOf(d *site.Device) *track {
	if state := s.view.State(); state != s.state {
		s.state = state
		s.dropTracksBut(state.Devices)
	}
	old := s.tracks[d]
	if old != nil && old.fits(s.readings) {
		return old
	}
	t := newTrack(d.Name, s.readings, s.since)
	if old != nil {
		t.goOnFrom(old)
	}
	s.tracks[d] = t
	return t
}

func (s *sampler) dropTracksBut(devices []*site.Device) {
	stays := make(map[*site.Device]bool, len(devices))
	for _, d := range devices {
		stays[d] = true
	}
	maps.DeleteFunc(s.tracks, func(d *site.Device, _ *track) bool { return !stays[d] })
}

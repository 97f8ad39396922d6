//go:build linux

package poll_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

var errSourceFault = errors.New("no answer")

// fakeSource holds a value for each point. By default a Read gives those that are due.
type fakeSource struct {
	t     *testing.T
	read  func(ctx context.Context, due []int, to *poll.Sink) error
	write func(point int, v points.Value) error

	calling atomic.Bool

	mu     sync.Mutex
	list   []points.Point
	values map[int]points.Value
	dues   [][]int
	sink   *poll.Sink
	writes int
}

// newFakeSource returns one whose points are writable numbers, each with the value 1.
func newFakeSource(t *testing.T, names ...string) *fakeSource {
	f := &fakeSource{t: t, values: map[int]points.Value{}}
	f.read = f.give
	f.write = f.set
	for i, name := range names {
		f.list = append(f.list, points.Point{Name: name, Access: points.ReadWrite})
		f.values[i] = points.IntValue(1)
	}
	return f
}

func (f *fakeSource) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeSource) enter(do func()) (leave func()) {
	assert.False(f.t, f.calling.Swap(true), "two calls at once")
	f.locked(do)
	return func() { f.calling.Store(false) }
}

func (f *fakeSource) Points() (list []points.Point) {
	defer f.enter(func() { list = f.list })()
	return list
}

func (f *fakeSource) Read(ctx context.Context, due []int, to *poll.Sink) error {
	defer f.enter(func() { f.dues, f.sink = append(f.dues, due), to })()
	return f.read(ctx, due, to)
}

func (f *fakeSource) Write(_ context.Context, point int, v points.Value) error {
	defer f.enter(func() { f.writes++ })()
	return f.write(point, v)
}

func (f *fakeSource) give(_ context.Context, due []int, to *poll.Sink) error {
	f.locked(func() {
		for _, i := range due {
			to.Put(i, f.values[i])
		}
	})
	return nil
}

func (f *fakeSource) set(point int, v points.Value) error {
	f.locked(func() { f.values[point] = v })
	return nil
}

func (f *fakeSource) reads() (dues [][]int) {
	f.locked(func() { dues = slices.Clone(f.dues) })
	return dues
}

func (f *fakeSource) latestSink() (to *poll.Sink) {
	f.locked(func() { to = f.sink })
	return to
}

func stayInRead(ctx context.Context, _ []int, _ *poll.Sink) error {
	<-ctx.Done()
	return ctx.Err()
}

// talk gives the first two points once a second.
func (f *fakeSource) talk(ctx context.Context, _ []int, to *poll.Sink) error {
	to.Talks(time.Second)
	for {
		select {
		case <-time.After(time.Second):
			f.locked(func() { to.PutAll([]poll.Entry{{Point: 0, Value: f.values[0]}, {Point: 1, Value: f.values[1]}}) })
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func startSource(t *testing.T, o poll.Options, c poll.Config) (*poll.Poller, *poll.Device) {
	p := poll.New(o)
	t.Cleanup(p.Close)
	d, err := p.Add(nil, c)
	require.NoError(t, err)
	synctest.Wait()
	return p, d
}

// passFakeTime is for tests under synctest.
func passFakeTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inShort gives each reading's value, or else its quality.
func inShort(readings []poll.Reading) string {
	var words []string
	for _, r := range readings {
		if r.Quality == poll.Good {
			words = append(words, r.Point.Name+"="+r.Value.String()+r.Label)
		} else {
			words = append(words, r.Point.Name+":"+r.Quality.String()+r.Value.String())
		}
	}
	return strings.Join(words, " ")
}

func requireShows(t *testing.T, d *poll.Device, want string) {
	t.Helper()
	require.Equal(t, want, inShort(d.Readings(nil)))
}

func TestSourceValuesAreHeldAgainstTheirPoints(t *testing.T) {
	n, text := points.FloatValue, points.TextValue
	for _, c := range []struct {
		point points.Point
		put   points.Value
		want  string
	}{
		{points.Point{}, n(-70000.25), "=-70000.25"},
		{points.Point{}, points.UintValue(1<<64 - 1), "=18446744073709551615"},
		{points.Point{Address: modbus.Address{Table: modbus.Coil}}, n(2), "=2"},
		{points.Point{Type: points.Bool}, points.BoolValue(true), "=true"},
		{points.Point{Type: points.String}, text("a long text"), "=a long text"},
		{points.Point{Labels: []points.Label{{Raw: n(-1), Text: "off"}}}, n(-1), "=-1off"},
		{points.Point{}, points.Value{}, ":invalid"},
		{points.Point{}, text("1"), ":invalid"},
		{points.Point{}, points.BoolValue(true), ":invalid"},
		{points.Point{Type: points.Bool}, n(1), ":invalid"},
		{points.Point{Type: points.String}, n(1), ":invalid"},
		{points.Point{Type: points.Int32}, n(1.5), ":invalid"},
		{points.Point{Type: points.Float32}, n(1e300), ":invalid"},
		{points.Point{Type: points.Float32}, n(float64(float32(0.1))), "=0.1"},
		{points.Point{Type: points.Float32, Invalid: []points.Value{n(-999.9)}}, n(float64(float32(-999.9))), ":invalid"},
		{points.Point{Invalid: []points.Value{n(-999.9)}}, n(-999.9), ":invalid"},
		{points.Point{Min: n(0), Max: n(100)}, n(201), ":invalid"},
		{points.Point{Counter: true}, n(0.5), ":invalid"},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFakeSource(t, "p")
			c.point.Name = "p"
			f.list[0] = c.point
			_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
			f.latestSink().Put(0, c.put)
			f.latestSink().Put(-1, n(7))
			f.latestSink().Put(1, n(7))
			requireShows(t, d, "p"+c.want)
			f.latestSink().Fail(0, poll.Good, nil)
			requireShows(t, d, "p:unreachable")
		})
	}
}

func TestSourceConfigsThatCannotWorkAreRefused(t *testing.T) {
	f, scaled := newFakeSource(t, "a"), newFakeSource(t, "a")
	scaled.list[0].Multiplier = points.IntValue(10)
	require.NoError(t, poll.Check(nil, poll.Config{Source: f}))
	for i, c := range []poll.Config{
		{Source: f, Map: &points.Map{}},
		{Source: f, Limits: &points.Limits{}},
		{Source: f, WriteMultiple: true},
		{Source: f, Only: func(*points.Point) bool { return false }},
		{Source: scaled},
		{Source: newFakeSource(t, "a", "a")},
		{Unit: 1, Map: &points.Map{}},
	} {
		require.ErrorIs(t, poll.Check(nil, c), core.ErrInvalid, i)
	}
}

func TestSourceIsAskedOnceForAllThatIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b", "c")
		f.list[1].Every = 2 * time.Second
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 3}, poll.Config{Source: f, Only: func(p *points.Point) bool { return p.Name != "c" }})
		passFakeTime(time.Minute) // a log waits for its consumer
		require.Len(t, f.reads(), 1)
		var log []string
		for _, readings := range p.Updates(t.Context()) {
			log = append(log, inShort(readings))
		}
		require.Equal(t, []string{"a=1 b=1", "a=1 b=1", "a=1"}, log)
		require.Equal(t, [][]int{{0, 1}, {0, 1}, {0}}, f.reads())
	})
}

func TestSourceThatFailsIsRetriedAndDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b")
		f.read = func(_ context.Context, _ []int, to *poll.Sink) error {
			to.Put(0, points.IntValue(1))
			return errSourceFault
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Millisecond, Retries: 1})
		require.Equal(t, [][]int{{0, 1}, {1}}, f.reads())
		requireShows(t, d, "a=1 b:unreachable")
		require.ErrorIs(t, d.Readings(nil)[1].Err, errSourceFault)
		require.ErrorIs(t, d.Status().SourceErr, errSourceFault)
		passFakeTime(time.Second)
		require.Len(t, f.reads(), 22)
	})
}

func TestSourceValuesAgeByTheirPeriodHoweverLongAReadHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			switch len(f.reads()) {
			case 1:
				return f.give(ctx, due, to)
			case 2:
				return nil
			case 3:
				time.Sleep(time.Hour)
				return f.give(ctx, due, to)
			}
			return stayInRead(ctx, due, to)
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		for range 2 {
			passFakeTime(2900 * time.Millisecond)
			requireShows(t, d, "a=1")
			passFakeTime(100 * time.Millisecond)
			requireShows(t, d, "a:unreachable")
			passFakeTime(time.Hour - time.Second)
		}
	})
}

func TestSourceThatTalksHasItsCyclesAsTheyCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFakeSource(t, "a", "b", "never"), time.Now()
		f.read = f.talk
		p, _ := startSource(t, poll.Options{EveryReading: true, Cycles: 2}, poll.Config{Source: f})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var log []string
		for _, readings := range p.Updates(ctx) {
			log = append(log, fmt.Sprint(time.Since(start).Round(100*time.Millisecond), " ", inShort(readings)))
		}
		require.Equal(t, []string{"1s a=1 b=1", "2s a=1 b=1"}, log)
		require.NoError(t, ctx.Err())
		synctest.Wait()
		require.False(t, f.calling.Load())
	})
}

func TestSourcePointsChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t)
		f.read = stayInRead
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		change := func(names ...string) {
			old := f.latestSink()
			f.locked(func() { f.list = newFakeSource(t, names...).list })
			old.PointsChanged()
			old.Put(0, points.IntValue(666))
			passFakeTime(200 * time.Millisecond)
			old.Put(0, points.IntValue(666))
		}
		change("a", "b")
		f.latestSink().Put(0, points.IntValue(1))
		f.latestSink().Put(1, points.IntValue(2))
		change("b", "c", "a")
		requireShows(t, d, "b=2 c:unreachable a=1")

		change("b", "b")
		f.latestSink().Put(0, points.IntValue(666))
		requireShows(t, d, "b:unreachable c:unreachable a:unreachable")
		require.ErrorContains(t, d.Readings(nil)[0].Err, "same name")
		change("d")
		require.Equal(t, [][]int{nil, {0, 1}, {0, 1, 2}, nil, {0}}, f.reads())
	})
}

func TestSourceIsWaitedForByRemoveAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return f.give(ctx, due, to)
		}
		p, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		p.Remove(d)
		require.False(t, f.calling.Load())
		requireShows(t, d, "a:unreachable")
		_, err := p.Add(nil, poll.Config{Source: f})
		require.NoError(t, err)
		synctest.Wait()
		require.True(t, f.calling.Load())
		p.Close()
		require.False(t, f.calling.Load())
	})
}

func TestSourceWriteOutcomes(t *testing.T) {
	value := points.FloatValue(-70000.5)
	for name, c := range map[string]struct {
		prepare func(*fakeSource)
		outcome poll.Outcome
		err     error
		writes  int
		shows   string
	}{
		"plain":         {func(*fakeSource) {}, poll.WriteVerified, nil, 1, "a=-70000.5"},
		"below its min": {func(f *fakeSource) { f.list[0].Min = points.IntValue(0) }, poll.WriteNotSent, core.ErrInvalid, 0, "a=1"},
		"not whole":     {func(f *fakeSource) { f.list[0].Type = points.Int64 }, poll.WriteNotSent, core.ErrInvalid, 0, "a=1"},
		"read-only":     {func(f *fakeSource) { f.list[0].Access = points.ReadOnly }, poll.WriteNotSent, core.ErrInvalid, 0, "a=1"},
		"declined": {func(f *fakeSource) {
			f.write = func(int, points.Value) error { return core.ErrInvalid }
		}, poll.WriteNotSent, core.ErrInvalid, 1, "a=1"},
		"lost": {func(f *fakeSource) {
			f.write = func(int, points.Value) error { return errSourceFault }
		}, poll.WriteUnknown, errSourceFault, 1, "a=1"},
		"reply lost": {func(f *fakeSource) {
			f.write = func(i int, v points.Value) error { return errors.Join(f.set(i, v), errSourceFault) }
		}, poll.WriteVerified, nil, 1, "a=-70000.5"},
		"late": {func(f *fakeSource) {
			f.write = func(i int, v points.Value) error {
				time.AfterFunc(time.Second, func() { _ = f.set(i, v) })
				return nil
			}
		}, poll.WriteVerified, nil, 1, "a=-70000.5"},
		"pushed": {func(f *fakeSource) {
			f.write = func(i int, v points.Value) error {
				f.read = func(context.Context, []int, *poll.Sink) error { return nil }
				time.AfterFunc(time.Second, func() { f.latestSink().Put(i, v) })
				return nil
			}
		}, poll.WriteVerified, nil, 1, "a=-70000.5"},
		"points change": {func(f *fakeSource) {
			f.write = func(int, points.Value) error {
				f.latestSink().PointsChanged()
				return nil
			}
		}, poll.WriteUnknown, poll.ErrMoved, 1, "a:unreachable"},
		"ignored": {func(f *fakeSource) {
			f.write = func(int, points.Value) error { return nil }
		}, poll.WriteDiffers, nil, 1, "a=1"},
		"not read back": {func(f *fakeSource) {
			f.write = func(int, points.Value) error {
				f.read = stayInRead
				return nil
			}
		}, poll.WriteUnknown, nil, 1, "a:unreachable"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFakeSource(t, "a")
				c.prepare(f)
				_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Hour})
				result, err := d.Write(t.Context(), "a", value)
				require.Equal(t, c.outcome, result.Outcome)
				require.Equal(t, c.outcome == poll.WriteVerified, err == nil, err)
				if c.err != nil {
					require.ErrorIs(t, err, c.err)
				}
				require.Equal(t, c.writes, f.writes)
				requireShows(t, d, c.shows)
			})
		})
	}
}

func TestSourceWithNoWriteRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, d := startSource(t, poll.Options{}, poll.Config{Source: struct{ poll.Source }{newFakeSource(t, "a")}})
		_, err := d.Write(t.Context(), "a", points.IntValue(2))
		require.ErrorIs(t, err, core.ErrInvalid)
	})
}

func TestSourceWriteWaitsForAReadWhoseValueThenCountsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.list[0].Counter = true
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			time.Sleep(500 * time.Millisecond)
			assert.NoError(t, ctx.Err())
			return f.give(ctx, due, to)
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Hour})
		early := f.latestSink()
		_, err := d.Write(t.Context(), "a", points.IntValue(0))
		require.NoError(t, err)
		early.Put(0, points.IntValue(1))
		requireShows(t, d, "a=0")
	})
}

func TestSourceThatTalksIsInterruptedForAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b")
		f.read = f.talk
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, err := d.Write(ctx, "b", points.IntValue(2))
		require.NoError(t, err)
		passFakeTime(time.Minute)
		requireShows(t, d, "a=1 b=2")
	})
}

func TestSourceIsStillPolledInAFloodOfWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b")
		f.write = func(i int, v points.Value) error {
			time.Sleep(20 * time.Millisecond)
			return f.set(i, v)
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for range 100 {
					_, err := d.Write(t.Context(), "a", points.IntValue(2))
					assert.NoError(t, err)
				}
			})
		}
		writers.Wait()
		requireShows(t, d, "a=2 b=1")
	})
}

func TestSourcesShareALinkWithModbus(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
	link := testrig.Open(t, peer.Address(), linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: time.Minute})
	p := poll.New(poll.Options{})
	defer p.Close()
	m, err := points.NewMap([]points.Point{{Name: "a", Address: modbus.Address{Table: modbus.Holding}}})
	require.NoError(t, err)

	var inRead, hang, hung atomic.Bool
	request, _ := modbus.AppendRead(nil, modbus.Address{Table: modbus.Holding}, 1)
	f, g := newFakeSource(t, "a"), newFakeSource(t, "a")
	f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
		assert.False(t, inRead.Swap(true), "two sources at once")
		defer inRead.Store(false)
		if hang.Load() {
			hung.Store(true)
			return stayInRead(ctx, due, to)
		}
		to.Put(0, points.IntValue(1))
		_, err := link.Do(ctx, core.Command{Unit: 1, Payload: request}, nil)
		return err
	}
	g.read = f.read
	var devices []*poll.Device
	for _, c := range []poll.Config{{Unit: 1, Map: m}, {Source: f}, {Source: g}} {
		c.Every = poll.BackToBack
		d, err := p.Add(link, c)
		require.NoError(t, err)
		devices = append(devices, d)
	}
	goesOn := func(d *poll.Device) {
		until := d.Status().Cycles + 20
		testrig.Until(t, "the device has had its turns", func() bool { return d.Status().Cycles >= until })
	}
	for _, d := range devices {
		goesOn(d)
	}
	hang.Store(true)
	testrig.Until(t, "a read hangs", hung.Load)
	goesOn(devices[0])
}

func TestSourceOnALinkThatIsDownIsUnreachable(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{})
	link := testrig.Open(t, peer.Address(), linux.Options{ReplyTimeout: 50 * time.Millisecond, MaxBackoff: 10 * time.Millisecond})
	p := poll.New(poll.Options{})
	defer p.Close()
	f := newFakeSource(t, "a")
	d, err := p.Add(link, poll.Config{Source: f, Every: time.Hour})
	require.NoError(t, err)
	shows := func(want string) {
		testrig.Until(t, want, func() bool { return inShort(d.Readings(nil)) == want })
	}
	shows("a=1")
	peer.Vanish()
	shows("a:unreachable")
	result, err := d.Write(t.Context(), "a", points.IntValue(2))
	require.Error(t, err)
	require.Equal(t, poll.WriteNotSent, result.Outcome)
	require.NoError(t, peer.Return())
	shows("a=1")
}

func TestSourceWriteIsNeverRounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.list[0].Type = points.Float32
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		_, err := d.Write(t.Context(), "a", points.FloatValue(0.123456789123))
		require.ErrorIs(t, err, core.ErrInvalid)
		require.Zero(t, f.writes)
	})
}

func TestSourcePointThatIsNotPolledIsStillReadBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a", "b")
		p, d := startSource(t, poll.Options{}, poll.Config{Source: f, Only: func(p *points.Point) bool { return p.Name == "a" }})
		_, err := d.Write(t.Context(), "b", points.IntValue(2))
		require.NoError(t, err)
		f.read = func(context.Context, []int, *poll.Sink) error { return nil }
		result, _ := d.Write(t.Context(), "b", points.IntValue(2))
		require.Equal(t, poll.WriteUnknown, result.Outcome, "what was read before the write proves nothing")
		require.Len(t, nextUpdate(t, p), 1)
	})
}

func TestSourceWriteKeepsItsOutcomeWhenTheDeviceIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFakeSource(t, "a"), time.Now()
		f.write = func(int, points.Value) error { return nil }
		p, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		time.AfterFunc(50*time.Millisecond, func() { p.Remove(d) })
		result, _ := d.Write(t.Context(), "a", points.IntValue(2))
		require.Equal(t, poll.WriteDiffers, result.Outcome)
		require.Less(t, time.Since(start), time.Second)
	})
}

func TestSourceThatStopsAnsweringLosesItsSlowPointsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone atomic.Bool
		f := newFakeSource(t, "power", "serial")
		f.list[1].Every = time.Hour
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			if gone.Load() {
				return errSourceFault
			}
			return f.give(ctx, due, to)
		}
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		gone.Store(true)
		passFakeTime(time.Second)
		requireShows(t, d, "power:unreachable serial:unreachable")

		require.NoError(t, f.set(1, points.IntValue(2))) // it has been replaced
		gone.Store(false)
		passFakeTime(time.Second)
		requireShows(t, d, "power=1 serial=2")
	})
}

func TestSourceIsAskedForItsPointsHoweverOftenItSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		_, d := startSource(t, poll.Options{}, poll.Config{Source: f, Every: time.Hour})
		f.locked(func() { f.list = []points.Point{{Name: "b"}} })
		for range 20 {
			f.latestSink().PointsChanged()
			passFakeTime(50 * time.Millisecond)
		}
		require.Equal(t, "b", d.Map().Point(0).Name)
	})
}

func TestSourceWhosePointsChangeInEachReadDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "a")
		f.read = func(_ context.Context, _ []int, to *poll.Sink) error {
			to.PointsChanged()
			return nil
		}
		startSource(t, poll.Options{}, poll.Config{Source: f})
		passFakeTime(time.Second)
		require.Len(t, f.reads(), 11)
	})
}

func TestPointsThatAreGoneDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t, "first")
		p, d := startSource(t, poll.Options{}, poll.Config{Source: f})
		for round := range 50 {
			var list []points.Point
			for i := range 100 {
				list = append(list, points.Point{Name: fmt.Sprint(round, "/", i), Counter: true})
				require.NoError(t, f.set(i, points.IntValue(1)))
			}
			f.locked(func() { f.list = list })
			f.latestSink().PointsChanged()
			passFakeTime(time.Second)
		}
		assert.Less(t, poll.Counters(d), 1500)
		updates := nextUpdate(t, p)
		assert.Less(t, len(updates), 1500)
		require.Equal(t, "48/99", updates[len(updates)-1].Point.Name)
	})
}

func TestSourceWriteNeverComesInsideAnotherSourcesRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		link, p := newMeter(t, linux.Options{ReplyTimeout: time.Second}, nil).link, newPoller(t, poll.Options{})
		// As on M-Bus, a meter is selected, and the selected one then answers.
		var selected atomic.Int64
		meter := func(id int64) *poll.Device {
			f := newFakeSource(t, "id")
			f.read = func(_ context.Context, _ []int, to *poll.Sink) error {
				selected.Store(id)
				time.Sleep(300 * time.Millisecond)
				to.Put(0, points.IntValue(selected.Load()))
				return nil
			}
			return add(t, p, link, poll.Config{Source: f, Every: time.Hour})
		}
		one := meter(1)
		passFakeTime(time.Second)
		two := meter(2)
		passFakeTime(100 * time.Millisecond)
		_, err := one.Write(t.Context(), "id", points.IntValue(1))
		require.NoError(t, err)
		requireShows(t, two, "id=2")
	})
}

func TestSourceWriteInterruptsAnotherSourceThatHangs(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		link, p := newMeter(t, linux.Options{ReplyTimeout: time.Second}, nil).link, newPoller(t, poll.Options{})
		hung := newFakeSource(t, "a")
		hung.read = stayInRead
		add(t, p, link, poll.Config{Source: hung})
		passFakeTime(time.Second)
		d := add(t, p, link, poll.Config{Source: newFakeSource(t, "a")})
		_, err := d.Write(t.Context(), "a", points.IntValue(2))
		require.NoError(t, err)
		p.Remove(d) // which does not wait for the other source
	})
}

func TestSourceOnASharedLinkIsNotKeptGoodByItsOwnSlowRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		link, p := newMeter(t, linux.Options{ReplyTimeout: time.Second}, nil).link, newPoller(t, poll.Options{})
		for range 10 {
			add(t, p, link, poll.Config{Map: mapOf(t, at(0)), Every: time.Hour})
		}
		f := newFakeSource(t, "a")
		f.read = func(ctx context.Context, due []int, to *poll.Sink) error {
			if len(f.reads()) > 1 {
				return stayInRead(ctx, due, to)
			}
			time.Sleep(time.Minute)
			return f.give(ctx, due, to)
		}
		d := add(t, p, link, poll.Config{Source: f})
		passFakeTime(time.Minute + 5*time.Second)
		requireShows(t, d, "a=1")
		passFakeTime(2 * time.Second)
		requireShows(t, d, "a:unreachable")
	})
}

func TestAQuickReconnectCostsASourceNoRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		link := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{})
		p := poll.New(poll.Options{})
		defer p.Close()
		f := newFakeSource(t, "a")
		d, err := p.Add(link, poll.Config{Source: f, Every: time.Hour})
		require.NoError(t, err)
		for range 5 {
			passFakeTime(5 * time.Minute)
			require.NoError(t, link.Recover())
		}
		passFakeTime(time.Minute)
		require.EqualValues(t, 6, link.Generation())
		requireShows(t, d, "a=1")
		require.Len(t, f.reads(), 1)
	})
}

// slowLog holds the owner up after a link has become ready, and before it is known to be up.
type slowLog struct{ slog.Handler }

func (h slowLog) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (slowLog) Enabled(context.Context, slog.Level) bool { return true }

func (slowLog) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "link is up" {
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

func TestALinkThatHasJustBecomeReadyIsNotDownToASource(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		loop, err := linux.NewLoop(linux.LoopOptions{Logger: slog.New(slowLog{slog.DiscardHandler})})
		require.NoError(t, err)
		defer loop.Close()
		link, err := loop.Open(testrig.Serve(t, loopback.Options{}).Address(), linux.Options{})
		require.NoError(t, err)
		passFakeTime(100 * time.Millisecond)
		require.Equal(t, core.StateReady, link.State())
		require.False(t, link.Up())

		p := poll.New(poll.Options{})
		defer p.Close()
		d, err := p.Add(link, poll.Config{Source: newFakeSource(t, "a"), Every: time.Hour})
		require.NoError(t, err)
		passFakeTime(time.Second)
		requireShows(t, d, "a=1")
	})
}

func TestASourceThatFailsBeforeItHasPointsIsSoonTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFakeSource(t)
		f.read = func(context.Context, []int, *poll.Sink) error { return errSourceFault }
		startSource(t, poll.Options{}, poll.Config{Source: f, Every: 24 * time.Hour})
		passFakeTime(65 * time.Second)
		require.Len(t, f.reads(), 3)
	})
}

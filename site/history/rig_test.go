//go:build linux

package history

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// meter is a source whose values a function gives. A test on virtual time begins at midnight.
type meter struct {
	points []points.Point
	value  func(point int) points.Value
	takes  time.Duration // to answer
	silent atomic.Bool
}

// stopwatch returns a meter whose points all give the seconds since midnight.
func stopwatch(list ...points.Point) *meter {
	return &meter{points: list, value: func(int) points.Value { return points.IntValue(secondOfDay(time.Now())) }}
}

func secondOfDay(t time.Time) int64 { return t.Unix() % (24 * 60 * 60) }

func (m *meter) Points() []points.Point { return m.points }

func (m *meter) Read(ctx context.Context, due []int, to *poll.Sink) error {
	if sleep.For(ctx, m.takes) != nil || m.silent.Load() {
		return errors.New("no answer")
	}
	for _, i := range due {
		to.Put(i, m.value(i))
	}
	return nil
}

func device(name string, m *meter, every time.Duration) site.DeviceConfig {
	return site.DeviceConfig{Name: name, Poll: poll.Config{Source: m, Every: every}}
}

// rig is a site that can be stopped and started again on one history file.
type rig struct {
	t       *testing.T
	config  Config
	devices []site.DeviceConfig
	shift   atomic.Int64 // of the time of day

	history *History
	site    *site.Site
}

// newRig has one device, "a", whose one point, "s", is a stopwatch that is read each second.
func newRig(t *testing.T, c Config) *rig {
	c.File = filepath.Join(t.TempDir(), "an odd?name #1%20.db")
	return &rig{t: t, config: c, devices: []site.DeviceConfig{device("a", stopwatch(points.Point{Name: "s"}), time.Second)}}
}

func (r *rig) start(others ...*taker) {
	r.history = New(r.config)
	r.history.timeOfDay = func(t time.Time) time.Time { return t.Round(0).Add(time.Duration(r.shift.Load())) }
	c := site.Config{Devices: r.devices, Outputs: []site.Output{r.history}}
	for _, o := range others {
		o.history = r.history
		c.Outputs = append(c.Outputs, o)
	}
	s, err := site.Start(r.t.Context(), c, linux.LoopOptions{})
	require.NoError(r.t, err)
	r.site = s
	r.t.Cleanup(func() { require.NoError(r.t, s.Close()) })
}

func (r *rig) stop() { require.NoError(r.t, r.site.Close()) }

// runFor stops a little after that time, so that a tick at its very end is taken.
func (r *rig) runFor(d time.Duration, others ...*taker) {
	r.start(others...)
	time.Sleep(d + 100*time.Millisecond)
	r.stop()
	time.Sleep(900 * time.Millisecond)
}

// problem returns the history's, or "".
func (r *rig) problem() string {
	c := r.site.State().Conditions()[0]
	if c.Err == nil {
		return ""
	}
	return c.Trouble + ": " + c.Err.Error()
}

// exec runs SQL on the writer's own connection.
func (r *rig) exec(statement string) {
	r.history.disk.Lock()
	defer r.history.disk.Unlock()
	_, err := r.history.file.exec(statement)
	require.NoError(r.t, err)
}

func execOn(t *testing.T, file, statement string) {
	db, err := connect(file, "rwc")
	require.NoError(t, err)
	_, err = db.exec(statement)
	require.NoError(t, errors.Join(err, db.close()))
}

func (r *rig) records() []Record { return recordsIn(r.t, r.config.File) }

func recordsIn(t *testing.T, file string) (records []Record) {
	reader, err := Open(file)
	require.NoError(t, err)
	defer reader.Close()
	layouts, err := reader.Layouts()
	require.NoError(t, err)
	for record, err := range reader.Records(layouts, time.Time{}, time.Time{}) {
		require.NoError(t, err)
		records = append(records, record)
	}
	return records
}

// transcript has a line for each record, such as "00:00:15 a s=15 total=7(first)".
func transcript(records []Record) (lines []string) {
	for _, record := range records {
		words := []string{record.Time.Format("15:04:05.999"), record.Layout.Device}
		for r := range record.Readings() {
			word := r.Point.Name + "=" + r.Value().String()
			if r.Quality != poll.Good {
				word += r.Quality.String()
			}
			if r.Mark != "" {
				word += fmt.Sprintf("(%s)", r.Mark)
			}
			if r.Offset != 0 {
				word += fmt.Sprintf("(%v)", r.Offset)
			}
			words = append(words, word)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// taker is an output that acknowledges all that it gets, unless it is away.
type taker struct {
	history *History
	away    atomic.Bool

	mu  sync.Mutex
	got []Record
}

func awayTaker() *taker {
	o := &taker{}
	o.away.Store(true)
	return o
}

func (o *taker) Run(ctx context.Context, _ *site.View) error {
	feed, err := o.history.Follow("taker")
	if err != nil {
		return err
	}
	defer feed.Close()
	for ctx.Err() == nil {
		records, err := feed.Next(ctx)
		if err != nil || o.away.Load() {
			_ = sleep.For(ctx, time.Second)
			continue
		}
		o.mu.Lock()
		o.got = append(o.got, records...)
		o.mu.Unlock()
		feed.Acknowledge(records, 0)
	}
	return nil
}

func (o *taker) taken() []Record {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.got
}

// seconds returns the time of each record, from midnight.
func seconds(records []Record) (all []int64) {
	for _, r := range records {
		all = append(all, secondOfDay(r.Time))
	}
	return all
}

func series(first, last, step int64) (all []int64) {
	for n := first; n <= last; n += step {
		all = append(all, n)
	}
	return all
}

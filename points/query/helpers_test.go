//go:build linux

package query_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func mapOf(t testing.TB, list string) *points.Map {
	t.Helper()
	m, _, err := mapfile.Read(strings.NewReader(list), mapfile.Options{})
	require.NoError(t, err)
	return m
}

// bench is a scripted instrument that is being polled.
type bench struct {
	*poll.Device
	t    *testing.T
	sim  *loopback.Device
	link *linux.Device

	mu      sync.Mutex
	replies map[string]string // it ignores any other command, but for fences
	react   func(command string)
	mute    bool
	heard   []string
}

// newBench is for virtual time, with the default reply timeout and period of a second each.
func newBench(t *testing.T, p proto.Protocol, list string, replies map[string]string) *bench {
	b := &bench{t: t, replies: replies}
	if _, plain := p.(line.Plain); !plain {
		replies["*IDN?"], replies["SYST:VERS?"], replies["ATS3?"], replies["ATS4?"] = "maker,model,1,2", "1999.0", "013\nOK", "010\nOK"
	}
	b.sim = testrig.Serve(t, loopback.Options{Protocol: p, Handler: b.handle})
	b.link = testrig.Open(t, b.sim.Address(), linux.Options{Protocol: p})
	poller := poll.New(poll.Options{})
	t.Cleanup(poller.Close)
	var err error
	b.Device, err = poller.Add(b.link, poll.Config{Source: query.Instrument{Map: mapOf(t, list)}.NewSource(b.link)})
	require.NoError(t, err)
	testrig.Until(t, "the first cycle", func() bool { return b.Status().Cycles > 0 })
	return b
}

func (b *bench) handle(r loopback.Request) loopback.Response {
	b.mu.Lock()
	defer b.mu.Unlock()
	command := string(r.Payload)
	b.heard = append(b.heard, command)
	reply, known := b.replies[command]
	if b.react != nil {
		b.react(command)
	}
	return loopback.Response{Payload: []byte(reply), Silent: !known || b.mute}
}

func (b *bench) change(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// count returns how many of the commands so far begin with a text.
func (b *bench) count(prefix string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(b.heard), func(c string) bool { return !strings.HasPrefix(c, prefix) }))
}

// shows returns a point's value, or its quality if that is not good.
func (b *bench) shows(name string) string {
	r, err := b.Reading(name)
	require.NoError(b.t, err)
	if r.Quality != poll.Good {
		return r.Quality.String()
	}
	return r.Value.String()
}

// share returns how much of some time a point shows something, in per cent.
func (b *bench) share(d time.Duration, name, want string) int {
	const samples = 1000
	n := 0
	for range samples {
		time.Sleep(d / samples)
		if b.shows(name) == want {
			n++
		}
	}
	return n * 100 / samples
}

func (b *bench) write(name, text string) (poll.Result, error) {
	i, err := b.Map().Index(name)
	require.NoError(b.t, err)
	v, err := b.Map().Point(i).Parse(text)
	require.NoError(b.t, err)
	return b.Write(b.t.Context(), name, v)
}

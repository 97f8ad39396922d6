//go:build linux

package poll_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func holding(offset int) modbus.Address {
	return modbus.Address{Table: modbus.Holding, Offset: uint16(offset)}
}

// at returns a point for each register. On a loopback device its value is its address.
func at(offsets ...int) (list []points.Point) {
	for _, offset := range offsets {
		list = append(list, points.Point{Name: fmt.Sprint("r", offset), Address: holding(offset)})
	}
	return list
}

// run returns n offsets, a stride apart.
func run(first, n, stride int) (offsets []int) {
	for i := range n {
		offsets = append(offsets, first+i*stride)
	}
	return offsets
}

func mapOf(t require.TestingT, lists ...[]points.Point) *points.Map {
	m, err := points.NewMap(slices.Concat(lists...))
	require.NoError(t, err)
	return m
}

// isRight reports whether a reading is good, and has the value that a loopback device starts with.
func isRight(r poll.Reading) bool {
	want := uint64(r.Point.Address.Offset)
	if r.Point.Type == points.Uint32 {
		want = want<<16 | (want + 1)
	}
	return r.Quality == poll.Good && r.Value == points.UintValue(want)
}

// request is one that a meter has received.
type request struct {
	unit, function uint8
	points.Range
}

func (r request) touches(offset int) bool { return int(r.Start.Offset) <= offset && offset < r.End() }

func (r request) isWrite() bool { return r.function > 4 }

func exception(r request, code modbus.Exception) loopback.Response {
	return loopback.Response{Payload: []byte{r.function | 0x80, byte(code)}}
}

// meter is a loopback device that keeps a log, and whose script can be changed.
type meter struct {
	*loopback.Device
	link *linux.Device

	mu     sync.Mutex
	script func(request) loopback.Response
	log    []request
}

// newMeter serves Modbus TCP on a Unix socket, or else RTU on a pty. On virtual time
// either is in memory.
func newMeter(t testing.TB, o linux.Options, script func(request) loopback.Response) *meter {
	m, serve := &meter{script: script}, loopback.Options{Link: loopback.PTY}
	if o.Protocol == nil {
		o.Protocol, serve.Link = modbus.TCP{}, loopback.Unix
	}
	serve.Protocol, serve.Handler = o.Protocol, m.handle
	m.Device = testrig.Serve(t, serve)
	m.link = testrig.Open(t, m.Address(), o)
	return m
}

func (m *meter) handle(raw loopback.Request) loopback.Response {
	r := request{unit: raw.Unit, function: raw.Payload[0]}
	r.Start, r.Count = holding(int(binary.BigEndian.Uint16(raw.Payload[1:]))), int(binary.BigEndian.Uint16(raw.Payload[3:]))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.log = append(m.log, r); m.script == nil {
		return loopback.Response{}
	}
	return m.script(r)
}

func (m *meter) setScript(script func(request) loopback.Response) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = script
}

// received returns the log, and starts it afresh.
func (m *meter) received() []request {
	m.mu.Lock()
	defer m.mu.Unlock()
	log := m.log
	m.log = nil
	return log
}

func newPoller(t testing.TB, o poll.Options) *poll.Poller {
	p := poll.New(o)
	t.Cleanup(p.Close)
	return p
}

func add(t require.TestingT, p *poll.Poller, link *linux.Device, c poll.Config) *poll.Device {
	c.Unit = max(c.Unit, 1)
	d, err := p.Add(link, c)
	require.NoError(t, err)
	return d
}

// cycle is the readings of one cycle, and the requests since the one before.
type cycle struct {
	readings []poll.Reading
	requests []request
	took     time.Duration
}

// pollCycles polls a meter back to back.
func pollCycles(t testing.TB, m *meter, c poll.Config, n int) (cycles []cycle) {
	p := poll.New(poll.Options{EveryReading: true, Cycles: n})
	defer p.Close()
	c.Every = poll.BackToBack
	add(t, p, m.link, c)
	last := time.Now()
	for _, readings := range p.Updates(t.Context()) {
		cycles = append(cycles, cycle{slices.Clone(readings), m.received(), time.Since(last)})
		last = time.Now()
	}
	require.Len(t, cycles, n)
	return cycles
}

// steadyRequests returns those of a whole cycle, from the log of several that are all alike.
// The log cannot be cut at a cycle's end, since the next begins as its readings are taken.
func steadyRequests(t require.TestingT, cycles []cycle) []request {
	var log []request
	for _, c := range cycles {
		log = append(log, c.requests...)
	}
	last := len(log) - 1
	n := 1
	for n <= last && log[last-n] != log[last] {
		n++
	}
	require.LessOrEqual(t, 2*n, len(log), "the last cycles differ: %v", log)
	require.Equal(t, log[len(log)-2*n:len(log)-n], log[len(log)-n:], "the last cycles differ")
	return log[len(log)-n:]
}

// await waits until every reading of a device is as wanted.
func await(t testing.TB, d *poll.Device, what string, wanted func(poll.Reading) bool) {
	t.Helper()
	testrig.Until(t, "every point is "+what, func() bool {
		return !slices.ContainsFunc(d.Readings(nil), func(r poll.Reading) bool { return !wanted(r) })
	})
}

func isUnreachable(r poll.Reading) bool {
	return r.Quality == poll.Unreachable && r.Value.IsNone() && r.Err != nil
}

func awaitCycles(t testing.TB, d *poll.Device, more uint64) {
	t.Helper()
	until := d.Status().Cycles + more
	testrig.Until(t, "the cycles have ended", func() bool { return d.Status().Cycles >= until })
}

//go:build linux

package field

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

const (
	brief = 40 * time.Millisecond // for a timeout that must fire
	ample = 2 * testrig.Patience  // for one that must not
)

// bench is a driver and the far end of its link.
type bench struct {
	*testing.T
	dialect
	carriage

	backend  linux.Backend
	address  string
	listener *net.TCPListener // nil for a pty
	far      stream
	loop     *linux.Loop
	dev      *linux.Device
	unasked  chan string
	device   *device // if the far end plays by itself

	mayGreet bool // leaves the driver on its guard against a late greeting, as by default

	// For converse. The driver says on wrote that it has stopped, and is let go on turns.
	wrote chan struct{}
	turns atomic.Pointer[chan struct{}]

	dialIn    *linux.Listener // if the far end dials in
	heartbeat string
}

type stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// each runs test for every dialect given, on both backends.
func each(t *testing.T, dialects []dialect, test func(*bench)) {
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) { on(t, d, test) })
	}
}

// on runs test for one dialect, on both backends.
func on(t *testing.T, d dialect, test func(*bench)) {
	testrig.EachBackend(t, func(t *testing.T, backend linux.Backend) { test(newBench(t, d, backend)) })
}

func newBench(t *testing.T, d dialect, backend linux.Backend) *bench {
	b := &bench{T: t, dialect: d, backend: backend, unasked: make(chan string, 64), wrote: make(chan struct{})}
	var err error
	b.loop, err = linux.NewLoop(linux.LoopOptions{Backend: backend})
	require.NoError(t, err)
	t.Cleanup(b.close)
	if d.place != nil {
		d.place(b)
		return b
	}
	if d.serial {
		pair, err := pty.Open()
		require.NoError(t, err)
		require.NoError(t, pair.SetDeadline(time.Now().Add(testrig.Patience)))
		b.far, b.address = pair, "serial://"+pair.Path+"?baud=115200"
		return b
	}
	var plainTCP net.ListenConfig
	plainTCP.SetMultipathTCP(false) // which takes no socket filter
	listener, err := plainTCP.Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b.listener = listener.(*net.TCPListener)
	b.address = b.listener.Addr().String()
	if d.carry != nil {
		d.carry(b)
	}
	return b
}

// bePatient bounds the far end's reads and writes, from now.
func (b *bench) bePatient() { require.NoError(b, b.far.SetDeadline(time.Now().Add(testrig.Patience))) }

// close stops the driver first, or it could reconnect to an address that has
// gone to another test. It then hangs up, so that the stop waits for no reply.
func (b *bench) close() {
	b.loop.PostStop()
	if b.dev != nil {
		testrig.Until(b, "the driver stops", func() bool { return b.dev.Snapshot().State >= core.StateStopping })
	}
	if b.far != nil {
		b.far.Close()
	}
	require.NoError(b, b.loop.Close())
	if b.listener != nil {
		b.listener.Close()
	}
	if b.dev != nil {
		s := b.dev.Snapshot()
		require.NoError(b, s.Check())
		require.Zero(b, s.Pending+s.Live)
	}
}

// start opens the device and takes its connection.
func (b *bench) start(o linux.Options) {
	b.Helper()
	if o.Protocol == nil {
		o.Protocol = b.protocol
	}
	if !b.mayGreet {
		o.Protocol = greetingAtOnce(o.Protocol)
	}
	o.Tap = b.tap
	o.ReplyTimeout = cmp.Or(o.ReplyTimeout, ample)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, ample)
	o.OnUnsolicited = func(_ *linux.Device, payload []byte) {
		select {
		case b.unasked <- string(payload):
		default:
		}
	}
	b.openDevice(o)
	b.accept()
}

// greetingAtOnce tells a line protocol that any greeting comes in the usual quiet time
// after the connect. A new socket then needs no fence and no wait after its first reply.
func greetingAtOnce(p proto.Protocol) proto.Protocol {
	const quiet = 100 * time.Millisecond
	switch p := p.(type) {
	case line.Plain:
		p.Greeting = cmp.Or(p.Greeting, quiet)
		return p
	case line.SCPI:
		p.Greeting = cmp.Or(p.Greeting, quiet)
		return p
	case line.AT:
		p.Greeting = cmp.Or(p.Greeting, quiet)
		return p
	}
	return p
}

// openDevice opens the driver's end. A device that dials in then does so.
func (b *bench) openDevice(o linux.Options) {
	b.Helper()
	o.Fence = cmp.Or(o.Fence, b.fence)
	var err error
	if b.dialIn == nil {
		b.dev, err = b.loop.Open(b.address, b.options(o))
		require.NoError(b, err)
		return
	}
	b.dev, err = b.dialIn.Open(b.loop, linux.Identity{Registration: registration, Heartbeat: b.heartbeat}, o)
	require.NoError(b, err)
	b.callIn(registration)
}

// open is start for a device that needs nothing more to be ready.
func (b *bench) open(o linux.Options) {
	b.Helper()
	b.start(o)
	b.ready(1)
}

// accept takes the next connection. A pty's far end stays as it is.
func (b *bench) accept() {
	b.Helper()
	if b.listener == nil {
		return
	}
	limit := time.Now().Add(testrig.Patience)
	require.NoError(b, b.listener.SetDeadline(limit))
	conn, err := b.listener.Accept()
	require.NoError(b, err)
	require.NoError(b, conn.SetDeadline(limit))
	conn, err = b.serve(conn)
	require.NoError(b, err)
	if b.far != nil {
		b.far.Close()
	}
	b.far = conn
}

func (b *bench) ready(generation uint32) {
	b.Helper()
	testrig.Until(b, fmt.Sprint("generation ", generation, " is ready"), func() bool {
		s := b.dev.Snapshot()
		return s.State == core.StateReady && s.Generation == generation
	})
}

// reconnected waits for the link to come back after it was first lost.
func (b *bench) reconnected() {
	b.Helper()
	b.accept()
	b.ready(2)
}

func (b *bench) take(n int) string {
	b.Helper()
	got := make([]byte, n)
	n, err := io.ReadFull(b.far, got)
	require.NoError(b, err, "the device got only %q", got[:n])
	return string(got)
}

// expect checks what the device gets next, and so that nothing came before it.
func (b *bench) expect(want string) {
	b.Helper()
	require.Equal(b, want, b.take(len(want)))
}

func (b *bench) expectHangUp() {
	b.Helper()
	n, err := b.far.Read(make([]byte, 1))
	require.Zero(b, n)
	require.True(b, errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET), "%v", err)
}

func (b *bench) send(s string) {
	b.Helper()
	_, err := io.WriteString(b.far, s)
	require.NoError(b, err)
}

// trickle sends s in batches.
func (b *bench) trickle(s string, size int, pause time.Duration) {
	b.Helper()
	for ; len(s) > size; s = s[size:] {
		b.send(s[:size])
		time.Sleep(pause)
	}
	b.send(s)
}

// strays waits until n replies have been counted and dropped.
func (b *bench) strays(n uint64) {
	b.Helper()
	testrig.Until(b, fmt.Sprint(n, " replies are dropped"), func() bool {
		s := b.dev.Snapshot()
		return s.Late+s.Duplicate+s.Stale+s.Unknown == n
	})
}

func (b *bench) unit(number uint8) linux.UnitSnapshot {
	b.Helper()
	units := b.dev.Snapshot().Units
	i := slices.IndexFunc(units, func(u linux.UnitSnapshot) bool { return u.Unit == number })
	require.GreaterOrEqual(b, i, 0)
	return units[i]
}

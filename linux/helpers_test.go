//go:build linux

package linux_test

import (
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// long is a timeout that must not pass.
const long = time.Hour

// inbox is a receiver that keeps its events.
type inbox chan core.Event

func newInbox() inbox { return make(inbox, 1<<14) }

func (in inbox) Receive(e core.Event) {
	e.Payload = slices.Clone(e.Payload)
	in <- e
}

// last returns the next event that is a ticket's last.
func (in inbox) last(t *testing.T) core.Event {
	t.Helper()
	for {
		if e := testrig.Next(t, in); e.Last() {
			return e
		}
	}
}

func submit(t *testing.T, dev *linux.Device, c core.Command) core.Ticket {
	t.Helper()
	ticket, err := dev.Submit(c)
	require.NoError(t, err)
	return ticket
}

func say(text string) core.Command { return core.Command{Payload: []byte(text)} }

func sayTo(r core.Receiver, text string) core.Command {
	return core.Command{Payload: []byte(text), Receiver: r}
}

func requireEcho(t *testing.T, dev *linux.Device) {
	t.Helper()
	reply, err := dev.Do(testrig.Context(t), say("echo"), nil)
	require.NoError(t, err)
	require.Equal(t, "echo", string(reply))
}

// witness starts a device that reports each request, and echoes those that do
// not begin with "mute".
func witness(t *testing.T, link loopback.Link) (*loopback.Device, <-chan string) {
	seen := make(chan string, 1<<14)
	return testrig.Serve(t, loopback.Options{Link: link, Handler: func(r loopback.Request) loopback.Response {
		seen <- string(r.Payload)
		return loopback.Response{Silent: strings.HasPrefix(string(r.Payload), "mute")}
	}}), seen
}

// listen starts a TCP server whose connections the test handles itself.
// They have a deadline, so that a test which waits for bytes in vain fails.
func listen(t *testing.T) (address string, accepted <-chan net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conns := make(chan net.Conn, 64)
	var wg sync.WaitGroup
	wg.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(testrig.Patience))
			conns <- conn
		}
	})
	t.Cleanup(func() { _ = l.Close(); wg.Wait() })
	return l.Addr().String(), conns
}

func newLoop(t *testing.T, b linux.Backend) *linux.Loop {
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: b})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, loop.Close()) })
	return loop
}

func openReady(t *testing.T, loop *linux.Loop, address string, o linux.Options) *linux.Device {
	dev, err := loop.Open(address, o)
	require.NoError(t, err)
	require.NoError(t, dev.WaitReady(testrig.Context(t)))
	return dev
}

// stall blocks the owner inside a callback of dev until release is called. Its
// command has expired, so it never reaches the wire.
func stall(t *testing.T, dev *linux.Device) (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	submit(t, dev, core.Command{Deadline: time.Unix(1, 0), Receiver: core.LastOnly(core.ReceiverFunc(func(core.Event) {
		close(entered)
		<-released
	}))})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	testrig.Next(t, entered)
	return release
}

type usage struct{ goroutines, threads, descriptors, rings, mappings int }

func measure(t *testing.T) usage {
	count := func(dir string) int {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		return len(entries)
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return usage{
		runtime.NumGoroutine(), count("/proc/self/task"), count("/proc/self/fd"),
		strings.Count(string(maps), "io_uring"), strings.Count(string(maps), "\n"),
	}
}

// requireNothingLeft allows the peer's goroutines the time to see the close.
func requireNothingLeft(t *testing.T, before usage) {
	testrig.Until(t, "no goroutine, descriptor or ring is left", func() bool {
		now := measure(t)
		return now.goroutines <= before.goroutines && now.descriptors <= before.descriptors && now.rings <= before.rings
	})
}

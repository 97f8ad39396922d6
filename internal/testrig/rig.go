//go:build linux

// Package testrig is what the project's tests share: both backends, devices that
// close with the test, and waits that end.
package testrig

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// Patience bounds every wait for something that must happen.
const Patience = 30 * time.Second

// Backends are those that every runtime test runs on. Neither may be skipped.
var Backends = []linux.Backend{linux.Uring, linux.Epoll}

// Links are the kinds of link that the loopback device offers.
var Links = []loopback.Link{loopback.Unix, loopback.TCP, loopback.PTY}

// EachBackend runs test on both backends, in parallel with other tests.
func EachBackend(t *testing.T, test func(*testing.T, linux.Backend)) {
	t.Parallel()
	EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		t.Parallel()
		test(t, b)
	})
}

// EachBackendAlone is EachBackend for a test that measures the whole process.
func EachBackendAlone(t *testing.T, test func(*testing.T, linux.Backend)) {
	for _, b := range Backends {
		t.Run(string(b), func(t *testing.T) { test(t, b) })
	}
}

// OnVirtualTime runs test in a synctest bubble, in parallel with other tests. A bubble
// can have no subtests, so each subtest needs a call of its own.
func OnVirtualTime(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// Context returns a context that ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Serve starts a loopback device that closes with the test.
func Serve(t testing.TB, o loopback.Options) *loopback.Device {
	t.Helper()
	peer, err := loopback.Start(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, peer.Close()) })
	return peer
}

// Open opens a device that closes with the test, whose books must then be
// balanced and empty.
func Open(t testing.TB, address string, o linux.Options) *linux.Device {
	t.Helper()
	dev, err := linux.Open(Context(t), address, o)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, dev.Close())
		s := dev.Snapshot()
		require.NoError(t, s.Check())
		require.Zero(t, s.Pending+s.Live)
	})
	return dev
}

// Next returns the next value from c, and fails the test if none comes.
func Next[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(Patience):
		t.Fatalf("no %T came in %v", *new(T), Patience)
		panic("unreachable")
	}
}

// Until waits for a condition that no event announces.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > Patience {
			t.Fatalf("after %v, still waiting until %s", Patience, what)
		}
	}
}

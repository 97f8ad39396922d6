//go:build linux

package cli

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// logger is a meter that dials in, and dials again whenever its connection ends.
type logger struct {
	conn  atomic.Pointer[net.Conn] // the latest
	meter *server.Server
}

func startLogger(t *testing.T, hostPort string, tenthsOfAVolt uint16) *logger {
	volts := modbus.Address{Table: modbus.Input, Offset: 3}
	store := new(server.Store)
	require.NoError(t, store.Define(volts, 1))
	require.NoError(t, store.Set(volts, tenthsOfAVolt))
	meter, err := server.New(store, server.Options{})
	require.NoError(t, err)

	l := &logger{meter: meter}
	var running sync.WaitGroup
	running.Go(func() { l.run(t.Context(), hostPort) })
	t.Cleanup(running.Wait)
	return l
}

func (l *logger) run(ctx context.Context, hostPort string) {
	const redialPause = 300 * time.Millisecond // longer than the link takes to reopen
	for ctx.Err() == nil {
		if conn, err := net.Dial("tcp", hostPort); err == nil {
			l.conn.Store(&conn)
			_ = l.meter.ServeStream(ctx, conn)
		}
		time.Sleep(redialPause)
	}
}

func (l *logger) awaitPolls(t *testing.T, more uint64) {
	t.Helper()
	want := l.meter.Snapshot().Requests + more
	testrig.Until(t, "the logger is polled", func() bool { return l.meter.Snapshot().Requests >= want })
}

func TestTwoLoggersWithoutAnIDAreNotMixed(t *testing.T) {
	// It runs alone, since its port is free for a moment.
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		at := unusedPort(t)
		d := prepareDaemon(t, fmt.Sprintf(`version: 1
http: 0
links:
  field: {address: "listen://%s", timeout: 20s}
devices:
  grid: {link: field, map: list.csv, every: 20ms, only: volts}
`, at))
		d.Args = append(d.Args, "--backend", string(b))
		d.begin()
		first := startLogger(t, at, 2301)
		d.awaitReading("grid", "volts", "230.1")

		second := startLogger(t, at, 1105)
		d.stderr.await(t, "is kept waiting", 1)
		require.Regexp(t, `WARN msg="turned a caller away" link=field`, d.stderr.String())
		for range 2 {
			first.awaitPolls(t, 3)
			require.NoError(t, (*first.conn.Load()).Close())
		}
		first.awaitPolls(t, 3)
		d.awaitReading("grid", "volts", "230.1")
		require.Zero(t, second.meter.Snapshot().Requests)
		d.stop()
	})
}

//go:build linux

package cli

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
)

const allFaults = "drop=0.01,late=0.01,duplicate=0.01,corrupt=0.01,stale=0.01,split=0.1,disconnect=0.001"

func TestPlainRunPrintsBalancedBooks(t *testing.T) {
	t.Parallel()
	out := ok(t, "run")
	require.Regexp(t, `backend +uring\n`, out)
	require.Regexp(t, `books +balanced`, out)
}

func TestRunCompletesAllWithoutAllocating(t *testing.T) {
	for _, c := range []struct{ flags, backend string }{
		{"", "uring"},
		{"--backend epoll", "epoll"},
		{"--proto modbus-tcp --link tcp --devices 16 --depth 16", "uring"},
	} {
		b := books(t, ok(t, words("run --count 200000 --json --timeout 20s "+c.flags, "")...), c.backend)
		require.EqualValues(t, 200000, b["queued"])
		require.EqualValues(t, 200000, b["completed"])
		require.Less(t, b["allocs_per_op"], 0.01)
		require.Positive(t, b["p50_us"])
		require.GreaterOrEqual(t, b["p99_us"], b["p50_us"])
	}
}

func TestRunSpeaksEveryProtocolOnEveryLink(t *testing.T) {
	t.Parallel()
	for _, name := range words("frame modbus-tcp modbus-rtu modbus-ascii line scpi at", "") {
		for _, link := range testrig.Links {
			out := ok(t, "run", "--proto", name, "--link", string(link), "--count=25", "--devices=2", "--depth=3", "--timeout=20s", "--json")
			require.EqualValues(t, 25, books(t, out, "uring")["completed"], "%s on %s", name, link)
		}
	}
}

func TestRunCountsEveryFault(t *testing.T) {
	t.Parallel()
	var runs []*process
	for _, link := range testrig.Links {
		runs = append(runs, start(t, binary, "run", "--link", string(link), "--faults", allFaults, "--count=6000", "--json"))
	}
	for _, p := range runs {
		b := books(t, p.exits(0).stdout.String(), "uring")
		require.EqualValues(t, 6000, b["accepted"])
		require.Zero(t, b["mismatched"])
		for _, key := range []string{"late", "duplicate", "stale", "timed_out", "failed", "allocs_per_op"} {
			require.Positive(t, b[key], "%s in %v", key, p.Args)
		}
	}
}

func TestRunCatchesADeviceThatRepeatsAPayload(t *testing.T) {
	t.Parallel()
	var first []byte
	peer := testrig.Serve(t, loopback.Options{Handler: func(r loopback.Request) loopback.Response {
		if first == nil {
			first = append(first, r.Payload...)
		}
		return loopback.Response{Payload: first}
	}})
	p := devsdk(t, 1, "run", peer.Address(), "--count=100", "--depth=4", "--timeout=20s", "--json")
	require.EqualValues(t, 99, books(t, p.stdout.String(), "uring")["mismatched"])
	p.says("99 replies did not match")
}

func TestRunFailsIfNothingCompletes(t *testing.T) {
	t.Parallel()
	p := devsdk(t, 1, "run", "--faults=drop=1", "--count=3", "--json")
	require.EqualValues(t, 3, books(t, p.stdout.String(), "uring")["timed_out"])
	p.says("nothing came back")
}

func TestRunKeepsUnderItsRate(t *testing.T) {
	t.Parallel()
	began := time.Now()
	out := ok(t, "run", "--rate=200", "--count=41", "--devices=3", "--timeout=20s", "--json")
	require.GreaterOrEqual(t, time.Since(began), 200*time.Millisecond)
	require.EqualValues(t, 41, books(t, out, "uring")["completed"])
}

func TestRunWaitsOutAReconnectAndStopsAtCtrlC(t *testing.T) {
	t.Parallel()
	for _, rate := range []string{"0", "5000"} {
		var served atomic.Int64
		peer := testrig.Serve(t, loopback.Options{Handler: func(loopback.Request) loopback.Response {
			served.Add(1)
			return loopback.Response{}
		}})
		serves := func() {
			enough := served.Load() + 50
			testrig.Until(t, "commands flow", func() bool { return served.Load() > enough })
		}
		p := start(t, binary, "run", peer.Address(), "--duration=1h", "--depth=8", "--rate", rate, "--json", "--trace")
		serves()
		peer.Vanish()
		p.stderr.await(t, "no such file", 1)
		require.NoError(t, peer.Return())
		serves()
		b := books(t, p.interrupt().exits(0).stdout.String(), "uring")
		require.LessOrEqual(t, b["failed"], 16.0)
		require.LessOrEqual(t, b["rejected"], 24.0)
	}
}

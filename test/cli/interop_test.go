//go:build linux && interop

package cli

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

// echoServer starts socat on a port, which may be 0, and returns the one it got.
func echoServer(t *testing.T, port string) (string, *process) {
	p := start(t, "socat", "-d", "-d", "TCP-LISTEN:"+port+",bind=127.0.0.1,reuseaddr,fork", "PIPE")
	listening := regexp.MustCompile(`listening on .*:(\d+)\n`)
	testrig.Until(t, "socat listens", func() bool { return listening.MatchString(p.stderr.String()) })
	return listening.FindStringSubmatch(p.stderr.String())[1], p
}

func TestSocatEchoesOverTCP(t *testing.T) {
	port, _ := echoServer(t, "0")
	out := ok(t, "run", "127.0.0.1:"+port, "--count=20000", "--devices=2", "--timeout=20s", "--json")
	require.EqualValues(t, 20000, books(t, out, "uring")["completed"])
}

func TestSocatEchoesOnAPty(t *testing.T) {
	path := scratch(t) + "/tty"
	p := start(t, "socat", "-d", "-d", "PTY,raw,echo=0,link="+path, "PIPE")
	p.stderr.await(t, "starting data transfer loop", 1)
	out := ok(t, "run", path, "--count=5000", "--timeout=20s", "--json")
	require.EqualValues(t, 5000, books(t, out, "uring")["completed"])
}

func TestRunOutlivesSocat(t *testing.T) {
	port, server := echoServer(t, "0")
	p := start(t, binary, "run", "127.0.0.1:"+port, "--duration=1h", "--depth=8", "--timeout=20s", "--json", "--trace")
	p.stderr.await(t, "completed", 20)
	require.NoError(t, server.Cancel())
	p.stderr.await(t, "connection refused", 1)
	echoServer(t, port)
	later := regexp.MustCompile(`completed.*ticket=\w+/([2-9]|\d\d+)/`)
	testrig.Until(t, "a later generation completes a command", func() bool { return later.MatchString(p.stderr.String()) })

	b := books(t, p.interrupt().exits(0).stdout.String(), "uring")
	require.Positive(t, b["failed"])
	require.LessOrEqual(t, b["rejected"], 24.0)
	require.Zero(t, b["mismatched"])
}

func TestDeviceIOGoesOnlyThroughTheRing(t *testing.T) {
	const commands = 100000
	address, _ := sim(t, ":0")
	summary := scratch(t) + "/summary"
	p := start(t, "strace", "-f", "-c", "-U", "name,calls", "-o", summary,
		binary, "run", address, "--depth=64", "--count", strconv.Itoa(commands), "--timeout=20s", "--json").exits(0)
	require.EqualValues(t, commands, books(t, p.stdout.String(), "uring")["completed"])

	text, err := os.ReadFile(summary)
	require.NoError(t, err)
	calls := map[string]int{}
	for _, row := range regexp.MustCompile(`(?m)^(\w+) +(\d+)$`).FindAllStringSubmatch(string(text), -1) {
		calls[row[1]], err = strconv.Atoi(row[2])
		require.NoError(t, err)
	}
	t.Logf("%d io_uring_enter and %d calls in all for %d commands", calls["io_uring_enter"], calls["total"], commands)
	require.GreaterOrEqual(t, calls["io_uring_enter"], commands/64)
	require.Less(t, calls["io_uring_enter"], commands/4)
	for _, name := range words("connect sendto sendmsg recvfrom recvmsg readv writev", "") {
		require.Zero(t, calls[name], name)
	}
	// Starting, waking the owner and printing take a few; the device would take thousands.
	require.Less(t, calls["read"]+calls["write"], 200, "%s", text)
}

func TestAnIdleLoopMakesNoCalls(t *testing.T) {
	address, _ := sim(t, "--proto=modbus-tcp", ":0")
	p := start(t, "strace", "-f", binary, "read", address, "40001", "--every=1h")
	p.stdout.await(t, "holding:0", 1)
	const quiet = 2 * time.Second
	calls, since := "", time.Now()
	testrig.Until(t, "no thread makes a call", func() bool {
		if now := p.stderr.String(); now != calls {
			calls, since = now, time.Now()
		}
		return time.Since(since) > quiet
	})
	require.Less(t, strings.Count(calls, "io_uring_enter("), 20)
	require.Contains(t, calls, "io_uring_enter(")
	require.NotContains(t, calls, "+++ exited")
}

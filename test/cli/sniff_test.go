//go:build linux

package cli

import (
	"encoding/hex"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/pty"
)

// busTraffic is a session with checksums from elsewhere: a read, a write, a read of
// coils, an exception, a request that nobody answers, a broadcast and its noise.
const busTraffic = "1103006b00037687" + "110306ae415652434049ad" +
	"1106000100039a9b" + "1106000100039a9b" +
	"1101001300250e84" + "110105cd6bb20e1b45e6" +
	"0a0104a10001ac63" + "0a8102b053" +
	"010300000001840a" +
	"000600010003" + "99da" + "ffff"

// sniffed runs sniff on a bus that carries busTraffic, and checks that it writes nothing.
func sniffed(t *testing.T, args ...string) string {
	bus, err := pty.Open()
	require.NoError(t, err)
	defer bus.Close()
	p := start(t, binary, append([]string{"sniff", bus.Path, "--count", "7"}, args...)...)
	p.stderr.await(t, "listening", 1)
	traffic, err := hex.DecodeString(busTraffic)
	require.NoError(t, err)
	_, err = bus.Write(traffic)
	require.NoError(t, err)
	p.exits(0)

	require.NoError(t, bus.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	_, err = bus.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded, "sniff wrote to the bus")
	return p.stdout.String()
}

func TestSniffPairsRequestsWithReplies(t *testing.T) {
	t.Parallel()
	times := regexp.MustCompile(`(?m)^\S+  |  \(.* ms\)$`)
	require.Equal(t, `unit 17   read holding:107:3 -> 44609 22098 17216
unit 17   write holding:1 3 -> ok
unit 17   read coil:19:37 -> 1 0 1 1 0 0 1 1 1 1 0 1 0 1 1 0 0 1 0 0 1 1 0 1 0 1 1 1 0 0 0 0 1 1 0 1 1
unit 10   read coil:1185:1 -> modbus exception 2 (illegal data address)
unit 1    read holding:0:1 -> no reply
all       write holding:1 3
noise     ffff
`, times.ReplaceAllString(sniffed(t), ""))

	lines := objects(t, sniffed(t, "--json"))
	require.JSONEq(t, "[44609,22098,17216]", string(lines[0]["values"]))
	var outcomes string
	for _, line := range lines {
		outcomes += string(line["outcome"])
	}
	require.Equal(t, `"answered""answered""answered""exception""no_reply""broadcast""noise"`, outcomes)
}

func TestSniffAndCaptureRefuseWhatCannotWork(t *testing.T) {
	t.Parallel()
	devsdk(t, 2, "sniff", "127.0.0.1:502").says("not a serial port")
	devsdk(t, 2, "sniff", "/dev/null", "--proto", "scpi").says("modbus-rtu or modbus-ascii")
	address, _ := sim(t, "--proto", "modbus-tcp", "--link", "tcp")
	devsdk(t, 1, "read", address, "holding:1", "--capture", scratch(t)+"/absent/file").says("--capture")
	devsdk(t, 1, "read", address, "holding:1", "--capture", "/dev/full").says("the capture is incomplete")
}

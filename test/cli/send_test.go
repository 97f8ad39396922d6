//go:build linux

package cli

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
)

func TestSendToSim(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		shared string
		args   []string
		want   string
	}{
		{"", []string{"héllo", "a\x1b[2J\n\xff", "-5"}, "héllo\na\\x1b[2J\\n\\xff\n-5\n"},
		{"", []string{"--hex", "DE ad", "0x01,0x02"}, "dead\n0102\n"},
		{"", []string{"--no-reply", "x"}, ""},
		{"", []string{"--json", "x"}, `{"sent":"x","outcome":"completed","reply":"x"}` + "\n"},
		{"--proto modbus-ascii", []string{"--unit=9", "03 0005 0001"}, "03020005\n"},
		{"--proto line --terminator cr", []string{"a\tb"}, "a\\tb\n"},
		{"--proto SCPI", []string{"--setup", "VOLT 5", "CURR 1", "VOLT?", "CURR?"}, "5\n1\n"},
		{"--proto at", []string{"AT+CSQ", "AT+CMGS=1", "--body=hi"}, "+CSQ: 20,99\nOK\n+CMGS: 1\nOK\n"},
	} {
		address, _ := sim(t, words(c.shared, "")...)
		require.Equal(t, c.want, ok(t, append(words("send ADDRESS --timeout 20s "+c.shared, address), c.args...)...))
	}
}

func TestSendShowsUnsolicitedLinesAndGoesOnAfterAnError(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: line.AT{}})
	p := start(t, binary, "send", peer.Address(), "--proto=at", "--timeout=20s", "--listen=1h", "AT+NONSENSE", "AT")
	p.stdout.await(t, "ERROR\nOK\n", 1)
	require.NoError(t, peer.Push(testrig.Context(t), []byte("RING")))
	p.stderr.await(t, "unsolicited: RING\n", 1)
	require.Contains(t, p.interrupt().exits(1).stderr.String(), "devsdk: AT+NONSENSE: ")
}

func TestSimRemovesItsPortAtEverySignalThatStopsIt(t *testing.T) {
	t.Parallel()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or under nohup the child would ignore it too
	defer signal.Reset(syscall.SIGHUP)
	for _, stop := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		path := scratch(t) + "/tty"
		address, p := sim(t, path, "--json")
		require.JSONEq(t, `{"address":"serial://`+path+`"}`, address)
		require.FileExists(t, path)
		require.NoError(t, p.Process.Signal(stop))
		p.exits(0)
		_, err := os.Lstat(path)
		require.ErrorIs(t, err, os.ErrNotExist)
	}
}

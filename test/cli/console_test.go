//go:build linux

package cli

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
)

func TestSendReadsPayloadsFromAPipe(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: line.SCPI{}, Link: loopback.TCP})
	resource := "TCPIP0::" + strings.Replace(strings.TrimPrefix(peer.Address(), "tcp://"), ":", "::", 1) + "::SOCKET"
	p := prepare(t, binary, "send", resource, "--timeout=20s")
	p.Stdin = strings.NewReader("\ufeffVOLT 5\r\n\nTEXT \"open\nVOLT?")
	require.NoError(t, p.Start())
	require.Equal(t, "5\n", p.exits(1).stdout.String())
	p.says("no closing")
}

func TestTheConsoleEditsRemembersAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]string{"Ctrl-D": "\x04", "Ctrl-C": "\x03"} {
		peer := testrig.Serve(t, loopback.Options{Protocol: line.AT{}})
		keyboard, err := pty.Open()
		require.NoError(t, err)
		defer keyboard.Close()
		terminal, err := os.OpenFile(keyboard.Path, os.O_RDWR|unix.O_NOCTTY, 0)
		require.NoError(t, err)
		defer terminal.Close()
		modes := func() *unix.Termios {
			m, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
			require.NoError(t, err)
			return m
		}
		before := modes()
		var screen output
		go func() { _, _ = io.Copy(&screen, keyboard) }()
		press := func(keys string) {
			_, err := keyboard.WriteString(keys)
			require.NoError(t, err)
		}

		p := prepare(t, binary, "send", peer.Address(), "--proto=at", "--timeout=20s")
		p.Stdin, p.Stdout, p.Stderr = terminal, terminal, terminal
		p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		require.NoError(t, p.Start())
		screen.await(t, "> ", 1)
		press("AT+CSX\x7f")
		require.NoError(t, peer.Push(testrig.Context(t), []byte("RING")))
		screen.await(t, "unsolicited: RING", 1)
		press("Q\r\x1b[A\r")
		screen.await(t, "+CSQ: 20,99", 2)
		press(leave)
		p.exits(0)
		require.Equal(t, before, modes(), name)
	}
}

func TestTraceShowsTextAsText(t *testing.T) {
	t.Parallel()
	address, _ := sim(t, "--proto=line", "--terminator=13")
	trace := devsdk(t, 0, "send", address, "VOLT 5", "--proto=line", "--terminator=<CR>", "--trace", "--timeout=20s").stderr.String()
	require.Contains(t, trace, `msg=wrote`)
	require.Contains(t, trace, `text="VOLT 5\r"`)
}

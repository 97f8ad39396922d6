//go:build linux && interop

package interop

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func pymodbusTLS(t *testing.T, framer string, ca, own testcert.Cert) (address string) {
	return "tls://127.0.0.1:" + serve(t, "/usr/bin/python3", "-B", "testdata/tls_server.py", framer, ca.File, own.File, own.KeyFile)
}

func TestPymodbusOverTLS(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		ca := testcert.NewCA(t, "site")
		address := pymodbusTLS(t, "mbap", ca, ca.Issue(t)) + ca.Keys(ca.Issue(t))
		o := linux.Options{Protocol: modbus.TCP{}, Backend: b, ReplyTimeout: testrig.Patience}
		checkTables(t, modbus.NewClient(testrig.Open(t, address, o), unit))
	})
}

func TestPymodbusAndBadCertificates(t *testing.T) {
	t.Parallel()
	ca, other := testcert.NewCA(t, "site"), testcert.NewCA(t, "other")
	own := ca.Issue(t)
	good, expired := pymodbusTLS(t, "mbap", ca, own), pymodbusTLS(t, "mbap", ca, ca.IssueExpired(t))
	for address, want := range map[string]string{
		good + other.Keys(own):  "the device's certificate is signed by an unknown authority",
		expired + ca.Keys(own):  "the device's certificate expired on 2020-01-01",
		good + "?ca=" + ca.File: "the device requires a client certificate, and none was given",
	} {
		for _, b := range testrig.Backends {
			_, err := linux.Open(testrig.Context(t), address, linux.Options{Backend: b, ConnectTimeout: testrig.Patience})
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "\n")
		}
	}
}

// Before 2024 pymodbus's TLS framer left out the MBAP header, as the manual warns.
func TestPymodbusTLSFramerWithoutMBAPGivesNoValue(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "site")
	address := pymodbusTLS(t, "tls", ca, ca.Issue(t)) + ca.Keys(ca.Issue(t))
	dev := testrig.Open(t, address, linux.Options{Protocol: modbus.TCP{}, NoReconnect: true})
	err := modbus.NewClient(dev, unit).ReadHolding(testrig.Context(t), 0, make([]uint16, 1))
	require.ErrorIs(t, err, core.ErrLinkDown) // it hangs up
}

// OpenSSL's server sends what is typed, and at a line of K updates its key and asks
// the client to do the same. It also sends session tickets.
func TestOpenSSLUpdatesItsKeys(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		ca := testcert.NewCA(t, "site")
		own := ca.Issue(t)
		server := exec.CommandContext(testrig.Context(t), "stdbuf", "-oL",
			"openssl", "s_server", "-tls1_3", "-msg", "-accept", "127.0.0.1:0", "-cert", own.File, "-key", own.KeyFile)
		typed, err := server.StdinPipe()
		require.NoError(t, err)
		stdout, err := server.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() })
		lines := bufio.NewScanner(stdout)
		await := func(prefix, suffix string) string {
			for lines.Scan() {
				if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok && strings.HasSuffix(rest, suffix) {
					return rest
				}
			}
			require.FailNow(t, "openssl did not print "+prefix+suffix)
			return ""
		}
		say := func(s string) {
			_, err := io.WriteString(typed, s+"\n")
			require.NoError(t, err)
		}

		dev := testrig.Open(t, "tls://"+await("ACCEPT ", "")+"?ca="+ca.File, linux.Options{Protocol: line.Plain{Greeting: 100 * time.Millisecond}, Backend: b, ReplyTimeout: time.Minute})
		for _, word := range []string{"one", "two"} {
			replies := make(chan string, 1)
			_, err := dev.Submit(core.Command{Payload: []byte("say " + word), Receiver: core.LastOnly(core.ReceiverFunc(func(e core.Event) {
				replies <- string(e.Payload)
			}))})
			require.NoError(t, err)
			await("say "+word, "")
			say("K")
			await("<<< ", "KeyUpdate") // our answer, which no request has carried
			say(word)
			require.Equal(t, word, testrig.Next(t, replies))
		}
		require.NoError(t, dev.Close())
		await("<<< ", "close_notify")
	})
}

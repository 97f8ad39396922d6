//go:build linux

package cli

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestScanMentionsAUnitWhoseReplyDoesNotFit(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Unit == 2 {
			return loopback.Response{Payload: []byte{3, 4, 0, 0, 0, 0}}
		}
		return loopback.Response{}
	}})
	devsdk(t, 0, "scan", peer.Address(), "--units=1-3", "--timeout=20s").says("unit 2: bad reply")
}

func TestScanListsOnlyUnitsThatAnswer(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		switch r.Unit {
		case 2, 10, 11:
			return loopback.Response{Payload: []byte{r.Payload[0] | 0x80, r.Unit}}
		case 3:
			return loopback.Response{HangUp: true}
		case 4: // a converter that passes another's late reply off as this one's
			if asked.Add(1) > 1 {
				return loopback.Response{Payload: []byte{r.Payload[0] | 0x80, 11}}
			}
		}
		return loopback.Response{}
	}})
	require.Equal(t, "{\"unit\":1}\n{\"unit\":2,\"exception\":2}\n{\"unit\":12}\n",
		ok(t, "scan", peer.Address(), "--units=1-4,10-12,1", "--timeout=20s", "--json"))
}

func TestScanTriesEachLineSetting(t *testing.T) {
	t.Parallel()
	address, _ := sim(t, "--proto=modbus-rtu", "--units=7")
	require.Equal(t, `unit 7 at 9600 baud, parity even
unit 7 at 9600 baud, parity none
unit 7 at 19200 baud, parity even
unit 7 at 19200 baud, parity none
`, ok(t, "scan", address, "--units=7", "--baud=9600,19200", "--parity=E,none", "--timeout=20s"))
	devsdk(t, 1, "read", address, "40001", "--unit=8", "--timeout=20ms").says("nothing came back")
}

func TestScanNamesALateUnitAndATimeoutThatFindsIt(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Silent: r.Unit != 2, Delay: 250 * time.Millisecond}
	}})
	args := []string{"scan", peer.Address(), "--units=1-2", "--baud=115200"}
	p := devsdk(t, 1, args...)
	require.Empty(t, p.stdout.String())
	p.says("unit 2 at 115200 baud, parity none answered too late")
	require.Equal(t, "unit 2 at 115200 baud, parity none\n", pasted(t, args, suggestions(p.stderr.String())[0]).exits(0).stdout.String())
}

func TestScanThroughOurGatewayWithDeadUnits(t *testing.T) {
	t.Parallel()
	bus, _ := sim(t, "--proto=modbus-rtu", "--units=2,4")
	gateway := start(t, binary, "gateway", bus, "--listen=0", "--timeout=500ms")
	gateway.stdout.await(t, "\n", 2)
	address, _, _ := strings.Cut(gateway.stdout.String(), "\n")
	require.Equal(t, "unit 2\nunit 4\n", ok(t, "scan", address, "--units=1-5"))
}

func TestScanThroughAGatewayThatSaysNothingOfDeadUnits(t *testing.T) {
	t.Parallel()
	for _, live := range []string{"1,4", "3,4"} {
		t.Run(live, func(t *testing.T) {
			t.Parallel()
			peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
				dead := !strings.Contains(live, string('0'+rune(r.Unit)))
				if dead {
					time.Sleep(400 * time.Millisecond) // the gateway's own timeout
				}
				return loopback.Response{Silent: dead}
			}})
			require.Equal(t, "unit "+live[:1]+"\nunit 4\n", ok(t, "scan", peer.Address(), "--units=1-5"))
		})
	}
}

func TestScanReportsBytesRatherThanALaterSilence(t *testing.T) {
	t.Parallel()
	address := device{answers: answers{rtu("01 03 0000 0001"): rtu("00 03 02 002a")}}.serve(t)
	devsdk(t, 1, "scan", address, "--proto=rtu", "--units=1-2", "--timeout=1s").says("got 00 03 02 00 2a")
}

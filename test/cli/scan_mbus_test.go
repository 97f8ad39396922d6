//go:build linux

package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/mbus"
)

func TestScanFindsMetersByPrimaryAddress(t *testing.T) {
	t.Parallel()
	address, _ := sim(t, "--proto=mbus", "--units=1,2")
	require.Equal(t, `{"unit":1,"id":"12345001","manufacturer":"SIM","version":1,"medium":"heat","secondary":"123450012D4D0104","baud":2400,"parity":"even"}
{"unit":2,"id":"12345002","manufacturer":"SIM","version":1,"medium":"water","secondary":"123450022D4D0107","baud":2400,"parity":"even"}
`, ok(t, "scan", address, "--proto=mbus", "--by=primary", "--units=1-2", "--timeout=20s", "--json"))

	devsdk(t, 1, "scan", address, "--proto=mbus", "--by=primary", "--units=9", "--timeout=20ms").says("nothing came back")
	devsdk(t, 2, "scan", address, "--proto=mbus", "--units=251").says("not a primary address")
	devsdk(t, 2, "scan", address, "--proto=modbus-tcp", "--by=primary").says("--by is not for")
}

// The ids leave no others to rule out, which would each take a timeout.
func TestScanFindsMetersBySecondaryAddress(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}, Link: loopback.PTY})
	meter := loopback.NewMeter(5)
	meter.ID = 0x97979797
	require.NoError(t, peer.SetMeters(meter))
	require.Equal(t, "unit 5, id 97979797 (SIM, version 1, water) at 2400 baud, parity even\n",
		ok(t, "scan", peer.Address(), "--proto=mbus", "--units=5", "--timeout=20s"))
}

func TestScanListsNoUnitThatIsShared(t *testing.T) {
	t.Parallel()
	meter := loopback.NewMeter(0)
	meter.ID = 0x97979797
	peer := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Unit == 0 { // acknowledgements collide
			return loopback.Response{Payload: []byte{0xC1}}
		}
		return loopback.Response{}
	}})
	require.NoError(t, peer.SetMeters(meter))
	p := devsdk(t, 0, "scan", peer.Address(), "--proto=mbus", "--by=secondary", "--timeout=2s")
	require.Equal(t, "id 97979797 (SIM, version 1, electricity)\n", p.stdout.String())
	p.says("unit 0 answers, but gives no sound telegram")
}

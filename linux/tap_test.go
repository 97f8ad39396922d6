//go:build linux

package linux_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Modbus ASCII is decoded in place, so the tap must come first.
func TestTapSeesTheBytesAsTheyWere(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		seen := map[linux.Traffic]string{}
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.ASCII{}})
		dev := testrig.Open(t, peer.Address(), linux.Options{
			Backend: b, Protocol: modbus.ASCII{}, ReplyTimeout: testrig.Patience,
			Tap: func(_ *linux.Device, what linux.Traffic, data []byte) {
				if seen[what] += string(data); what == linux.Connected {
					seen[what] += "+"
				}
			},
		})
		require.NoError(t, modbus.NewClient(dev, 1).ReadHolding(testrig.Context(t), 7, make([]uint16, 1)))
		require.NoError(t, dev.Close())
		require.Equal(t, map[linux.Traffic]string{
			linux.Connected: "+", linux.Sent: ":010300070001F4\r\n", linux.Received: ":0103020007F3\r\n",
		}, seen)
	})
}

package sunspec

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The reads of the three bases look alike. So once the first has gone unanswered the others
// wait for a fence, and this device is silent to most fences too.
func TestADeviceThatIsSilentOutsideItsModelsIsFoundOnABus(t *testing.T) {
	for _, base := range bases {
		t.Run(fmt.Sprint(base), func(t *testing.T) {
			t.Parallel()
			f := newFake(base, model(64001, 1, 2))
			peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Handler: func(r loopback.Request) loopback.Response {
				words := make([]uint16, mbwire.Word(r.Payload, 3))
				if r.Payload[0] != mbwire.ReadHolding || f.ReadHolding(t.Context(), uint16(mbwire.Word(r.Payload, 1)), words) != nil {
					return loopback.Response{Silent: true}
				}
				reply := []byte{mbwire.ReadHolding, byte(2 * len(words))}
				for _, word := range words {
					reply = binary.BigEndian.AppendUint16(reply, word)
				}
				return loopback.Response{Payload: reply}
			}})
			link := testrig.Open(t, peer.Address(), linux.Options{
				Protocol: modbus.RTU{}, ReplyTimeout: testdevice.Timeouts(2), Hold: testdevice.Timeouts(0.1),
			})
			_, models, err := Discover(testrig.Context(t), modbus.NewClient(link, 1), nil)
			require.NoError(t, err)
			require.Len(t, models, 1)
		})
	}
}

//go:build linux

package linux_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/p1"
)

// unhearing is a device that only sends what it is given to push.
type unhearing struct{}

func (unhearing) Next(in []byte, _ *loopback.Request) (int, bool)        { return len(in), false }
func (unhearing) Answer(dst []byte, _ loopback.Request, _ []byte) []byte { return dst }

func newUnhearing() loopback.Responder { return unhearing{} }

func TestEachListenerHearsEverythingUntilItStops(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, backend linux.Backend) {
		first, second, option := make(chan string, 4), make(chan string, 4), make(chan string, 4)
		peer := testrig.Serve(t, loopback.Options{})
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: backend, OnUnsolicited: func(_ *linux.Device, p []byte) { option <- string(p) }})
		stop := dev.Listen(func(p []byte, _ error) { first <- string(p) })
		defer dev.Listen(func(p []byte, _ error) { second <- string(p) })()
		for _, text := range []string{"a", "b"} {
			require.NoError(t, peer.Push(t.Context(), []byte(text)))
			require.Equal(t, text, testrig.Next(t, second))
			require.Equal(t, text, testrig.Next(t, option))
			stop()
		}
		require.Len(t, first, 1)
	})
}

func TestRunOfNoiseCountsOnce(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, NewResponder: newUnhearing})
		dev := testrig.Open(t, peer.Address(), linux.Options{Protocol: modbus.RTU{}})
		heard := make(chan error, 64)
		defer dev.Listen(func(_ []byte, damage error) { heard <- damage })()
		require.NoError(t, peer.Push(t.Context(), []byte("nothing that has a CRC")))
		time.Sleep(time.Minute)
		require.EqualValues(t, 1, dev.Snapshot().Damaged)
		require.Error(t, testrig.Next(t, heard))
		require.Empty(t, heard)
	})
}

func TestBacklogOfEachConnectionIsDropped(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		peer := testrig.Serve(t, loopback.Options{Protocol: p1.Protocol{}, NewResponder: newUnhearing})
		dev := testrig.Open(t, peer.Address(), linux.Options{Protocol: p1.Protocol{}})
		heard := make(chan error, 256)
		defer dev.Listen(func(_ []byte, damage error) { heard <- damage })()
		text := []byte("/TST5\r\n\r\n1-0:1.8.0(1*Wh)\r\n!")
		send := func(count int, apart time.Duration) {
			for range count {
				time.Sleep(apart)
				require.NoError(t, peer.Push(t.Context(), fmt.Appendf(nil, "%s%04X\r\n", text, p1.Checksum(text))))
			}
			synctest.Wait()
		}
		send(10, 300*time.Millisecond)
		require.Empty(t, heard)
		send(1, 500*time.Millisecond)
		require.Len(t, heard, 1)

		require.NoError(t, dev.Recover())
		require.NoError(t, dev.WaitReady(t.Context()))
		send(20, 300*time.Millisecond)
		require.Len(t, heard, 1+4, "a device that never pauses is heard after 5 s")
		require.Zero(t, dev.Snapshot().Damaged)
	})
}

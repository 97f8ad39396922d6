//go:build linux

package gateway

import (
	"crypto/tls"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestRetriesAnswerEveryReadOnALossyBus(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var requests atomic.Int32
		bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY, Handler: func(loopback.Request) loopback.Response {
			return loopback.Response{Silent: requests.Add(1)%12 == 0}
		}})
		d := start(t, bus.Address(), "--backend", string(b), "--metrics", "0", "--timeout", "300ms", "--retries", "5")
		c := d.client()
		for address := range uint16(30) {
			v, err := readRegister(t, c, address)
			require.NoError(t, err)
			require.Equal(t, address, v)
		}
		require.Positive(t, d.metric("gateway_retries_total"))
		d.stop()
	})
}

func TestTheCacheAndTheUnitMapAreFlags(t *testing.T) {
	t.Parallel()
	plc := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	require.NoError(t, plc.Holding(4).Set(5, 44))
	d := start(t, plc.Address(), "--metrics", "0", "--timeout", "30s", "--cache", "1h", "--map-unit", "9=9, 1 -> 4")
	c := d.client()
	for range 3 {
		v, err := readRegister(t, c, 5)
		require.NoError(t, err)
		require.Equal(t, uint16(44), v)
	}
	require.Equal(t, []int{1, 2}, []int{d.metric("commands_queued_total"), d.metric("gateway_reads_shared_total")})
	d.stop()
}

func TestClientsOnTLSNeedACertificate(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "site")
	plc := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	d := start(t, plc.Address(), "--metrics", "0", "--timeout", "30s", "--listen", "tls://127.0.0.1:0"+ca.Keys(ca.Issue(t)))
	dev := testrig.Open(t, "tls://127.0.0.1:"+d.port+ca.Keys(ca.Issue(t)), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
	v, err := readRegister(t, modbus.NewClient(dev, 1), 7)
	require.NoError(t, err)
	require.Equal(t, uint16(7), v)

	stranger, err := tls.Dial("tcp", "127.0.0.1:"+d.port, &tls.Config{RootCAs: ca.Pool()})
	require.NoError(t, err)
	defer stranger.Close()
	require.NoError(t, stranger.SetDeadline(time.Now().Add(testrig.Patience)))
	_, err = stranger.Read(make([]byte, 1))
	require.ErrorContains(t, err, "certificate required")
	testrig.Until(t, "it is counted", func() bool { return d.metric(`gateway_clients_dropped_total{reason="handshake"}`) == 1 })
	d.stop()
}

func TestAMasterOnASerialPortThatIsUnpluggedAndReturns(t *testing.T) {
	t.Parallel()
	plc := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	require.NoError(t, plc.Holding(1).Set(5, 11))
	port := filepath.Join(t.TempDir(), "port")
	plugIn := func() *pty.Pair {
		master, err := pty.Open()
		require.NoError(t, err)
		t.Cleanup(func() { master.Close() })
		require.NoError(t, os.Symlink(master.Path, port))
		return master
	}
	// What is sent before the gateway has the port is discarded, so the master repeats itself.
	poll := func(master *pty.Pair) {
		want := mbwire.AppendRTU(nil, 3, []byte{3, 2, 0, 11})
		got := make([]byte, len(want))
		testrig.Until(t, "the master is answered", func() bool {
			_, err := master.Write(mbwire.AppendRTU(mbwire.AppendRTU(nil, 4, []byte{6, 0, 5, 0, 1}), 3, []byte{3, 0, 5, 0, 1}))
			require.NoError(t, err)
			require.NoError(t, master.SetReadDeadline(time.Now().Add(time.Second)))
			_, err = io.ReadFull(master, got)
			return err == nil
		})
		require.Equal(t, want, got)
	}
	master := plugIn()
	d := prepare(t, plc.Address(), "--timeout", "30s", "--listen", port+"?baud=115200", "--listen-units", "3", "--map-unit", "3=1")
	d.launch()
	poll(master)
	require.NoError(t, os.Remove(port))
	require.NoError(t, master.Close())
	poll(plugIn())
	require.Equal(t, uint16(5), plc.Holding(4).Get(5), "another device's write")
	d.stop()
}

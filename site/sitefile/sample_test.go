//go:build linux

package sitefile

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/mqtt"
	"github.com/devsdk/devsdk/site/web"
)

// loadSample loads a copy of the version 1 sample, beside fresh certificates.
func loadSample(t *testing.T) (c site.Config, dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/site-v1")))
	ca := testcert.NewCA(t, "site")
	own := ca.Issue(t)
	for name, from := range map[string]string{"ca.pem": ca.File, "cert.pem": own.File, "key.pem": own.KeyFile} {
		require.NoError(t, os.Symlink(from, filepath.Join(dir, name)))
	}
	f, err := Load(filepath.Join(dir, "site.yaml"))
	require.NoError(t, err)
	return f.Config, dir
}

func TestTheLinksOfTheVersion1Sample(t *testing.T) {
	c, dir := loadSample(t)
	require.Len(t, c.Links, 3)
	bus, roof, cellar := c.Links[0], c.Links[1], c.Links[2]
	require.Equal(t, "serial:///dev/ttyUSB0?baud=19200&parity=even", bus.Address)
	require.True(t, bus.StrictSetup)
	require.Equal(t, [][]byte{{6, 0, 0, 0, 1}}, bus.UnitSetup)
	require.Equal(t, linux.Options{
		Protocol: modbus.RTU{
			Turnaround: 200 * time.Millisecond, RegisterSize: 4, WideFrom: 5000,
			Lenient: true, AnyByteCount: true, AnyWriteReply: true, SwapCRC: true,
		},
		ReplyTimeout: 300 * time.Millisecond, Deadline: 5 * time.Second, Hold: 600 * time.Millisecond, ConnectTimeout: 2 * time.Second,
		DeadAfter: 4, ReopenAfter: -1, ProbeEvery: 20 * time.Second,
		Quirks: linux.Quirks{Gap: 5 * time.Millisecond, AnyUnit: true, Echo: true},
	}, bus.Options)

	require.Equal(t, "tcp://inverter:502", roof.Address)
	require.Equal(t, linux.Options{
		Protocol: modbus.TCP{}, ReplyTimeout: time.Second, Window: 4, TCPUserTimeout: -1,
		Quirks: linux.Quirks{ConnectPause: time.Second},
	}, roof.Options)

	require.Equal(t, "tls://plc:802?ca="+dir+"/ca.pem", cellar.Address)
	require.Equal(t, linux.Quirks{ConnectionPerCommand: true, ZeroID: true, AnyID: true, HoldUnits: true}, cellar.Options.Quirks)
}

func TestTheFencesOfTheVersion1Sample(t *testing.T) {
	f, err := Load("testdata/site-v1/fences.yaml")
	require.NoError(t, err)
	c := f.Config
	require.Equal(t, "\x04\x00\x00\x00\x02", c.Links[0].Options.Fence)
	require.Equal(t, linux.NoFence, c.Links[1].Options.Fence)
}

func TestTheDevicesOfTheVersion1Sample(t *testing.T) {
	c, _ := loadSample(t)
	require.Len(t, c.Devices, 4)
	grid, annex, pv, plc := c.Devices[0], c.Devices[1], c.Devices[2], c.Devices[3]
	m := grid.Poll.Map
	require.Equal(t, []string{"volt*", "010"}, grid.Only)
	require.Equal(t, poll.Config{Unit: 1, Map: m, Every: 2 * time.Second, Retries: 1, Limits: &points.Limits{MaxRead: 40, MaxGap: 8}}, grid.Poll)
	require.Empty(t, grid.Writable)
	require.Equal(t, modbus.Address{Table: modbus.Holding, Offset: 0}, m.Point(0).Address)
	require.Equal(t, "0.1", m.Point(0).Multiplier.String())
	require.Equal(t, modbus.CDAB, m.Point(1).Order)

	require.Equal(t, poll.Config{Unit: 2, Map: m, Every: time.Second, Limits: &points.Limits{MaxGap: points.AnyGap}, WriteMultiple: true}, annex.Poll)
	require.Equal(t, []string{"010", "123.40"}, annex.Writable)

	require.Equal(t, []string{"pv", "roof", "123.WMaxLimPct"}, append([]string{pv.Name, pv.Link}, pv.Writable...))
	require.NotNil(t, pv.Discover)
	require.EqualValues(t, 255, plc.Poll.Unit)
	require.Equal(t, "level", plc.Poll.Map.Point(0).Name)
}

func TestTheServicesOfTheVersion1Sample(t *testing.T) {
	c, dir := loadSample(t)
	require.Len(t, c.Gateways, 3)
	plain, open, serial := c.Gateways[0], c.Gateways[1], c.Gateways[2]
	require.Equal(t, "tcp://127.0.0.1:1502", plain.Listen)
	require.Equal(t, gateway.Options{
		ReadOnly: true, Clients: server.Options{MaxClients: 256, MaxPipeline: 256, IdleTimeout: 10 * time.Minute},
	}, plain.Options)

	require.Equal(t, "tcp://:1503", open.Listen)
	require.Equal(t, map[uint8]uint8{255: 1}, open.Units)
	require.Equal(t, gateway.Options{
		Broadcast: true, Retries: 2, Cache: time.Second, Deadline: 5 * time.Second,
		Clients: server.Options{
			Units: []uint8{1, 5, 6, 7}, Allow: []netip.Prefix{netip.MustParsePrefix("192.168.1.0/24")},
			MaxClients: 8, MaxPipeline: 4, IdleTimeout: time.Minute,
		},
	}, open.Options)

	require.Equal(t, "serial:///dev/ttyUSB1", serial.Listen)
	require.Equal(t, map[uint8]uint8{0: 3}, serial.Units)
	require.Equal(t, modbus.ASCII{}, serial.Options.Clients.Protocol)
	require.True(t, serial.Options.Clients.Echo)

	require.Equal(t, mqtt.Config{
		Broker: "mqtts://broker:8883", Prefix: "plant", ClientID: "cabinet-3", Username: "devsdk",
		PasswordFile: dir + "/password", CA: dir + "/ca.pem", Cert: dir + "/cert.pem", Key: dir + "/key.pem",
		Site: dir + "/site.yaml", HomeAssistant: true, DiscoveryPrefix: "ha",
	}, c.Outputs[0])
	require.Equal(t, web.Config{Address: "127.0.0.1:9502"}, c.Outputs[1])
}

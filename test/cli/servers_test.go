//go:build linux

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

const scadaList = `name,address,type,order,multiplier,invalid,formula
grid,holding:0,int16,,,,{grid/power}
battery,holding:1,int16,,,,{battery/power}
pv,holding:2,int16,,,,{pv/power}
load,holding:3,float32,abcd,,,(grid + battery + pv) / 1000
pv_or_mark,holding:5,uint16,,100,0xffff,pv
`

// scadaSite is three devices, and a server of scadaList.
type scadaSite struct {
	*daemon
	text    string
	address string // of the server
	pv      *loopback.Device
}

func serveScada(t *testing.T) scadaSite {
	var s scadaSite
	links, devices := "links:\n", "devices:\n"
	for name, power := range map[string]uint16{"grid": 1200, "battery": 300, "pv": 4350} {
		device := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Link: loopback.TCP})
		require.NoError(t, device.Holding(1).Set(0, power))
		links += fmt.Sprintf("  %s: {address: %q, timeout: 2s}\n", name, device.Address())
		devices += fmt.Sprintf("  %s: {link: %[1]s, map: power.csv, every: 50ms}\n", name)
		if name == "pv" {
			s.pv = device
		}
	}
	s.text = "version: 1\nservers: [{listen: 0, map: scada.csv}]\n" + links + devices
	s.daemon = prepareDaemon(t, s.text)
	s.write("power.csv", "name,address,type\npower,holding:0,int16\n")
	s.write("scada.csv", scadaList)
	s.address = s.begin().logged(`listening modbus=modbus://(\S+)`)
	return s
}

func awaitRegister(t *testing.T, c modbus.Client, address, want uint16) {
	t.Helper()
	got := make([]uint16, 1)
	testrig.Until(t, fmt.Sprintf("register %d is %d", address, want), func() bool {
		return c.ReadHolding(testrig.Context(t), address, got) == nil && got[0] == want
	})
}

func TestAServersClientOutlastsAReloadThatLeavesItsMap(t *testing.T) {
	t.Parallel()
	s := serveScada(t)
	client := gatewayClient(t, s.address)
	awaitRegister(t, client, 2, 4350)

	s.write("power.csv", "name,address,type,multiplier\npower,holding:0,int16,2\n")
	s.reload(s.text, "reloaded")
	awaitRegister(t, client, 2, 8700)

	s.write("scada.csv", strings.Replace(scadaList, "{pv/power}", "{pv/power} + 1", 1))
	s.reload(s.text, "reloaded")
	awaitRegister(t, gatewayClient(t, s.logged(`listening modbus=modbus://(\S+)`)), 2, 8701)
	s.stop()
}

func TestAServerStandsInForAMeter(t *testing.T) {
	t.Parallel()
	s := serveScada(t)
	s.write("scada.csv", `name,address,type,order,multiplier,access,min,max,invalid,counter,formula
W,holding:0,int16,,10^W_SF,r,0,10,,yes,{pv/power} + 0.26
W_SF,holding:1,int16,,,r,,,,,0
A,holding:2,int16,,10^A_SF,rw,,,,,{grid/power} / 230
A_SF,holding:3,int16,,,r,,,,,-2
Hz,holding:4,float32,abcd,,r,,,nan,,
spare,holding:6,uint16,,,r,,,,,{battery/power}
pad,holding:7,uint16,,,reserved,,,,,
`)
	s.reload(s.text, "reloaded")
	client := gatewayClient(t, s.logged(`listening modbus=modbus://(\S+)`))
	for address, want := range []uint16{4350, 0, 522, 0xfffe, 0x7fc0, 0, 300, 0} {
		awaitRegister(t, client, uint16(address), want)
	}
	s.stop()
}

//go:build linux

package sitefile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points/dsmr"
	"github.com/devsdk/devsdk/points/meterbus"
	"github.com/devsdk/devsdk/points/query"
)

const supplyList = `name,query,set,access,min,max
volts,MEAS:VOLT?,,r,,
limit,CURR?,CURR {},rw,0,5
`

func TestALinksProtocolDecidesWhatItsDevicesAre(t *testing.T) {
	d := newSiteDir(t)
	d.write("supply.csv", supplyList)
	const text = `version: 1
links:
  meters: {address: /dev/ttyS0, proto: M-Bus}
  slow: {address: "/dev/ttyS1?baud=9600&parity=none", proto: mbus}
  utility: {address: /dev/ttyS2, proto: p1}
  supply: {address: "psu:5025", proto: scpi, setup: "SYST:REM", terminator: crlf}
devices:
  heat: {link: meters, unit: 0}
  water: {link: meters, id: 00123456, every: 15m}
  grid: {link: utility}
  psu: {link: supply, map: supply.csv, writable: [limit]}
`
	f := d.load(text, nil)
	links, devices := f.Config.Links, f.Config.Devices
	require.Equal(t, "serial:///dev/ttyS0?baud=2400&parity=even", links[0].Address)
	require.Equal(t, "serial:///dev/ttyS1", links[1].Address)
	require.Equal(t, "serial:///dev/ttyS2?baud=115200", links[2].Address)
	require.Equal(t, "SYST:REM", string(links[3].Options.Setup[0].Payload))

	require.Equal(t, meterbus.Meter{Unit: 0}, devices[0].Source)
	require.Equal(t, time.Minute, devices[0].Poll.Every)
	require.Equal(t, "00123456", devices[1].Source.(meterbus.Meter).ID)
	require.Equal(t, 15*time.Minute, devices[1].Poll.Every)
	require.Equal(t, dsmr.Meter{}, devices[2].Source)
	require.Same(t, devices[3].Source.(query.Instrument).Map, d.load(text, f).Config.Devices[3].Source.(query.Instrument).Map)
}

func TestAKeyThatItsKindOfDeviceLacksIsAMistake(t *testing.T) {
	d := newSiteDir(t)
	d.write("supply.csv", supplyList)
	d.write("mute.csv", "name,query\nvolts,MEAS:VOLT\n")
	d.hasMistakes(`version: 1
links:
  bus: {address: plc}
  meters: {address: /dev/ttyS0, proto: mbus}
  utility: {address: /dev/ttyS1, proto: p1}
  supply: {address: "psu:5025", proto: scpi}
  broken: {address: "/dev/ttyS2?baud=fast", proto: mbus} #! baud
  typo: {address: /dev/ttyS3, proto: mbuss} #! want frame
  chatty: {address: /dev/ttyS4, proto: p1, setup: hello} #! is for
devices:
  a: {link: meters} #! has no unit or id
  b: {link: meters, unit: 5, id: 12345678} #! not both
  c: {link: meters, id: 1234567} #! 8 digits
  d: {link: meters, unit: 253} #! not a primary address
  e: {link: meters, unit: 5, map: meter.csv} #! not mbus
  f: {link: meters, unit: 6, writable: [energy]} #! not mbus
  g: {link: utility, unit: 1} #! not p1
  h: {link: bus, id: 12345678, map: meter.csv} #! not modbus-tcp
  i: {link: bus, map: supply.csv} #! has queries
  j: {link: supply, map: meter.csv} #! has no queries
  k: {link: supply} #! has no map
  l: {link: supply, map: sunspec} #! sunspec is for
  m: {link: supply, map: mute.csv} #! no question mark
  n: {link: supply, map: supply.csv, max-read: 4} #! not scpi
  o: {link: supply, map: supply.csv, writable: {volts: {round: yes}}} #! read-only
  p: {map: supply.csv} #! has no link
  q: {link: meterz, id: 12345678} #! try "meters"
  r: {link: broken, unit: 5}
  s: {link: typo, id: 12345678}
  t: {link: suply, map: supply.csv} #! try "supply"
  u: {link: supply, map: supply.csv, writable: {limit: {lease: 1m, fallback: 0}}}
  v: {link: supply, map: supply.csv, writable: {limit: {lease: 1m, fallback: 0}}} #! each would undo
gateways:
  - {link: meters} #! shares a Modbus link
`)
}

func TestAFormulaIsHeldAgainstAnInstrumentsPoints(t *testing.T) {
	d := newSiteDir(t)
	d.write("supply.csv", supplyList)
	d.write("sum.csv", "name,address,formula\nsum,,{psu/volts} + {heat/anything}\nslip,,{psu/volt}\n")
	d.hasMistakes(`version: 1
links:
  meters: {address: /dev/ttyS0, proto: mbus}
  supply: {address: "psu:5025", proto: scpi}
devices:
  heat: {link: meters, unit: 5}
  psu: {link: supply, map: supply.csv}
  sum: {map: sum.csv} #! no point "volt"
`)
}

//go:build linux

package sitefile

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormulasAreHeldAgainstTheOtherDevices(t *testing.T) {
	d := newSiteDir(t)
	for name, formula := range map[string]string{
		"good": "{GRID/volts} + {pv/103.W}", "device": "{gird/volts}", "point": "{grid/amps}", "unpolled": "{few/volts}", "loop": "{e/f}",
	} {
		d.write(name+".csv", "name,formula\nf,"+formula+"\n")
	}
	d.write("served.csv", "name,address,formula\nv,holding:0,{a/g}\n")
	d.hasMistakes(`version: 1
links: {bus: {address: plc}}
devices:
  a: {map: good.csv}
  b: {map: device.csv} #! device.csv: point "f": formula: "gird/volts" is no point of its own map, nor DEVICE/POINT
  c: {map: point.csv} #! device "grid": the map has no point "amps"
  d: {map: unpolled.csv} #! "volts" is not among those that its device polls
  e: {map: loop.csv} #! depends on itself
  grid: {link: bus, map: meter.csv, order: abcd}
  few: {link: bus, unit: 2, map: meter.csv, order: abcd, only: limit}
  pv: {link: bus, unit: 3, map: sunspec}
servers: [{listen: 1503, map: served.csv}] #! served.csv: point "v": formula: device "a": the map has no point "g"
`)
}

func TestOnlyADeviceOfFormulasNeedsNoLink(t *testing.T) {
	d := newSiteDir(t)
	d.write("constant.csv", "name,formula\nf,1\n")
	d.write("mixed.csv", "name,address,formula\nr,holding:0,\nf,,r\n")
	require.Len(t, d.load("version: 1\ndevices: {a: {map: constant.csv}}\n", nil).Config.Devices, 1)
	d.hasMistakes(`version: 1
devices:
  a: {link: bus, map: constant.csv} #! there is no link "bus"
  b: {map: meter.csv, order: abcd} #! device "b" has no link
  c: {map: sunspec} #! device "c" has no link
  d: {map: mixed.csv} #! point "r" has an address, so the device needs a link
  e: {map: constant.csv, unit: 2} #! unit is for a device on a link
  f: {lnk: bus, map: meter.csv, order: abcd} #! try link
`)
}

func TestWithAConnectionForEachCommandTheLinkKeepsItsSetup(t *testing.T) {
	link := newSiteDir(t).load(`version: 1
links: {bus: {address: plc, setup: 06 0001 0001, connection-per-command: true}}
devices: {a: {link: bus, unit: 7, map: meter.csv, order: abcd}}
`, nil).Config.Links[0]
	require.Empty(t, link.UnitSetup)
	require.Len(t, link.Options.Setup, 1)
	require.EqualValues(t, 7, link.Options.Setup[0].Unit)
}

//go:build linux

package sitefile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestALinksSetupIsItsDevicesIfItHasAny(t *testing.T) {
	const text = `version: 1
links:
  bus: {address: plc, setup: 06 0001 0001}
  spare: {address: other, setup: 06 0002 0001}
devices:
  pv: {link: bus, unit: 2, map: meter.csv, setup: [06 0003 0001, 06 0004 0001], strict-setup: true}
`
	d := newSiteDir(t)
	f := d.load(text, nil)
	bus, spare, pv := f.Config.Links[0], f.Config.Links[1], f.Config.Devices[0]
	require.Empty(t, bus.Options.Setup)
	require.Equal(t, [][]byte{{6, 0, 1, 0, 1}}, bus.UnitSetup)
	require.Equal(t, []core.Command{{Payload: []byte{6, 0, 2, 0, 1}, Unit: 1}}, spare.Options.Setup)
	require.Empty(t, spare.UnitSetup)
	require.Equal(t, [][]byte{{6, 0, 3, 0, 1}, {6, 0, 4, 0, 1}}, pv.Setup)
	require.True(t, pv.StrictSetup)

	more := d.load(text+"  meter: {link: bus, unit: 3, map: meter.csv}\n", f)
	require.Equal(t, f.Config.Links, more.Config.Links, "so the link stays open")
}

func TestAMistakeInADevicesSetupIsAtItsLine(t *testing.T) {
	newSiteDir(t).hasMistakes(`version: 1
links:
  bus: {address: plc}
devices:
  pv:
    link: bus
    map: meter.csv
    setup:
      - 06 0001 0001
      - xyz #! setup command 2: "xyz" is not pairs of hex digits
      - 03 00 #! setup command 3
`)
}

//go:build linux

package sitefile

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto/modbus/server"
	"github.com/devsdk/devsdk/site/registers"
)

const (
	siteOfOneMeter = "version: 1\nlinks: {bus: {address: plc}}\ndevices: {grid: {link: bus, map: meter.csv, order: abcd}}\n"
	servedList     = "name,address,type,formula\nvolts,holding:0,uint16,{grid/volts} * ct\nfrequency,holding:1,uint16,\n"
)

func TestAServerHasItsKeysAndWarnsOfRowsWithNoFormula(t *testing.T) {
	const file = siteOfOneMeter + `servers:
  - {listen: 1503, map: served.csv, params: {ct: 40}, unit: 7, allow: 10.0.0.0/8, max-clients: 3, idle-timeout: 1m}
`
	d := newSiteDir(t)
	d.write("served.csv", servedList)
	f := d.load(file, nil)
	c := f.Config.Outputs[0].(registers.Config)
	assert.Equal(t, "127.0.0.1:1503", c.Address)
	assert.Equal(t, server.Options{Units: []uint8{7}, Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, MaxClients: 3, IdleTimeout: time.Minute}, c.Clients)
	require.Len(t, f.Warnings, 1)
	assert.Regexp(t, `site.yaml:5: .*served.csv: a row with no formula .*: "frequency"$`, f.Warnings[0])

	assert.Same(t, c.Map, d.load(file, f).Config.Outputs[0].(registers.Config).Map)
	assert.NotSame(t, c.Map, d.load(strings.Replace(file, "40", "50", 1), f).Config.Outputs[0].(registers.Config).Map)
}

func TestEveryMistakeInAServerIsReportedAtItsLine(t *testing.T) {
	d := newSiteDir(t)
	d.write("good.csv", "name,address,type,formula\na,holding:0,uint16,{grid/volts}\n")
	d.write("own.csv", "name,address,type,formula\na,holding:0,uint16,x * 2\n")
	d.hasMistakes(siteOfOneMeter + `gateways: [{link: bus, listen: 1502}]
servers:
  - {listen: ":1502", map: good.csv} #! already taken by the gateway on line 4
  - {listen: 1503, map: own.csv} #! own.csv: point "a": formula: a served row has no x
  - {listen: 1504, map: meter.csv, order: abcd} #! there is nothing to serve
  - {listen: 1505, map: sunspec} #! a server needs a register list
  - {listen: /dev/ttyS0, map: good.csv} #! only plain TCP
  - {listen: "tls://:802?cert=c", map: good.csv} #! only plain TCP
  - {listen: 1506, map: good.csv, allow: nobody} #! allow
  - {listen: 1507, map: good.csv, read-only: false} #! unknown key "read-only"
  - {map: good.csv} #! the server has no listen
  - {listen: 1508} #! the server has no map
http: 1508 #! already taken by the server on line 15
`)
	d.hasMistakes(siteOfOneMeter + "servers: #! 65 servers are over the limit of 64\n" + strings.Repeat("  - {listen: 0, map: good.csv}\n", 65))
}

//go:build linux

package querysim_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/mapsim"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/simulate/querysim"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

const list = `name,query,field,set,type,multiplier,unit,min,max
voltage,AT+ALL?,1,,,0.001,V,,
count,AT+ALL?,3,AT+N={},int,,,0,9
limit,AT+LIM?,,AT+N=1{}0,,,,,
on,AT+ON?,,AT+ON={},bool,,,,
first,AT+A?;+B?,1,,,,,,
title,AT+T?,,"AT+T=""{}""",string,,,,
`

func TestItAnswersAndRemembers(t *testing.T) {
	m, _, err := mapfile.Read(strings.NewReader(list), mapfile.Options{})
	require.NoError(t, err)
	for name, p := range map[string]proto.Protocol{"scpi": line.SCPI{}, "at": line.AT{}, "line": line.Plain{}, "finals": line.Plain{Finals: []string{"ok"}}} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				sim, err := querysim.Start(m, loopback.Options{Protocol: p})
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, sim.Close()) })
				link := testrig.Open(t, sim.Address(), linux.Options{Protocol: p})
				poller := poll.New(poll.Options{})
				defer poller.Close()
				d, err := poller.Add(link, poll.Config{Source: query.Instrument{Map: m}.NewSource(link)})
				require.NoError(t, err)
				testrig.Until(t, "a cycle", func() bool { return d.Status().Cycles > 0 })
				readings := d.Readings(nil)
				for _, r := range readings {
					require.Equal(t, poll.Good, r.Quality, "%s: %v", r.Point.Name, r.Err)
				}
				require.InDelta(t, 230, readings[0].Value.Float64(), 5)

				for name, v := range map[string]points.Value{
					"count": points.IntValue(7), "limit": points.FloatValue(2.5), "on": points.BoolValue(true), "title": points.TextValue("a, b"),
				} {
					_, err := d.Write(t.Context(), name, v)
					require.NoError(t, err, name)
				}
			})
		})
	}
	_, err = querysim.Start(m, loopback.Options{Protocol: modbus.TCP{}})
	require.Error(t, err)
	_, err = mapsim.Start(m, loopback.Options{Protocol: modbus.TCP{}})
	require.ErrorContains(t, err, "no registers")
}

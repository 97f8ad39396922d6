package meterbus

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

func fromHex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	require.NoError(t, err)
	return b
}

// header is that of the heat meter ABC 12345678, with a status of 0.
const header = "72 78563412 4304 01 04 00 00 0000"

// readoutOf returns a telegram for each run of records in hex.
func readoutOf(t testing.TB, telegrams ...string) []mbus.Telegram {
	var readout []mbus.Telegram
	for _, records := range telegrams {
		telegram, err := mbus.ParseTelegram(fromHex(t, header+records))
		require.NoError(t, err)
		readout = append(readout, telegram)
	}
	return readout
}

func show(p *points.Point, o outcome) string {
	if o.err != nil {
		return fmt.Sprintf("%s: %v", p.Name, o.err)
	}
	text := strings.TrimSpace(fmt.Sprintf("%s = %s %s", p.Name, o.value.Exact(), p.Unit))
	if p.Counter {
		text += ", counter"
	}
	return text
}

// shown gives a catalog a readout, and returns a line for each point but those of the header.
func shown(t *testing.T, c *catalog, readout []mbus.Telegram) []string {
	outcomes, err := c.take(readout)
	require.NoError(t, err)
	var lines []string
	for i := range c.points {
		if p := &c.points[i]; !strings.HasPrefix(p.Name, "meter_") {
			lines = append(lines, show(p, outcomes[i]))
		}
	}
	return lines
}

// checkCatalog checks what must hold for any readouts of one meter.
func checkCatalog(t *testing.T, readouts ...[]mbus.Telegram) {
	c := newCatalog("meter")
	for _, readout := range readouts {
		outcomes, _ := c.take(readout)
		m, err := points.NewPlainMap(c.points)
		require.NoError(t, err)
		require.Len(t, outcomes, m.Len())
		for i, p := range m.All() {
			require.Empty(t, strings.Trim(p.Name, "abcdefghijklmnopqrstuvwxyz0123456789_"))
			require.NoError(t, points.CheckParam(p.Name), "a formula must be able to name it bare")
			if outcomes[i].err == nil {
				v, _, err := p.Accept(outcomes[i].value)
				require.NoError(t, err, p.Name)
				require.False(t, v.IsNone(), p.Name)
				require.Equal(t, outcomes[i].value, v, p.Name)
			}
		}
	}
}

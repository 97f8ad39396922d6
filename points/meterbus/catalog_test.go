package meterbus

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto/mbus"
)

func TestRecordsMayMoveAndVanish(t *testing.T) {
	c := newCatalog("")
	assert.Equal(t, []string{"power = 1 kW", "volume_flow = 2 m³/h"}, shown(t, c, readoutOf(t, "01 2E 01", "01 3E 02")))
	assert.Equal(t, []string{"power = 3 kW", "volume_flow = 4 m³/h"}, shown(t, c, readoutOf(t, "01 3E 04  02 2B B80B")))
	assert.Equal(t, []string{"power: " + errMissing.Error(), "volume_flow = 5 m³/h"}, shown(t, c, readoutOf(t, "01 3E 05")))
	assert.Equal(t, []string{"power = 6 kW", "volume_flow = 7 m³/h"}, shown(t, c, readoutOf(t, "01 2E 06  01 3E 07")))
}

func TestNamesakesAreNeverMixedUp(t *testing.T) {
	confused := []string{"power_1of2: " + errNamesakes.Error(), "power_2of2: " + errNamesakes.Error()}
	for name, readout := range map[string][]string{
		"one is missing":       {"01 2E 02"},
		"they have moved":      {"01 2E 02", "01 2E 01"},
		"they changed places":  {"01 2D 14  01 2E 01"},
		"one is in error":      {"31 2E 00  01 2D 14"},
		"one became a maximum": {"11 2E 01  01 2D 14"},
	} {
		c := newCatalog("")
		both := readoutOf(t, "01 2E 01  01 2D 14")
		assert.Equal(t, []string{"power_1of2 = 1 kW", "power_2of2 = 2 kW"}, shown(t, c, both))
		lines := shown(t, c, readoutOf(t, readout...))
		assert.Equal(t, confused, lines[:2], name)
		assert.NotContains(t, lines, "power = 2 kW", name)
		assert.Equal(t, []string{"power_1of2 = 1 kW", "power_2of2 = 2 kW"}, shown(t, c, both)[:2], name)
	}
}

func TestANamesakeThatAppearsLaterEndsThePlainName(t *testing.T) {
	c := newCatalog("")
	assert.Equal(t, []string{"power = 1 kW"}, shown(t, c, readoutOf(t, "01 2E 01")))
	assert.Equal(t, []string{"power: " + errMissing.Error(), "power_1of2 = 1 kW", "power_2of2 = 2 kW"},
		shown(t, c, readoutOf(t, "01 2E 01  01 2E 02")))
	assert.Equal(t, "power: "+errNamesakes.Error(), shown(t, c, readoutOf(t, "01 2E 02"))[0])
}

func TestTextsWithOneNameAreNotTakenForEachOther(t *testing.T) {
	c := newCatalog("")
	assert.Equal(t, []string{"custom_mw = 1 mW"}, shown(t, c, readoutOf(t, "01 7C 02576D 01")))
	assert.Equal(t, []string{"custom_mw: " + errOtherForm.Error()}, shown(t, c, readoutOf(t, "01 7C 02574D 01")))
}

func TestValueDuringErrorIsNotTheCurrentOne(t *testing.T) {
	c := newCatalog("")
	assert.Equal(t, []string{
		"energy_during_error = 9 kWh", "energy: " + errDuringError.Error(),
		"on_time_during_error = 2 h", "on_time = 50 h",
	}, shown(t, c, readoutOf(t, "31 06 09  31 22 02  01 22 32")))
	assert.Equal(t, []string{"energy_during_error: " + errMissing.Error(), "energy = 10 kWh, counter"},
		shown(t, c, readoutOf(t, "01 06 0A"))[:2])
}

func TestStatusDoubtsOnlyMeasurements(t *testing.T) {
	readout := readoutOf(t, "01 06 09  01 5B 00  41 5B 46  01 FD17 04")
	for status, what := range map[mbus.Status]string{0x01: "that it is busy", 0x02: "an error", 0x88: "a permanent error", 0x10: "a temporary error"} {
		readout[0].Status = status
		assert.Equal(t, []string{
			"energy = 9 kWh, counter",
			fmt.Sprintf("flow_temperature: the meter reports %s (status 0x%02X)", what, uint8(status)),
			"flow_temperature_during_error = 0 °C",
			"flow_temperature_storage1 = 70 °C",
			"error_flags = 4",
		}, shown(t, newCatalog(""), readout))
	}
	readout[0].Status = 0xe7 // an alarm, a low battery, and the maker's bits
	assert.Contains(t, shown(t, newCatalog(""), readout), "flow_temperature = 0 °C")
}

func TestHeaderPoints(t *testing.T) {
	readout := readoutOf(t, "1F 01AB", "1F", "0F CD")
	readout[0].Status, readout[1].Status = 0x05, 0x22
	var lines []string
	for _, e := range headerEntries(readout) {
		lines = append(lines, show(&e.point, outcome{e.value, e.err}))
	}
	assert.Equal(t, []string{
		"meter_id = 12345678", "meter_manufacturer = ABC", "meter_medium = heat", "meter_status = 38", "manufacturer_data = 01AB CD",
	}, lines)
}

func TestPointsAreLimited(t *testing.T) {
	c := newCatalog("")
	readout := readoutOf(t, "01 06 09")
	record := readout[0].Records[0]
	for range 2 * maxPoints {
		record.Storage++
		readout[0].Records = append(readout[0].Records, record, record)
	}
	outcomes, err := c.take(readout)
	require.ErrorIs(t, err, errTooMany)
	assert.Len(t, outcomes, maxPoints)
	assert.Len(t, c.namesakes, maxPoints)
	assert.Equal(t, "9", outcomes[c.index["energy"]].value.String())
}

func TestOccupant(t *testing.T) {
	// Each letter is a meter's answer, five minutes after the last. A dash is one that is not believed.
	for answers, want := range map[string]string{
		"AABBBB":         "AA--BB",
		"ABABABABAB":     "A---------",
		"ABBABBBABBB":    "A----------",
		"ABAAAAA":        "A----AA",
		"ABCCCC":         "A----C",
		"ABBBAAABBBAAAA": "A--B---------A",
		"ABBBCCC":        "A--B--C",
	} {
		var o occupant
		believed := []byte(answers)
		for i, meter := range answers {
			if o.answered(string(meter), time.Time{}.Add(time.Duration(i)*5*time.Minute)) != nil {
				believed[i] = '-'
			}
		}
		assert.Equal(t, want, string(believed), answers)
	}
}

package meterbus

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto/mbus"
)

func TestRecords(t *testing.T) {
	const noDate = "the meter gives a date or a time that does not exist, as it does for one that is not set"
	for _, c := range [][2]string{
		// Units and codings
		{"04 03 39300000", "energy = 12.345 kWh, counter"},
		{"04 FB01 07000000", "energy = 7000 kWh, counter"},
		{"07 00 FFFFFFFFFFFFFF7F", "energy = 9223372036854.775807 kWh, counter"},
		{"04 0E 39300000", "energy_gj = 12.345 GJ, counter"},
		{"01 FB08 03", "energy_gj = 0.3 GJ, counter"},
		{"01 FB0D 03", "energy_gcal = 0.003 Gcal, counter"},
		{"0E 13 129078563412", "volume = 123456789.012 m³, counter"},
		{"01 FB19 02", "mass = 2000000 kg, counter"},
		{"02 2B 18FC", "power = -1 kW"},
		{"01 36 12", "power = 5 kW"},
		{"01 FB31 09", "power = 2500 kW"},
		{"01 33 01", "power = 1/3600 kW"},
		{"03 3B FFFFFF", "volume_flow = -0.001 m³/h"},
		{"01 44 05", "volume_flow = 0.3 m³/h"},
		{"01 4E 01", "volume_flow = 3.6 m³/h"},
		{"05 5B CDCC8E42", "flow_temperature = 71.4 °C"},
		{"0A 62 25F0", "temperature_difference = -2.5 K"},
		{"01 69 7B", "pressure = 1.23 bar"},
		{"02 21 5A00", "on_time = 1.5 h"},
		{"01 27 02", "operating_time = 48 h, counter"},
		{"01 71 0F", "averaging_duration = 900 s"},
		{"01 FD31 02", "tariff_duration = 120 s"},
		{"01 FD29 02", "storage_interval_months = 24 months"},
		{"01 FD6D 02", "battery_time = 48 h"},
		{"01 FD74 C8", "battery_remaining: " + errNegative.Error()},
		{"02 FD48 FD08", "voltage = 230.1 V"},
		{"02 FD59 DC05", "current = 1.5 A"},
		{"02 FB2D 8913", "frequency = 50.01 Hz"},
		{"02 FB1A C701", "relative_humidity = 45.5 %"},
		{"0D 13 C2 3412", "volume = 1.234 m³, counter"},
		{"0D 2B D2 3412", "power = -1.234 kW"},
		{"0D 06 E9 000000000000000001", "energy = 18446744073709551616 kWh, counter"},

		// What has no sign, and texts
		{"01 7A FA", "bus_address = 250"},
		{"02 FD17 0080", "error_flags = 32768"},
		{"0C 78 21430000", "fabrication_number = 00004321"},
		{"04 78 FFFFFFFF", "fabrication_number = 4294967295"},
		{"0D FD0E 03 322E31", "firmware_version = 1.2"},
		{"0D FD11 06 00 20 3E E4 3C 3D", "customer = =<ä>"},
		{"0C FD16 34120000", "password: a password or a key is not shown"},
		{"0C FD96FF01 34120000", "raw_fd96ff01: a password or a key is not shown"},

		// No value
		{"00 13", "volume: the record has no data"},
		{"0D 13 C0", "volume: the record has no data"},
		{"02 5A 0080", "flow_temperature: the meter marks the value as invalid"},
		{"05 5B 0000C07F", "flow_temperature: the meter marks the value as invalid"},
		{"05 5B 0000807F", "flow_temperature: the meter marks the value as invalid"},
		{"0A 5A EEEE", "flow_temperature: the meter gives EEEE in place of a number"},
		{"0A 5A FFFF", "flow_temperature: the meter gives FFFF in place of a number"},
		{"0D 2B D2 34F2", "power: the meter gives F234 in place of a number"},
		{"02 22 FFFF", "on_time: the meter gives a duration below zero"},
		{"01 8600 05", "energy = 5 kWh, counter"},
		{"01 8615 05", "energy: the meter has no data for it"},
		{"01 86BB18 05", "energy_forward: the meter reports that its data is wrong"},
		{"01 860B 05", "energy: the meter marks it with the error 0x0B"},

		// Dates
		{"02 6C 3F3C", "date = 2025-12-31"},
		{"02 6C 21C1", "date = 1997-01-01"},
		{"02 6C FFFC", "date = --12-31"},
		{"04 6D 1E2D 3F3C", "date_time = 2025-12-31T13:30"},
		{"04 6D 1EAD 21C1", "date_time = 2097-01-01T13:30"},
		{"06 6D 3B1E6D 3F3C 00", "date_time = 2025-12-31T13:30:59"},
		{"03 6D 051E0D", "date_time = 13:30:05"},
		{"04 6D 9E0D 3F3C", "date_time: the meter marks the value as invalid"},
		{"06 6D 3B9E0D 3F3C 00", "date_time: the meter marks the value as invalid"},
		{"04 6D 1E18 3F3C", "date_time: " + noDate},
		{"02 6C 0000", "date: " + noDate},
		{"02 6C FFFF", "date: " + noDate},
		{"02 6C 3E32", "date: " + noDate},

		// Only current totals are counters.
		{"41 06 05", "energy_storage1 = 5 kWh"},
		{"81 10 06 05", "energy_tariff1 = 5 kWh, counter"},
		{"C1 E2 51 06 05", "energy_tariff6_subunit3_storage37 = 5 kWh"},
		{"11 06 05", "energy_max = 5 kWh"},
		{"21 5B 05", "flow_temperature_min = 5 °C"},
		{"01 863C 05", "energy_backward = 5 kWh, counter"},
		{"01 86FC02 05", "energy_l2 = 5 kWh, counter"},
		{"01 86FC0C FB", "energy_net = -5 kWh"},
		{"01 867E 05", "energy_future = 5 kWh"},
		{"01 9322 05", "volume_per_hour = 0.005 m³/h"},
		{"01 9328 0A", "volume_per_pulse_input0 = 0.01 m³"},
		{"01 9348 05", "volume_upper_limit = 0.005 m³"},

		// Extensions that change the kind or the scale
		{"01 BB49 C8", "volume_flow_above_limit_count = 200"},
		{"01 BB5D 02", "volume_flow_above_limit_last_duration = 120 s"},
		{"02 9339 3F3C", "volume_start = 2025-12-31"},
		{"01 9374 05", "volume = 0.00005 m³, counter"},
		{"01 937D 05", "volume = 5 m³, counter"},

		// Units that are spelled out, before or after the extensions
		{"02 FC 03485225 74 D711", "custom_rh = 45.67 %RH"},
		{"02 FC 74 03485225 D711", "custom_rh = 45.67 %RH"},
		{"01 FC A273 046C6167 69 05", "custom_igal_per_hour = 0.005 igal/h"},
		{"01 7C 01 25 05", "custom_x25 = 5 %"},
		{"01 7C 03 620A61 05", "custom_ab = 5 ab"},
		{"0D 7C 02 4449 02 3741", "custom_id = A7"},

		// What is not understood
		{"02 ACFF01 F6FF", "raw_acff01 = -10"},
		{"01 937F 05", "raw_937f = 5"},
		{"01 933D 05", "raw_933d = 5"},
		{"01 9379 05", "raw_9379 = 5"},
		{"01 937C 05", "raw_937c = 5"},
		{"01 93FC7A 05", "raw_93fc7a = 5"},
		{"41 6F 80", "raw_6f_storage1 = -128"},
		{"01 FB23 05", "raw_fb23 = 5"},
		{"09 FF13 42", "raw_ff13 = 42"},
		{"0D 931F 03 010203", "raw_931f = 030201"},
		{"0D 13 02 3231", "raw_13 = 3132"},
		{"0A 6C 3112", "raw_6c = 1231"},
		{"02 EC74 3F3C", "raw_ec74 = 15423"},
		{"01 FC 01 41 7F 05", "raw_a_fc7f = 5"},
		{"01 93957F 05", "raw_93957f: the meter has no data for it"},
	} {
		assert.Equal(t, []string{c[1]}, shown(t, newCatalog(""), readoutOf(t, c[0])), c[0])
	}
}

func TestRawRecordSaysWhy(t *testing.T) {
	entries := recordEntries(readoutOf(t, "02 ACFF01 F6FF  01 933D 05"))
	assert.Equal(t, "Not understood, and so not scaled: only the maker knows what it adds to power", entries[0].point.Description)
	assert.Equal(t, "Not understood, and so not scaled: the extension 0x3D of volume is not known", entries[1].point.Description)
}

func TestFixedStructure(t *testing.T) {
	for data, want := range map[string][]string{
		"00 05 69 21430000 65000000": {"energy = 4321 kWh, counter", "volume = 0.065 m³, counter"},
		"01 E9 7E 00010000 FF000000": {"volume = 0.256 m³, counter", "volume_storage1 = 0.255 m³"},
		"02 17 7A 12000000 34000000": {"power_storage1 = 12 kW", "raw_fixed_3a_storage1 = 34"},
	} {
		telegram, err := mbus.ParseTelegram(fromHex(t, "73 78563412 01"+data))
		require.NoError(t, err)
		assert.Equal(t, want, shown(t, newCatalog(""), []mbus.Telegram{telegram}))
	}
}

func TestANameHasOneUnit(t *testing.T) {
	units := map[string]string{}
	for _, table := range [][]quantity{mainQuantities, quantitiesFB, quantitiesFD, fixedQuantities} {
		for i, q := range table {
			assert.True(t, q.first <= q.last && (i == 0 || table[i-1].last < q.first), q.name)
			if unit, seen := units[q.name]; seen {
				assert.Equal(t, unit, q.unit, q.name)
			}
			units[q.name] = q.unit
		}
	}
}

func FuzzNaming(f *testing.F) {
	for _, records := range []string{
		"04 03 39300000 34 2B 00000000 02 FD48 FD08 02 FD48 FD08 1F 0102",
		"02 FC 03485225 74 D711 0D FD11 02 4142 04 6D 1E2D3F3C",
		"C1 E2 51 86FC02 05 05 5B CDCC8E42 0D 2B D2 3412 02 ACFF01 F6FF",
	} {
		f.Add(fromHex(f, header+records), fromHex(f, strings.Replace(header, "00 0000", "10 0000", 1)+records))
	}
	f.Add(fromHex(f, "73 78563412 01 00 05 69 21430000 65000000"), fromHex(f, header))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a, errA := mbus.ParseTelegram(first)
		b, errB := mbus.ParseTelegram(second)
		if errA == nil && errB == nil {
			checkCatalog(t, []mbus.Telegram{a}, []mbus.Telegram{a, b}, []mbus.Telegram{b})
		}
	})
}

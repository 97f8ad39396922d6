//go:build linux

package dsmr

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/p1"
)

// telegram returns one with a checksum, from lines that are parted by white space.
func telegram(lines string) []byte {
	text := []byte("/TST5\r\n\r\n" + strings.Join(strings.Fields(lines), "\r\n") + "\r\n!")
	return fmt.Appendf(text, "%04X\r\n", p1.Checksum(text))
}

// say gives a source a telegram, and describes each point: + marks a total, and @ an origin.
func say(s *source, lines string, now time.Time) (description string, changed bool) {
	entries, changed := s.entriesOf(p1.Parse(telegram(lines)), now)
	var words []string
	for i, p := range s.Points() {
		word := p.Name + "=" + entries[i].Value.String() + p.Unit
		switch {
		case entries[i].Err != nil:
			word = p.Name + ":invalid"
		case p.Type == points.String:
			word = fmt.Sprintf("%s='%v'", p.Name, entries[i].Value)
		case p.Counter:
			word += "+"
		}
		if p.Origin != "" {
			word += "@" + p.Origin
		}
		words = append(words, word)
	}
	return strings.Join(words, " "), changed
}

func TestLinesBecomePoints(t *testing.T) {
	const march = "0-0:1.0.0(240305101500W) "
	const isMarch = "time='2024-03-05T10:15:00' "
	for lines, want := range map[string]string{
		"1-0:1.8.1(004711.250*kWh) 1-0:2.8.2(000000.001*kWh)":     "energy_import_t1=4711.25kWh+ energy_export_t2=0.001kWh+",
		"1-0:1.8.0*255(123456789012345678*Wh) 1-0:1.7.0(-0815*W)": "energy_import=123456789012345.678kWh+ power_import=-0.815kW",
		"1-0:52.7.0(231.4*V) 1-0:71.7.0(010*A) 1-0:22.7.0(1*kW)":  "voltage_l2=231.4V current_l3=10A power_export_l1=1kW",
		"1-0:3.8.0(1.5*kVArh) 1-0:72.32.0(00004)":                 "reactive_energy_import=1.5kvarh+ voltage_sags_l3=4+",
		"0-0:96.14.0(0002) 0-0:17.0.0(040*A) 0-2:96.3.10(1)":      "tariff=2 limit=40A relay_2=1",
		"1-3:0.2.8(50) 0-0:1.0.0(241027023000S)":                  "dsmr_version='50' time='2024-10-27T02:30:00+02:00'",
		"0-0:96.1.4(50221) 0-0:1.0.0(241027023000W)":              "emucs_version='50221' time='2024-10-27T02:30:00+01:00'",
		"0-0:96.1.1(204531) 0-0:96.13.0(3132) 0-0:96.13.1(0102)":  "equipment_id='E1'@E1 message='12'@E1 message_code='0102'@E1",

		// What is not understood.
		"1-0:9.7.0(01.5*kVA) 1-0:94.32.1(0400) 0-0:C.1(a)(b)": "obis_1_0_9_7_0=1.5kVA obis_1_0_94_32_1='0400' obis_0_0_c_1='(a)(b)'",
		"1-0:1.8.1(12.5*A) 1-0:1.8.2(12.5) 1-0:1.7.1(1*kW)":   "obis_1_0_1_8_1=12.5A obis_1_0_1_8_2=12.5 obis_1_0_1_7_1=1kW",
		"1-0:1.8.1(0x10*kWh) 1-0:1.8.2() 1-0:1.7.0(1e3*kW)":   "energy_import_t1:invalid energy_import_t2:invalid power_import:invalid",
		"1-0:1.7.0(1*kW) 1-0:1.7.0(2*kW) 1-0:1.7.0(3*kW)":     "power_import:invalid",
		"7-0:23.1.0(100305000000)(00012.500)":                 "obis_7_0_23_1_0=12.5 obis_7_0_23_1_0_time='2010-03-05T00:00:00'",

		// Channels.
		"0-0:96.1.1(4531) 0-2:24.2.1(240305101000W)(00321.009*m3) 0-2:96.1.0(4737) 0-2:24.1.0(003)": "equipment_id='E1'@E1 " +
			"gas_2=321.009m³+@G7 gas_2_time='2024-03-05T10:10:00'@G7 gas_2_id='G7'@G7 gas_2_type=3@G7",
		"0-1:24.1.0(3) 0-1:24.3.0(130305100000)(08)(60)(1)(0-1:24.2.1)(m3) (00321.009) 0-1:24.4.0(1)": "gas_1_type=3 " +
			"gas_1=321.009m³+ gas_1_time='2013-03-05T10:00:00' gas_1_valve=1",
		"0-1:24.3.0(130305100000)(04)(60)(1)(0-1:24.2.1)(m3) (00000.000)": "mbus_1:invalid mbus_1_time='2013-03-05T10:00:00'",
		"0-1:24.1.0(003) 0-1:24.2.3(240305101000W)(7.5*m3)":               "gas_1_type=3 gas_1=7.5m³+ gas_1_time='2024-03-05T10:10:00'",
		"0-1:24.1.0(004) 0-1:24.2.1(240305101000W)(7.5*GJ)":               "heat_1_type=4 heat_1=7.5GJ+ heat_1_time='2024-03-05T10:10:00'",
		"0-1:24.2.1(700101010000W)(00000000)":                             "mbus_1:invalid mbus_1_time:invalid",
		"0-1:24.2.1(632525252525W)(00000.000*m3)":                         "mbus_1:invalid mbus_1_time:invalid",
		"0-1:24.2.1(240305101000W)(00000.000)":                            "mbus_1:invalid mbus_1_time='2024-03-05T10:10:00'",
		march + "0-1:24.2.1(240305041500W)(1*m3)":                         isMarch + "mbus_1=1m³+ mbus_1_time='2024-03-05T04:15:00'",
		march + "0-1:24.2.1(240305041459W)(1*m3)":                         isMarch + "mbus_1:invalid mbus_1_time='2024-03-05T04:14:59'",

		// The past.
		march + "1-0:1.4.0(00.420*kW) 1-0:1.6.0(240301181500W)(03.100*kW)": isMarch +
			"demand=0.42kW peak_demand=3.1kW peak_demand_time='2024-03-01T18:15:00'",
		march + "0-0:98.1.0(2)(1-0:1.6.0)(1-0:1.6.0)(240101000000W)(632525252525W)(00.000*kW)(240301000000W)(240211120000W)(04.200*kW)": isMarch +
			"peak_demand_m3:invalid peak_demand_m3_time:invalid peak_demand_m1=4.2kW peak_demand_m1_time='2024-02-11T12:00:00'",
		march + "0-0:98.1.0(0)(1-0:1.6.0)(1-0:1.6.0)": strings.TrimSpace(isMarch),
		"1-0:99.97.0(2)(0-0:96.7.19)(230102030405W)(0300*s)(220102030405W)(7*s)": "power_failure_end='2023-01-02T03:04:05' power_failure_duration=300s " +
			"power_failure_log='(2)(0-0:96.7.19)(230102030405W)(0300*s)(220102030405W)(7*s)'",
	} {
		got, _ := say(&source{}, lines, time.Now())
		assert.Equal(t, want, got)
	}
}

func TestPointsOutlastTheirLinesAndFollowTheirMeter(t *testing.T) {
	const gas = "0-1:24.1.0(003) 0-1:24.2.1(240305101000W)(5*m3) "
	var s source
	for _, step := range []struct {
		lines, want string
		changed     bool
	}{
		{gas + "0-1:96.1.0(41)", "gas_1=5m³+@A", true},
		{gas, "gas_1=5m³+@A", false},
		{"0-1:24.1.0(003)", "gas_1:invalid@A", false},
		{"0-1:24.1.0(003) 0-1:24.2.1(700101010000W)(00000000)", "gas_1:invalid@A", false},
		{gas + "0-1:96.1.0(42)", "gas_1=5m³+@B", true},
	} {
		got, changed := say(&s, step.lines, time.Now())
		require.Contains(t, got, step.want)
		require.Equal(t, step.changed, changed, step.lines)
	}
}

func TestCaptureAgesByOurClockIfTheTelegramHasNone(t *testing.T) {
	var s source
	start := time.Now()
	gas := func(stamp string, after time.Duration) string {
		got, _ := say(&s, "0-1:24.3.0("+stamp+")(00)(60)(1)(0-1:24.2.1)(m3) (00001.000)", start.Add(after))
		return strings.Fields(got)[0]
	}
	require.Equal(t, "mbus_1=1m³+", gas("130305100000", 0))
	require.Equal(t, "mbus_1=1m³+", gas("130305100000", 6*time.Hour))
	require.Equal(t, "mbus_1:invalid", gas("130305100000", 7*time.Hour))
	require.Equal(t, "mbus_1:invalid", gas("130305100000", 8*time.Hour))
	require.Equal(t, "mbus_1=1m³+", gas("130305190000", 9*time.Hour))
}

func TestCaptureAgesEvenIfItIsAheadOfTheTelegramsClock(t *testing.T) {
	var s source
	const lines = "0-1:24.2.1(280101000000W)(00001.000*m3) 0-0:1.0.0(270101000000W)"
	start := time.Now()
	got, _ := say(&s, lines, start)
	require.Contains(t, got, "mbus_1=1m³+")
	got, _ = say(&s, lines, start.Add(7*time.Hour))
	require.Contains(t, got, "mbus_1:invalid")
}

func TestPointsAreLimited(t *testing.T) {
	var s source
	for round := range 5 {
		var lines strings.Builder
		for i := range 100 * round {
			fmt.Fprintf(&lines, "9-%d:%d(1) ", round, i)
		}
		say(&s, lines.String(), time.Now())
		require.LessOrEqual(t, len(s.Points()), maxPoints)
		_, changed := say(&s, lines.String(), time.Now())
		require.False(t, changed)
	}
}

func FuzzTelegrams(f *testing.F) {
	f.Add("0-0:1.0.0(240305101500W) 1-0:1.8.1(004711.250*kWh) 0-1:24.1.0(003) 0-1:96.1.0(4737) 0-1:24.2.3(240305101000W)(7.5*m3)",
		"0-1:24.3.0(130305100000)(08)(60)(1)(0-1:24.2.1)(m3) (00321.009) 1-0:99.97.0(1)(0-0:96.7.19)(230102030405W)(0300*s)")
	f.Add("0-0:1.0.0(240305101500W) 0-0:98.1.0(1)(1-0:1.6.0)(1-0:1.6.0)(240301000000W)(240211120000W)(04.200*kW)", "1-0:9.7.0(1*\xff)")
	f.Fuzz(func(t *testing.T, first, second string) {
		var s source
		say(&s, first, time.Now())
		say(&s, second, time.Now())
		entries, changed := s.entriesOf(p1.Parse(telegram(second)), time.Now())
		require.False(t, changed, "or the telegram would never be given")
		m, err := points.NewPlainMap(s.Points())
		require.NoError(t, err)
		for _, e := range entries {
			if e.Err == nil {
				_, _, err := m.Point(e.Point).Accept(e.Value)
				require.NoError(t, err)
			}
			require.Empty(t, strings.Trim(m.Point(e.Point).Name, "abcdefghijklmnopqrstuvwxyz0123456789_"))
		}
	})
}

//go:build linux

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPollReadsMBusMetersByEitherAddressAndNamesOneThatIsAbsent(t *testing.T) {
	t.Parallel()
	bus, _ := sim(t, "--proto", "mbus", "--units", "1,2")
	require.Regexp(t, `flow_temperature +65\.2 °C`, ok(t, "poll", bus, "--proto", "mbus", "--unit", "1", "--count", "1", "--timeout", "20s"))

	p := devsdk(t, 1, "poll", bus, "--proto", "mbus", "--id", "12345001,12345002,99999999", "--only", "meter_medium", "--count", "1", "--csv")
	require.Contains(t, p.stdout.String(), ",12345001,meter_medium,good,heat,")
	require.Contains(t, p.stdout.String(), ",12345002,meter_medium,good,water,")
	require.Equal(t, 3, strings.Count(p.stdout.String(), "\n"))
	p.says("id 99999999")
}

func TestPollGivesOneTelegramOfAP1Meter(t *testing.T) {
	t.Parallel()
	port, _ := sim(t, "--proto", "p1")
	readings := objects(t, ok(t, "poll", port, "--proto", "p1", "--only", "energy_import_t?", "--count", "1", "--json"))
	require.Len(t, readings, 2)
	require.Equal(t, `"kWh"`, string(readings[0]["units"]))
	require.Equal(t, readings[0]["time"], readings[1]["time"])
	devsdk(t, 1, "poll", port, "--proto", "p1", "--only", "nothing", "--count", "1").says("no readable point")
}

func TestPollAsksAnInstrumentItsQueries(t *testing.T) {
	t.Parallel()
	list := listFile(t, "name,query,set,access,unit\nlimit,CURR?,CURR {},rw,A\n")
	instrument, _ := sim(t, "--proto", "scpi", "--link", "tcp", "--map", list)
	ok(t, "send", instrument, "--proto", "scpi", "CURR 1.25", "CURR?")
	require.Contains(t, ok(t, "poll", instrument, "--proto", "scpi", "--map", list, "--count", "1"), "limit  1.25 A")
}

func TestPollRefusesWhatAKindOfDeviceWouldIgnore(t *testing.T) {
	t.Parallel()
	for line, cause := range map[string]string{
		"--proto p1 --unit 3":                 "--unit is for",
		"--proto mbus --map meter.csv":        "--map is for",
		"--proto mbus --unit 1 --id 12345678": "not both",
		"--proto mbus --id 1234":              "8 digits",
		"--proto mbus --unit 253":             "not a primary address",
		"--id 12345678 --map sunspec":         "--id is for",
		"--proto scpi":                        "--map is missing",
		"--proto frame":                       "this command speaks",
	} {
		devsdk(t, 2, append([]string{"poll", "127.0.0.1:1"}, strings.Fields(line)...)...).says(cause)
	}
}

//go:build linux && interop

package cli

import (
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

var shownFile = regexp.MustCompile("(?s)\n`([a-z]+\\.[a-z]+)`[^\n]*:\n\n```[a-z]+\n(.*?)```")

// workedFiles returns the files of one of the manual's sites by their names, with pairs of texts replaced.
func workedFiles(t *testing.T, heading string, changes ...string) map[string]string {
	page, err := os.ReadFile("../../docs/site/examples.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "\n## "+heading)
	require.True(t, found)
	section, _, _ = strings.Cut(section, "\n## ")
	for i := 0; i < len(changes); i += 2 {
		require.Contains(t, section, changes[i])
	}
	files := map[string]string{}
	for _, file := range shownFile.FindAllStringSubmatch(strings.NewReplacer(changes...).Replace(section), -1) {
		files[file[1]] = file[2]
	}
	return files
}

// workedSite starts one of the manual's sites on a simulated bus. Only addresses and times change.
func workedSite(t *testing.T, heading string, bus *loopback.Device, changes ...string) *daemon {
	files := workedFiles(t, heading, append(changes, "/dev/ttyUSB0", bus.Address(), "timeout: 300ms", "timeout: 1s, probe-every: 1s")...)
	d := prepareDaemon(t, files["site.yaml"])
	for name, text := range files {
		d.write(name, text)
	}
	return d.begin()
}

func TestTheManualsTenants(t *testing.T) {
	t.Parallel()
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
	for unit, registers := range map[uint8][3]uint16{1: {300, 1774, 0}, 2: {50, 5, 2}, 3: {700, 65535, 0}} {
		for i, offset := range []uint16{12, 78, 80} {
			require.NoError(t, bus.Input(unit).Set(offset, registers[i]))
		}
	}
	d := workedSite(t, "Tenants", bus, "127.0.0.1:9502", "0", "every: 15s", "every: 1s")
	d.awaitReading("bakery", "energy", "7096")
	d.awaitReading("office", "energy", "262154")
	d.awaitReading("building", "power", "13700")
	d.awaitReading("building", "energy", "275803.5")
	require.NotContains(t, d.get("/readings"), "high")

	require.NoError(t, bus.Input(3).Set(78, 0, 79, 1)) // a carry
	d.awaitReading("building", "energy", "275803.6")
	testrig.Until(t, "the sum is in the history", func() bool {
		query := start(t, binary, "history", d.file, "--device", "building", "--csv")
		return query.Wait() == nil && strings.Contains(query.stdout.String(), "275803.6") // it fails until there is a record
	})
	require.Contains(t, ok(t, "history", d.file, "--only", "energy", "--every", "1d", "--csv"), "building")
	d.stop()
}

func TestTheManualsSolarSite(t *testing.T) {
	t.Parallel()
	var night atomic.Bool
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Silent: night.Load() && r.Unit == 2}
	}})
	require.NoError(t, bus.Input(1).Set(12, 65536-1200))
	require.NoError(t, bus.Input(2).Set(30, 4354))
	broker := testbroker.Start(t)
	d := workedSite(t, "Solar", bus, "mqtt://127.0.0.1:1883", broker.URL(), "127.0.0.1:1503", "0", "lease: 30s", "lease: 3s", "repeat: 10s", "repeat: 1s")
	scada := gatewayClient(t, d.logged(`listening modbus=modbus://(\S+)`))
	awaitRegister(t, scada, 0, 315)
	awaitRegister(t, scada, 1, 435)
	awaitRegister(t, scada, 2, 0)

	row := make([]uint16, 1)
	testrig.Until(t, "the limit is set", func() bool {
		broker.Publish("devsdk/pv/limit/set", "62.47")
		return scada.ReadHolding(testrig.Context(t), 2, row) == nil && row[0] == 63
	})
	require.EqualValues(t, 6868, bus.Holding(2).Get(100))
	require.EqualValues(t, 100, bus.Holding(1).Get(100), "the meter's register is as it was")
	awaitRegister(t, scada, 2, 0) // since the controller has stopped

	night.Store(true)
	require.NoError(t, bus.Input(1).Set(12, 800))
	awaitRegister(t, scada, 0, 80)
	awaitRegister(t, scada, 1, 0x8000)
	awaitRegister(t, scada, 2, 0xffff)
	readings := broker.Watch("devsdk/#")
	testrig.Until(t, "the house has its load, and only the inverter is offline", func() bool {
		return strings.Contains(readings.Latest("devsdk/house/load"), `"value":800`) &&
			readings.Latest("devsdk/house/availability") == "online" && readings.Latest("devsdk/pv/availability") == "offline"
	})
	d.stop()
}

func TestTheManualsCabinet(t *testing.T) {
	t.Parallel()
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
	require.NoError(t, bus.Input(1).Set(4, 3200))
	meters, _ := sim(t, "--proto", "mbus", "--units", "1,2")
	utility, p1Meter := sim(t, "--proto", "p1")
	logger, _ := sim(t, "--proto", "scpi", "--link", "tcp", "--map", listFile(t, workedFiles(t, "A cabinet")["logger.csv"]))
	broker := testbroker.Start(t)
	topics := broker.Watch("devsdk/#")
	d := workedSite(t, "A cabinet", bus, "/dev/ttyUSB1", meters, "/dev/ttyUSB2", utility, "logger:5025", logger,
		"mqtt://127.0.0.1:1883", broker.URL(), "127.0.0.1:9502", "0", "every: 15s", "every: 1s")
	d.awaitReading("heat", "power", "12")
	d.awaitReading("plant", "cop", "3.75")

	for _, name := range []string{"pump/power", "heat/energy", "water/volume", "grid/gas_1", "tank/top", "plant/cop", "plant/rest"} {
		device, point, _ := strings.Cut(name, "/")
		testrig.Until(t, name+" is on the broker", func() bool { return strings.Contains(topics.Latest("devsdk/"+name), `"quality":"good"`) })
		testrig.Until(t, name+" is in the history", func() bool {
			query := start(t, binary, "history", d.file, "--device", device, "--only", point, "--json")
			return query.Wait() == nil && strings.Contains(query.stdout.String(), `"quality":"good"`) // it fails until there is a record
		})
		require.Contains(t, d.get("/?q="+point), device)
	}
	require.Contains(t, d.get("/?q=cop"), "3.75")
	require.Contains(t, d.get("/"), "id 12345002 on")
	require.NotContains(t, d.get("/"), "unit 0")

	testrig.Until(t, "the instrument takes a set-point", func() bool {
		broker.Publish("devsdk/tank/alarm/set", "71.5")
		return strings.Contains(topics.Latest("devsdk/tank/alarm"), `"value":71.5`)
	})

	site, err := os.ReadFile(d.file)
	require.NoError(t, err)
	d.reload(string(site), "reloaded")
	for _, link := range []string{"meters", "utility", "logger"} {
		require.Equal(t, 1, d.connects(link), link)
	}

	p1Meter.interrupt()
	d.awaitReading("plant", "rest", `"unreachable"`)
	d.awaitReading("plant", "cop", "3.75")
	testrig.Until(t, "the meter is offline", func() bool { return topics.Latest("devsdk/grid/availability") == "offline" })
	d.stop()
}

//go:build linux

package cli

import (
	bytecoding "encoding/binary"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// heatPump is a unit on a pty that hears only one setting of the line.
type heatPump struct {
	setting string // such as 19200E1
	unit    uint8
	holding map[int]uint16
	silent  bool // in place of exceptions

	mu    sync.Mutex
	port  *os.File
	heard []string // each request's setting and unit, such as 9600N1/3
}

func (h *heatPump) serve(t *testing.T, path string) string {
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Address: path, Handler: func(r loopback.Request) loopback.Response {
		if r.Payload[0] > 4 {
			t.Errorf("a scan sent % x, which is not a read", r.Payload)
		}
		return h.answer(r)
	}})
	port, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { port.Close() })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.port = port
	return peer.Address()
}

func (h *heatPump) answer(r loopback.Request) loopback.Response {
	h.mu.Lock()
	defer h.mu.Unlock()
	setting := settingOf(h.port)
	h.heard = append(h.heard, setting+"/"+strconv.Itoa(int(r.Unit)))
	if setting != h.setting || r.Unit != h.unit {
		return loopback.Response{Silent: true}
	}
	first, count := int(bytecoding.BigEndian.Uint16(r.Payload[1:])), int(bytecoding.BigEndian.Uint16(r.Payload[3:]))
	reply := []byte{3, byte(2 * count)}
	for at := first; at < first+count; at++ {
		value, exists := h.holding[at]
		if !exists || r.Payload[0] != 3 {
			return loopback.Response{Payload: []byte{r.Payload[0] | 0x80, 2}, Silent: h.silent}
		}
		reply = bytecoding.BigEndian.AppendUint16(reply, value)
	}
	return loopback.Response{Payload: reply}
}

func (h *heatPump) requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.heard)
}

// settingOf reads a pty's settings. It keeps no parity bit, but does keep whether one is checked.
func settingOf(port *os.File) string {
	t, err := unix.IoctlGetTermios(int(port.Fd()), unix.TCGETS2)
	if err != nil {
		return err.Error()
	}
	parity, stop := "N", "1"
	switch {
	case t.Cflag&unix.PARODD != 0:
		parity = "O"
	case t.Iflag&unix.INPCK != 0:
		parity = "E"
	}
	if t.Cflag&unix.CSTOPB != 0 {
		stop = "2"
	}
	return strconv.Itoa(int(t.Ospeed)) + parity + stop
}

func portIn(t *testing.T) string { return filepath.Join(scratch(t), "tty") }

var offeredCommand = regexp.MustCompile("`([^`]*devsdk [^`]*)`")

// follow runs the nth command line that a message offers, in a shell.
func follow(t *testing.T, from *process, n int, more string) *process {
	t.Helper()
	offers := offeredCommand.FindAllStringSubmatch(from.stderr.String(), -1)
	require.Greater(t, len(offers), n, from.stderr.String())
	p := prepare(t, "bash", "-c", "exec "+offers[n][1]+" "+more)
	p.Dir = from.Dir
	require.NoError(t, p.Start())
	return p
}

// A scan ends only when it has waited out many silences, so these tests give it little time
// for each. With --first a reply that is later than that still counts.
const brisk = "--timeout=20ms"

func TestScanLeadsFromAnUnknownDeviceToASite(t *testing.T) {
	t.Parallel()
	dir := scratch(t)
	pump := heatPump{setting: "19200E1", unit: 3, silent: true, holding: map[int]uint16{1: 215, 2: 0xffce, 3: 7, 6: 1}}
	pump.serve(t, filepath.Join(dir, `it's #1: "a port"`))

	const name = `-heat pump's: #1`
	blind := prepare(t, binary, "scan", `./it's #1: "a port"`, "--units=2,3", "--gap=1ms", brisk, "--sweep=holding:0-8", "--save", name)
	blind.Dir = dir
	require.NoError(t, blind.Start())
	blind.exits(1).says("`--probe any`")
	blind.says("`--first --timeout 700ms`")

	found := follow(t, blind, 0, "").exits(0)
	require.Equal(t, "unit 3 at 19200 baud, parity even, by holding:1\n", found.stdout.String())
	require.Contains(t, found.stderr.String(), "holding: 4 found (1-3, 6), 5 ignored\n")
	list, err := os.ReadFile(filepath.Join(dir, name+".csv"))
	require.NoError(t, err)
	require.Contains(t, string(list), "\nholding_2,holding:2,uint16,,,,,r,,,,,,seen 65486 (0xffce)\n")
	require.Equal(t, string(list), ok(t, "map", filepath.Join(dir, name+".csv")), "it is canonical")

	polled := objects(t, follow(t, found, 0, "--count 1 --json").exits(0).stdout.String())
	require.Len(t, polled, 4)
	require.Equal(t, "215", string(polled[0]["value"]))
	follow(t, found, 1, "--check").exits(0)
	site, err := os.ReadFile(filepath.Join(dir, name+".yaml"))
	require.NoError(t, err)
	require.Contains(t, string(site), `address: "serial://`+dir+`/it's #1: \"a port\"?baud=19200&parity=even"`+"\n    gap: \"1ms\"\ndevices:")

	before := len(pump.requests())
	follow(t, blind, 0, "--save ' pump'").exits(2).says("want a name")
	follow(t, blind, 0, "").exits(2).says("never overwritten")
	require.Len(t, pump.requests(), before)
}

func TestScanTriesTheLikeliestAtEverySettingFirst(t *testing.T) {
	t.Parallel()
	pump := heatPump{setting: "38400N2", unit: 247}
	address := pump.serve(t, portIn(t))
	require.JSONEq(t, `{"unit":247,"baud":38400,"parity":"none","stop":2,"exception":2}`,
		ok(t, "scan", address, "--baud=38400", "--parity=any", "--first", "--json"))
	heard := pump.requests()
	require.Equal(t, []string{"38400N1/1", "38400E1/1", "38400N2/1", "38400O1/1"}, heard[:4])
	require.Less(t, len(heard), 30)
}

func TestAnIgnoredProbeDoesNotHideAUnitFromTheNext(t *testing.T) {
	t.Parallel()
	pump := heatPump{setting: "9600N1", unit: 1, silent: true, holding: map[int]uint16{50: 1}}
	require.Equal(t, "unit 1 at 9600 baud, parity none, by holding:50\n",
		ok(t, "scan", pump.serve(t, portIn(t)), "--units=1", "--probe=holding:0,40051", "--first"))
}

func TestScanStaysAtASettingThatHasAnswered(t *testing.T) {
	t.Parallel()
	pump := heatPump{setting: "57600N1", unit: 1}
	p := start(t, binary, "scan", pump.serve(t, portIn(t)), "--baud=38400,57600,115200", "--units=1-7,77")
	testrig.Until(t, "the next setting is tried", func() bool { return slices.Contains(pump.requests(), "115200N1/1") })
	heard := pump.requests()
	require.Contains(t, heard[:slices.Index(heard, "115200N1/1")], "57600N1/77")
	p.interrupt().exits(1)
}

func TestScanSuggestsFromWhatItSaw(t *testing.T) {
	t.Parallel()
	request := rtu("01 03 0000 0001")
	t.Run("RTU behind a TCP port", func(t *testing.T) {
		t.Parallel()
		address := device{answers: answers{request: rtu("01 03 02 002a")}}.serve(t)
		p := devsdk(t, 1, "scan", address, "--units=1")
		require.Equal(t, "unit 1\n", follow(t, p, 0, "--timeout 20s").exits(0).stdout.String())
	})
	for name, c := range map[string]struct{ reply, want, not string }{
		"garbled bytes": {"\x00\xf8\x00\x80\xfe", "--baud 38400 --parity any --first`", "at 9600"},
		"an echo":       {request, "only the adapter's echo came back", "garbled"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			port, err := pty.Open()
			require.NoError(t, err)
			var running sync.WaitGroup
			defer running.Wait()
			defer port.Close()
			running.Go(func() {
				for buffer := make([]byte, len(request)); ; {
					if _, err := io.ReadFull(port, buffer); err != nil {
						return
					}
					if c.reply == request || strings.HasPrefix(settingOf(port.File), "38400") {
						_, _ = port.WriteString(c.reply)
					}
				}
			})
			p := devsdk(t, 1, "scan", port.Path, "--units=1", "--baud=9600,38400", "--timeout=500ms", "--hold=1ms")
			p.says(c.want)
			require.NotContains(t, p.stderr.String(), c.not)
		})
	}
}

func TestAnInterruptedSweepKeepsWhatItFound(t *testing.T) {
	t.Parallel()
	pump := heatPump{setting: "9600N1", unit: 1, silent: true, holding: map[int]uint16{500: 5, 501: 6}}
	p := start(t, binary, "scan", pump.serve(t, portIn(t)), "--probe=40501", "--sweep=holding:500-9999")
	testrig.Until(t, "the sweep is under way", func() bool { return len(pump.requests()) > 20 })
	p.interrupt().exits(0)
	require.Equal(t, 3, strings.Count(p.stdout.String(), "\n"), "only the map goes to stdout")
	require.Contains(t, p.stderr.String(), "not tried")
	require.Contains(t, p.stderr.String(), "stopped early")
	require.Contains(t, p.stderr.String(), "\n    map: \"map.csv\"\n")
}

func TestAScansSetupGoesToItsUnitAndStaysPrivate(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Unit != 5 {
			t.Errorf("unit %d got % x", r.Unit, r.Payload)
		}
		return loopback.Response{}
	}})
	name := filepath.Join(scratch(t), "inverter")
	args := []string{"scan", peer.Address(), "--setup=0600001234", "--sweep=holding:0", "--timeout=20s", "--save", name}
	devsdk(t, 2, append(args, "--units=4-6")...).says("--setup goes to one unit")
	devsdk(t, 0, append(args, "--units=5")...)
	site, err := os.ReadFile(name + ".yaml")
	require.NoError(t, err)
	require.Contains(t, string(site), `setup: ["0600001234"]`)
	info, err := os.Stat(name + ".yaml")
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm()&0o077)
}

// A setup that is not answered keeps the link from opening, as a setting that the port lacks does.
func TestScanSkipsASettingAtWhichTheLinkDoesNotOpen(t *testing.T) {
	t.Parallel()
	pump := heatPump{setting: "19200E1", unit: 1, holding: map[int]uint16{0: 1}}
	p := devsdk(t, 0, "scan", pump.serve(t, portIn(t)), "--any", "--first", "--setup=03 0000 0001", "--timeout=1s", "--hold=1ms")
	p.says("nothing is tried at 9600 baud, parity none")
	require.Equal(t, "unit 1 at 19200 baud, parity even, by holding:0\n", p.stdout.String())

	p = devsdk(t, 1, "scan", portIn(t), "--any")
	p.says("no such file")
	require.NotContains(t, p.stderr.String(), "nothing is tried")
}

func TestTheSiteOfASlowUnitHasATimeout(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(loopback.Request) loopback.Response {
		return loopback.Response{Delay: 500 * time.Millisecond}
	}})
	require.Contains(t, devsdk(t, 0, "scan", peer.Address(), "--sweep=holding:0").stderr.String(), "\n    timeout: ")
}

func TestScanSuggestsNoRTUToAGateway(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		return loopback.Response{Payload: []byte{r.Payload[0] | 0x80, byte(modbus.GatewayTargetFailed)}}
	}})
	p := devsdk(t, 1, "scan", peer.Address(), "--units=1", "--timeout=20s")
	require.NotContains(t, p.stderr.String(), "modbus-rtu")
}

func TestScanSendsNoMoreRTUToAServerOfModbusTCP(t *testing.T) {
	t.Parallel()
	address := device{answers: answers{rtu("01 03 0000 0001"): "\x01\x03\x00\x00\x00\x03\x84\x8a\x01"}}.serve(t)
	p := devsdk(t, 1, "scan", address, "--proto=rtu", "--timeout=1s", "--hold=1ms")
	p.says("the server speaks Modbus TCP")
	p.says("`--proto modbus-tcp`")
}

func TestTwoDevicesWithOneUnitAreNotSwept(t *testing.T) {
	t.Parallel()
	address := device{answers: answers{
		rtu("01 03 0000 0001"): rtu("01 03 02 002a") + rtu("01 03 02 0007"),
		rtu("01 03 0000 0002"): rtu("01 83 02") + rtu("01 83 02"),
		rtu("01 04 0000 0001"): rtu("01 84 02") + rtu("01 84 02"),
	}}.serve(t)
	p := devsdk(t, 1, "scan", address, "--proto=rtu", "--units=1", "--sweep=holding:0")
	require.Contains(t, p.stderr.String(), "two devices may share that unit")
	require.Empty(t, p.stdout.String())
}

func TestASunSpecUnitNeedsNoMap(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	require.NoError(t, peer.Holding(1).Set(50000, 0x5375, 0x6e53))
	name := filepath.Join(scratch(t), "inverter")
	lines := objects(t, ok(t, "scan", peer.Address(), "--sweep=all", "--save", name, "--json"))
	require.Equal(t, "true", string(lines[1]["sunspec"]))
	require.Contains(t, string(lines[1]["site"]), `map: sunspec\n`)
	require.NoFileExists(t, name+".csv")
	devsdk(t, 0, "serve", "--check", name+".yaml")
}

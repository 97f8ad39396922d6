//go:build linux

package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// protoOf returns the value of --proto for a device.
func protoOf(d *testdevice.Device) string {
	switch d.Options().Protocol.(type) {
	case modbus.RTU:
		return "modbus-rtu"
	case modbus.TCP:
		return "modbus-tcp"
	case line.SCPI:
		return "scpi"
	}
	return "line"
}

// flagsFor returns the link flags for a device, which are otherwise the defaults.
func flagsFor(b linux.Backend, d *testdevice.Device) string {
	return fmt.Sprintf(" --proto %s --backend %s --timeout %v ", protoOf(d), b, testdevice.Timeout)
}

// shell runs commands that share their notes of owed replies, as one user's do.
type shell struct {
	t       *testing.T
	runtime string
}

func newShell(t *testing.T) shell { return shell{t, scratch(t)} }

func (s shell) adopt(p *process) { p.Env = append(p.Env, "XDG_RUNTIME_DIR="+s.runtime) }

func (s shell) start(line, address string) *process {
	p := prepare(s.t, binary, words(line, address)...)
	s.adopt(p)
	require.NoError(s.t, p.Start())
	return p
}

// read runs devsdk read for one register.
func (s shell) read(address string, register int, flags string) (int, error) {
	p := s.start(fmt.Sprintf("read ADDRESS holding:%d %s", register, flags), address)
	if p.Wait() != nil {
		return 0, errors.New(p.stderr.String())
	}
	return strconv.Atoi(strings.Fields(p.stdout.String())[1])
}

func (s shell) notes() []string {
	all, err := filepath.Glob(filepath.Join(s.runtime, "devsdk", "*"))
	require.NoError(s.t, err)
	return all
}

func TestNoReadInAShellLoopGetsAnEarlierReply(t *testing.T) {
	all := testdevice.ModbusCases()
	cases := testdevice.Cases{"one late reply": {Protocol: modbus.RTU{}, Script: testdevice.After(2, testdevice.Slow(2.5)...)}}
	for _, name := range []string{"slow spell", "deaf while late", "refuses every fence", "silent to every fence", "converter gives up"} {
		require.Contains(t, all, name)
		cases[name] = all[name]
	}
	cases.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		s := newShell(t)
		d.Check(t, func(register int) (int, error) { return s.read(d.Address(), register, flagsFor(b, d)) })
	})
}

// Each command here ends with its first request unanswered. The device answers that only
// once the next process, which names the port by a symbolic link, has sent something.
func TestEveryCommandLeavesANoteOfWhatIsOwed(t *testing.T) {
	list := listFile(t, "name,address,type\nlevel,holding:200,uint16\n")
	const hurried, patient = " --timeout 100ms --hold 10ms", " --timeout 20s --hold 10ms"
	for name, c := range map[string]struct {
		line   string
		signal syscall.Signal
	}{
		"read":             {line: "read ADDRESS holding:200" + hurried},
		"send":             {line: "send ADDRESS 0300c80001 --proto rtu" + hurried},
		"scan":             {line: "scan ADDRESS --units 1" + hurried},
		"poll":             {line: "poll ADDRESS --count 1 --json --map " + list + hurried},
		"a setup command":  {line: "read ADDRESS holding:1 --setup 0300c80001" + hurried},
		"read, at SIGINT":  {"read ADDRESS holding:200" + patient, syscall.SIGINT},
		"poll, at SIGTERM": {"poll ADDRESS --json --map " + list + patient, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, release := stuckDevice(t)
			s := newShell(t)
			p := s.start(c.line, d.Address())
			if c.signal != 0 {
				awaitHeard(t, d, 1)
				require.NoError(t, p.Process.Signal(c.signal))
			}
			_ = p.Wait() // most of them fail
			s.readsPastTheLateReply(d, release)
		})
	}
}

func TestDaemonsLeaveANoteOfWhatIsOwed(t *testing.T) {
	t.Run("serve", func(t *testing.T) {
		t.Parallel()
		d, release := stuckDevice(t)
		s := newShell(t)
		site := prepareDaemon(t, fmt.Sprintf("version: 1\nlinks: {bus: {address: %q, timeout: 100ms}}\ndevices: {m: {link: bus, map: list.csv, only: state}}\n", d.Address()))
		s.adopt(site.process)
		site.begin()
		awaitHeard(t, d, 1)
		site.stop()
		s.readsPastTheLateReply(d, release)
	})
	t.Run("gateway", func(t *testing.T) {
		t.Parallel()
		d, release := stuckDevice(t)
		s := newShell(t)
		p := s.start("gateway ADDRESS --listen 0 --timeout 100ms", d.Address())
		p.stdout.await(t, "\n", 2)
		devsdk(t, 1, "read", strings.Fields(p.stdout.String())[0], "holding:200", "--timeout=20s").says("exception 11")
		p.interrupt().exits(0)
		s.readsPastTheLateReply(d, release)
	})
}

// stuckDevice works on its first request until release is closed.
func stuckDevice(t *testing.T) (d *testdevice.Device, release chan struct{}) {
	release = make(chan struct{})
	return testdevice.Start(t, testdevice.Options{Protocol: modbus.RTU{}, Script: []testdevice.Step{{Until: release}}}), release
}

func awaitHeard(t *testing.T, d *testdevice.Device, requests int) {
	t.Helper()
	testrig.Until(t, fmt.Sprintf("the device has had %d requests", requests), func() bool { return len(d.Heard()) >= requests })
}

func (s shell) readsPastTheLateReply(d *testdevice.Device, release chan struct{}) {
	t := s.t
	require.Len(t, s.notes(), 1)
	alias := filepath.Join(scratch(t), "meter")
	require.NoError(t, os.Symlink(d.Address(), alias))
	before := len(d.Heard())
	p := s.start("read ADDRESS holding:400 --timeout 20s", alias)
	awaitHeard(t, d, before+1)
	close(release)
	require.Equal(t, []string{"holding:400", "400"}, strings.Fields(p.exits(0).stdout.String()))
	require.Empty(t, s.notes(), "nothing is owed any more")
}

func TestAWriteThroughAnEchoingAdapterNeedsADevice(t *testing.T) {
	testdevice.Cases{
		"absent":  {Protocol: modbus.RTU{}, Echo: true, Absent: true},
		"present": {Protocol: modbus.RTU{}, Echo: true},
	}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		if d.Options().Absent {
			for _, point := range []string{"holding:7 1", "coil:7 on"} {
				p := devsdk(t, 1, words("write ADDRESS "+point+flagsFor(b, d), d.Address())...)
				require.Empty(t, p.stdout.String())
			}
			return
		}
		ok(t, words("write ADDRESS holding:7 1"+flagsFor(b, d)+"--timeout 20s", d.Address())...)
		require.Equal(t, 1, d.TimesDone([]byte{6, 0, 7, 0, 1}))
	})
}

// converse checks a device through one devsdk send, which takes each query from its input.
func converse(t *testing.T, d *testdevice.Device, flags string) {
	p := prepare(t, binary, words("send ADDRESS --json"+flags, d.Address())...)
	p.Stdout = nil
	queries, err := p.StdinPipe()
	require.NoError(t, err)
	defer queries.Close()
	printed, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	results := json.NewDecoder(printed)
	d.Check(t, func(n int) (int, error) {
		_, err := fmt.Fprintln(queries, testdevice.Query(n))
		require.NoError(t, err)
		var result struct{ Sent, Reply, Error string }
		for result.Sent == "" { // or else the line was unsolicited
			require.NoError(t, results.Decode(&result), "%s", &p.stderr)
		}
		if result.Error != "" {
			return 0, errors.New(result.Error)
		}
		value, err := strconv.Atoi(result.Reply)
		require.NoError(t, err, "the reply to query %d", n)
		return value, nil
	})
}

func TestSendShowsEachQueryItsOwnReply(t *testing.T) {
	testdevice.LineCases().Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		converse(t, d, flagsFor(b, d))
	})
}

func TestPlainLinesAreProvedByAGivenFence(t *testing.T) {
	cases := testdevice.Cases{}
	for _, name := range []string{"slow spell", "deaf while late", "greets late"} {
		o := testdevice.LineCases()[name]
		o.Protocol = line.Plain{}
		cases[name] = o
	}
	cases.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		converse(t, d, flagsFor(b, d)+"--fence "+testdevice.Identify)
	})
}

// With no fence, only time tells a greeting from a reply. So the timeout here is long.
func TestALateGreetingIsNoReplyOnPlainLines(t *testing.T) {
	testdevice.Cases{"greets late": {
		Protocol: line.Plain{}, OverTCP: true, Greeting: "Welcome\n", GreetAfter: 300 * time.Millisecond, Usual: []time.Duration{20 * time.Millisecond},
	}}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		converse(t, d, flagsFor(b, d)+"--timeout 2s")
	})
}

func TestAGivenReadIsTheFenceOfAUnitThatKnowsNoOther(t *testing.T) {
	fence := []byte{4, 0, 9, 0, 2}
	testdevice.Cases{"late": {
		Protocol: modbus.RTU{}, Script: testdevice.After(2, testdevice.Slow(3.5)...),
		Knows: func(request []byte) bool { return testdevice.ReadsOneHolding(request) || bytes.Equal(request, fence) },
	}}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		s := newShell(t)
		flags := fmt.Sprintf("%s--fence %x", flagsFor(b, d), fence)
		d.Check(t, func(register int) (int, error) { return s.read(d.Address(), register, flags) })
		for _, request := range d.Heard() {
			require.True(t, d.Options().Knows(request), "% x", request)
		}
	})
}

func TestFenceNoneSendsOnlyWhatWasAskedFor(t *testing.T) {
	testdevice.Cases{
		"a lost request": {Protocol: modbus.RTU{}, Script: testdevice.After(2, testdevice.Step{Lost: true})},
	}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		s := newShell(t)
		d.Check(t, func(register int) (int, error) { return s.read(d.Address(), register, flagsFor(b, d)+"--fence none") })
		for _, request := range d.Heard() {
			require.True(t, testdevice.ReadsOneHolding(request), "% x", request)
		}
	})
}

func TestAConvertersAnswerToAFenceIsAFailureAndAnException(t *testing.T) {
	t.Parallel()
	giveUp := testdevice.Step{Refusal: modbus.GatewayTargetFailed}
	d := testdevice.Start(t, testdevice.Options{Protocol: modbus.TCP{}, Script: []testdevice.Step{giveUp, giveUp}})
	lines := objects(t, devsdk(t, 1, "read", d.Address(), "holding:200", "holding:400", "--json", "--timeout=20s").stdout.String())
	require.Len(t, lines, 2)
	for i, outcome := range []string{`"completed"`, `"failed"`} {
		require.Equal(t, outcome, string(lines[i]["outcome"]))
		require.Equal(t, "11", string(lines[i]["exception"]))
	}
	require.Contains(t, string(lines[1]["error"]), "not sent")
}

// The site's poller and its gateway's client share the link, so each can get the other's reply.
func TestServeGivesNoPointAndNoClientAWrongValue(t *testing.T) {
	list := "name,address,type\n"
	for _, address := range testdevice.Addresses {
		list += fmt.Sprintf("%d,holding:%[1]d,uint16\n", address+1)
	}
	testdevice.ModbusCases().Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		site := prepareDaemon(t, fmt.Sprintf(`version: 1
http: 0
links: {bus: {address: %q, proto: %s, timeout: %v}}
gateways: [{listen: 0, link: bus}]
devices: {meter: {link: bus, map: list.csv, every: 300ms}}
`, d.Address(), protoOf(d), testdevice.Timeout))
		site.write("list.csv", list)
		site.Args = append(site.Args, "--backend", string(b))
		site.begin()
		client := gatewayClient(t, site.gateway("bus"))
		d.Check(t, func(address int) (int, error) {
			site.goodReadings()
			var got [1]uint16
			err := client.ReadHolding(t.Context(), uint16(address), got[:])
			return int(got[0]), err
		})
		testrig.Until(t, "every point is good", func() bool {
			time.Sleep(testdevice.Timeouts(0.1)) // each look is a request to the daemon
			return site.goodReadings() == len(testdevice.Addresses)
		})
		require.Regexp(t, `\ndevsdk_fences_total{link="bus"} \d+\n(.*\n)*devsdk_replies_forgiven_total{link="bus"} \d+\n`, site.get("/metrics"))
		site.stop()
	})
}

// goodReadings counts the good points, each of which must have its name as its value.
func (d *daemon) goodReadings() (n int) {
	var readings []struct {
		Name, Quality string
		Value         json.Number
	}
	require.NoError(d.t, json.Unmarshal([]byte(d.get("/readings")), &readings))
	for _, r := range readings {
		if r.Quality == "good" {
			require.Equal(d.t, r.Name, r.Value.String())
			n++
		}
	}
	return n
}

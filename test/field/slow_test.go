//go:build linux

package field

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// These devices keep their own time, and the typed clients read them with default
// settings. No value may be wrong, and values must come again once a device is well.

func TestModbusClientGetsNoWrongValue(t *testing.T) { testdevice.ModbusCases().Run(t, readsRight("")) }

func TestLineClientGetsNoWrongValue(t *testing.T) { testdevice.LineCases().Run(t, readsRight("")) }

func TestPlainLinesWithAFenceGetNoWrongValue(t *testing.T) {
	cases := testdevice.LineCases()
	for name, o := range cases {
		o.Protocol = line.Plain{}
		cases[name] = o
	}
	cases.Run(t, readsRight(testdevice.Identify))
}

func TestAnySlowSpellGivesNoWrongValue(t *testing.T) {
	t.Logf("replay with -seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	usual := []time.Duration{testdevice.Timeouts(0.08), testdevice.Timeouts(0.08), testdevice.Timeouts(0.25)}
	cases := testdevice.Cases{}
	for answers := 3; answers <= 8; answers++ {
		var timeouts []float64
		for range answers {
			timeouts = append(timeouts, 1.2+1.8*random.Float64())
		}
		script := testdevice.After(4, testdevice.Slow(timeouts...)...)
		cases[fmt.Sprint("rtu ", answers)] = testdevice.Options{Protocol: modbus.RTU{}, Usual: usual, Script: script}
		cases[fmt.Sprint("scpi ", answers)] = testdevice.Options{Protocol: line.SCPI{}, Usual: usual, Script: script}
	}
	cases.Run(t, readsRight(""))
}

// running limits how many of these devices are read at once. Each has a driver with a
// thread of its own, and too many of those make every answer late.
var running = make(chan struct{}, 16)

// readsRight returns the test of a device, with a fence unless that is empty.
func readsRight(fence string) func(*testing.T, linux.Backend, *testdevice.Device) {
	return func(t *testing.T, backend linux.Backend, d *testdevice.Device) {
		running <- struct{}{}
		defer func() { <-running }()
		protocol := d.Options().Protocol
		dev := testrig.Open(t, d.Address(), linux.Options{Protocol: protocol, ReplyTimeout: testdevice.Timeout, Fence: fence, Backend: backend})
		ignoresFences := d.Options().Knows != nil && d.Options().Refusal == 0
		start := time.Now()
		d.Check(t, func(address int) (int, error) {
			// A case is over by then, unless the machine is too busy for its timeout. But a
			// device that ignores fences needs dozens of timeouts, which must stay short.
			timeout := testdevice.Timeout
			if time.Since(start) > testrig.Patience/2 && !ignoresFences {
				timeout = long
			}
			switch protocol.(type) {
			case modbus.RTU, modbus.TCP:
				value := make([]uint16, 1)
				err := modbus.NewClient(dev, 1).WithReplyTimeout(timeout).ReadHolding(t.Context(), uint16(address), value)
				return int(value[0]), err
			}
			text, err := line.NewClient(dev).WithReplyTimeout(timeout).Query(t.Context(), testdevice.Query(address))
			value, _ := strconv.Atoi(text) // any other text is 0, which is a wrong value
			return value, err
		})
	}
}

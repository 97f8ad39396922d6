//go:build linux

package testdevice

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Timeout is the reply timeout that the cases are made for. A loaded machine only makes a
// device later still, which must give no wrong value either.
const Timeout = 200 * time.Millisecond

// Timeouts returns so many times [Timeout].
func Timeouts(n float64) time.Duration { return time.Duration(n * float64(Timeout)) }

// After returns a script of so many usual answers, and then some steps.
func After(usual int, steps ...Step) []Step { return append(make([]Step, usual), steps...) }

// Slow returns steps that take so many timeouts each.
func Slow(timeouts ...float64) (steps []Step) {
	for _, n := range timeouts {
		steps = append(steps, Step{Takes: Timeouts(n)})
	}
	return steps
}

// Cases are devices by name. A client with default settings and a reply timeout of
// [Timeout] must get no wrong value from any, and values again once it is well.
type Cases map[string]Options

// usual is a device that takes a little while, and every third time longer. Without
// that, a client would seldom have asked again by the time that a true reply follows a
// late one.
var usual = []time.Duration{Timeouts(0.08), Timeouts(0.08), Timeouts(0.25)}

var (
	slowSpell   = After(4, Slow(2.5, 1.5, 1.5, 1.5)...)
	longSpell   = After(4, Slow(1.2, 3, 1.7, 2.2, 1.3, 2.8, 1.5, 1.9)...)
	lateOnce    = After(4, Slow(2.5)...)
	deafAndLate = After(4, Step{Takes: Timeouts(2.5), Deaf: true}, Step{}, Step{}, Step{Takes: Timeouts(2.5), Deaf: true})
	// stall is long enough for equal requests to pile up, and for the link to be reopened.
	stall = After(4, Slow(13)...)
)

// ModbusCases are for a client that reads single holding registers.
func ModbusCases() Cases {
	rtu, converter := modbus.RTU{}, modbus.TCP{}
	return Cases{
		"slow spell":      {Protocol: rtu, Usual: usual, Script: slowSpell},
		"long slow spell": {Protocol: rtu, Usual: usual, Script: longSpell},
		"deaf while late": {Protocol: rtu, Usual: usual, Script: deafAndLate},
		"stalls":          {Protocol: rtu, Usual: usual, Script: stall},
		"ignores the count": {
			Protocol: rtu, Usual: usual, Script: slowSpell, FixedCount: 1,
		},
		"refuses every fence": {
			Protocol: rtu, Usual: usual, Script: slowSpell, Knows: ReadsOneHolding, Refusal: modbus.IllegalDataAddress,
		},
		"refuses a read late": {
			Protocol: rtu, Usual: usual, Knows: ReadsOneHolding, Refusal: modbus.IllegalDataAddress,
			Script: After(4, Step{Takes: Timeouts(2.5), Refusal: modbus.IllegalDataAddress}, Step{Lost: true}),
		},
		"silent to every fence": {
			Protocol: rtu, Usual: usual, Knows: ReadsOneHolding, Script: slices.Concat(lateOnce, After(6, Step{Lost: true})),
		},
		// The first copy comes with its original, so it is seen for what it is.
		"answers twice": {
			Protocol: rtu, Usual: usual,
			Script: After(4, slices.Concat([]Step{{Twice: true}}, slices.Repeat([]Step{{}, {}, {Twice: true, Pause: Timeouts(0.2)}}, 3))...),
		},
		"converter stamps the newest id": {
			Protocol: converter, Usual: usual, Script: After(4, Slow(1.3)...),
		},
		"converter has the right id once": {
			Protocol: converter, Usual: usual,
			Script: slices.Concat(After(4, Step{Takes: Timeouts(1.3), OwnID: true}), After(4, Slow(1.3)...)),
		},
		"converter gives up": {
			Protocol: converter, Usual: usual, GiveUpAfter: Timeouts(0.6), Script: slices.Concat(After(4, Slow(0.8)...), After(4, Slow(2)...)),
		},
	}
}

// LineCases are for a client that sends a [Query].
func LineCases() Cases {
	scpi, slowAnswers := line.SCPI{}, []time.Duration{Timeouts(0.2)}
	return Cases{
		"slow spell":      {Protocol: scpi, Usual: usual, Script: slowSpell},
		"long slow spell": {Protocol: scpi, Usual: usual, Script: longSpell},
		"deaf while late": {Protocol: scpi, Usual: usual, Script: deafAndLate},
		"has one fence": {
			Protocol: scpi, Usual: usual, Script: lateOnce, Knows: func(request []byte) bool { return string(request) != Version },
		},
		// The greetings come after the 100 ms for which a new socket must be quiet.
		"greets late": {
			Protocol: scpi, OverTCP: true, Usual: slowAnswers, Greeting: "Welcome\n", GreetAfter: 150 * time.Millisecond,
		},
		"greets late in equal lines": {
			Protocol: scpi, OverTCP: true, Usual: slowAnswers, Greeting: "***\n***\nWelcome\n", GreetAfter: 150 * time.Millisecond,
		},
	}
}

// Run tests each case on both backends, with a device of its own. The cases mostly sleep,
// so they all run at once, which parallel subtests would do only with a processor each.
func (c Cases) Run(t *testing.T, test func(*testing.T, linux.Backend, *Device)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, o := range c {
		for _, b := range testrig.Backends {
			running.Go(func() {
				t.Run(name+"/"+string(b), func(t *testing.T) { test(t, b, Start(t, o)) })
			})
		}
	}
	running.Wait()
}

// Options returns those that the device was started with.
func (d *Device) Options() Options { return d.options }

// Addresses are the registers, or the numbers of queries, that [Device.Check] asks for in
// turn. They are too far apart for a poller to read two at once.
var Addresses = []int{200, 400, 600, 800, 1000, 1200, 1400}

// Check asks for one value after another, until the device is well and two rounds of
// [Addresses] in a row have been answered. It fails the test at a wrong value, or if
// service does not resume.
func (d *Device) Check(t testing.TB, ask func(address int) (value int, err error)) {
	t.Helper()
	var failure error
	start := time.Now()
	for asked, inARow := 0, 0; inARow < 2*len(Addresses); asked++ {
		if time.Since(start) > testrig.Patience {
			t.Fatalf("service has not resumed after %d requests; the last failure: %v", asked, failure)
		}
		address := Addresses[asked%len(Addresses)]
		value, err := ask(address)
		switch {
		case err != nil:
			failure = err
			inARow = 0
			time.Sleep(Timeouts(0.02)) // some failures take no time
		case value != address:
			t.Fatalf("request %d for %d got the value of %d", asked, address, value)
		case d.Well():
			inARow++
		}
	}
}

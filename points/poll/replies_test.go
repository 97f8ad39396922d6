//go:build linux

package poll_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func linkTo(t *testing.T, b linux.Backend, d *testdevice.Device) *linux.Device {
	return testrig.Open(t, d.Address(), linux.Options{Backend: b, Protocol: d.Options().Protocol, ReplyTimeout: testdevice.Timeout})
}

func TestNoPointGetsAnothersValue(t *testing.T) {
	testdevice.ModbusCases().Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		p := newPoller(t, poll.Options{EveryReading: true})
		add(t, p, linkTo(t, b, d), poll.Config{Map: mapOf(t, at(testdevice.Addresses...)), Every: poll.BackToBack})
		inARow := 0
		var failure error
		for _, readings := range p.Updates(testrig.Context(t)) {
			for _, r := range readings {
				if r.Quality != poll.Good {
					failure = r.Err
					inARow = 0
					continue
				}
				require.True(t, isRight(r), "%s is %v", r.Point.Name, r.Value)
				if d.Well() {
					inARow++
				}
			}
			if inARow >= 2*len(testdevice.Addresses) {
				return
			}
		}
		t.Fatalf("the values have not come back; the last failure: %v", failure)
	})
}

// A read that is never sent, because its fence went unanswered, shows only that the unit
// is not there.
func TestAnOutageBehindAConverterTeachesNothing(t *testing.T) {
	outage := func(step testdevice.Step) testdevice.Options {
		return testdevice.Options{Protocol: modbus.TCP{}, Script: testdevice.After(2, slices.Repeat([]testdevice.Step{step}, 4)...)}
	}
	testdevice.Cases{
		"silence":      outage(testdevice.Step{Lost: true}),
		"exception 10": outage(testdevice.Step{Refusal: modbus.GatewayPathUnavailable}),
		"exception 11": outage(testdevice.Step{Refusal: modbus.GatewayTargetFailed}),
	}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		p := newPoller(t, poll.Options{EveryReading: true})
		add(t, p, linkTo(t, b, d), poll.Config{Map: mapOf(t, at(200, 400)), Every: poll.BackToBack})
		for _, readings := range p.Updates(testrig.Context(t)) {
			for _, r := range readings {
				require.True(t, isRight(r) || isUnreachable(r), "%+v", r)
			}
			if d.Well() && !slices.ContainsFunc(readings, isUnreachable) {
				return
			}
		}
		t.Fatal("the values have not come back")
	})
}

// A set-point's commands are urgent, so they go out while a reply like theirs is still owed.
func TestASetPointIsVerifiedWhileAReplyIsOwed(t *testing.T) {
	// The reply to each of these looks like that to the first command of the point's write.
	for name, first := range map[string][]byte{"limit": {6, 0, 0, 0, 10}, "low": {3, 0, 99, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			testdevice.Cases{
				"lost": {Protocol: modbus.RTU{}, Script: testdevice.After(1, testdevice.Step{Lost: true})},
				"late": {Protocol: modbus.RTU{}, Script: testdevice.After(1, testdevice.Slow(2.5)...)},
			}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
				// Only the one request has a short timeout, so that a loaded machine fails no other.
				link := testrig.Open(t, d.Address(), linux.Options{
					Backend: b, Protocol: modbus.RTU{}, ReplyTimeout: testdevice.Timeouts(10), Hold: testdevice.Timeouts(0.1),
				})
				c := modbus.NewClient(link, 1)
				require.NoError(t, c.ReadHolding(t.Context(), 0, make([]uint16, 1)))
				_, err := c.WithReplyTimeout(testdevice.Timeout).Raw(t.Context(), first, nil)
				require.ErrorIs(t, err, core.ErrNoReply)

				config := settings(t)
				config.Retries = 0
				result, err := poll.Write(t.Context(), link, config, name, points.IntValue(1))
				require.NoError(t, err)
				require.Equal(t, poll.Result{Outcome: poll.WriteVerified, Value: points.IntValue(1)}, result)
			})
		})
	}
}

// The unit ignores the driver's fences as it does the bad point, so most checks go unsent.
func TestASilentPointIsIsolatedOnAUnitThatIgnoresFences(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		o := linux.Options{Protocol: modbus.RTU{}, ReplyTimeout: testdevice.Timeout, Hold: testdevice.Timeouts(0.1)}
		m := newMeter(t, o, func(r request) loopback.Response { return loopback.Response{Silent: r != read(1, 200, 1)} })
		p := newPoller(t, poll.Options{EveryReading: true})
		add(t, p, m.link, poll.Config{Map: mapOf(t, at(200, 400)), Every: poll.BackToBack})
		ctx, cancel := context.WithTimeout(t.Context(), 3*testrig.Patience)
		defer cancel()
		for _, readings := range p.Updates(ctx) {
			if slices.ContainsFunc(readings, func(r poll.Reading) bool { return r.Quality == poll.Refused }) {
				return
			}
		}
		t.Fatal("the bad point was never isolated")
	})
}

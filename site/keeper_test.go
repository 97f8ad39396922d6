//go:build linux

package site

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// newSlot returns a site whose inverter has leases on the two words of a time slot.
func newSlot(t *testing.T) *solar {
	s := newSolar(t)
	s.inverter().Writable = []string{"start", "end"}
	s.inverter().Rules = map[string]Rules{
		"start": {Lease: 30 * time.Second, Fallback: "1", Repeat: 20 * time.Second},
		"end":   {Lease: 30 * time.Second, Fallback: "2", Repeat: 20 * time.Second},
	}
	return s
}

func TestATimeSlotIsRepeatedAndFallsBackInOneRequest(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSlot(t)
		s.start()
		s.at(2)
		s.written() // whose second depends on the first poll
		slot, err := s.State().Devices[0].Accept(Setting{"end", "22"}, Setting{"start", "6"})
		require.NoError(t, err)
		_, err = slot.Write(t.Context())
		require.NoError(t, err)
		s.at(40)
		require.NoError(t, s.Close())
		s.expect("2s 5=[0 6 0 22]", "22s 5=[0 6 0 22]", "32s 5=[0 1 0 2]", "40s 5=[0 1 0 2]")
	})
}

func TestAdjacentFallbacksAtAStartGoOneByOneIfTheyMust(t *testing.T) {
	for name, c := range map[string]struct {
		reply  loopback.Response
		writes int
	}{
		"taken":   {loopback.Response{}, 1},
		"refused": {loopback.Response{Payload: []byte{0x90, byte(modbus.IllegalFunction)}}, 3},
		"dropped": {loopback.Response{Payload: []byte{16, 0, 5, 0, 2}}, 3},
		"ignored": {loopback.Response{Silent: true}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				s := newSlot(t)
				s.behave(func(r loopback.Request) loopback.Response {
					if r.Payload[0] == 16 {
						return c.reply
					}
					return loopback.Response{}
				})
				s.start()
				s.at(60)
				assert.Len(t, s.written(), c.writes)
				assert.Equal(t, []uint16{1, 2}, []uint16{s.bus.Holding(1).Get(5), s.bus.Holding(1).Get(6)})
				assert.Empty(t, s.problems())
			})
		})
	}
}

func TestALostReplyCostsAFallbackOnlyIfThatHasGone(t *testing.T) {
	for _, every := range []time.Duration{time.Second, 20 * time.Second} {
		t.Run(every.String(), func(t *testing.T) {
			onSolar(t, func(d *DeviceConfig) { d.Poll.Every = every }, func(t *testing.T, s *solar) {
				loseOne := func(loopback.Request) loopback.Response {
					s.script = nil
					return loopback.Response{Silent: true}
				}
				s.at(90)
				s.behave(loseOne)
				s.at(200)
				s.expect()
				require.NoError(t, s.bus.Holding(1).Set(1, 100))
				s.behave(loseOne)
				s.at(300)
				assert.Len(t, s.written(), 1)
			})
		})
	}
}

func TestALiveControllerSeesNoFallbackThoughTheDeviceClamps(t *testing.T) {
	short := func(d *DeviceConfig) { d.Rules["limit"] = Rules{Lease: time.Second, Fallback: "5"} }
	onSolar(t, short, func(t *testing.T, s *solar) {
		s.behave(ignoring(1))
		queue := make(chan *SetPoint, 30)
		var output sync.WaitGroup
		output.Go(func() {
			for next := range queue {
				_, _ = next.Write(t.Context())
			}
		})
		for range cap(queue) {
			queue <- s.accept("90")
			time.Sleep(300 * time.Millisecond)
		}
		assert.NotContains(t, fmt.Sprint(s.written()), "=5")
		close(queue)
		output.Wait()
	})
}

// newFarm returns a site with a meter at unit 1, and inverters from unit 2 on.
func newFarm(t *testing.T, inverters int, rules Rules, handle func(loopback.Request) loopback.Response) *solar {
	s := newSolar(t)
	s.bus = testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: handle})
	s.config.Links[0].Address, s.config.Links[0].Options.ReplyTimeout = s.bus.Address(), time.Second
	pv := *s.inverter()
	pv.Only = []string{"limit"}
	s.config.Devices = []DeviceConfig{{Name: "meter", Link: "bus", Poll: pv.Poll, Only: pv.Only}}
	for i := range inverters {
		pv.Name, pv.Poll.Unit, pv.Rules = fmt.Sprint("pv", i), uint8(i+2), map[string]Rules{"limit": rules}
		s.config.Devices = append(s.config.Devices, pv)
	}
	return s
}

func TestWritesToSleepingInvertersLeaveTheMeterItsPeriod(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var night atomic.Bool
		var polls atomic.Int32
		s := newFarm(t, 3, Rules{Lease: 15 * time.Second, Fallback: "5", Repeat: 2 * time.Second}, func(r loopback.Request) loopback.Response {
			if r.Unit == 1 {
				polls.Add(1)
			}
			return loopback.Response{Silent: r.Unit > 1 && night.Load()}
		})
		s.start()
		night.Store(true)
		s.at(20)
		polls.Store(0)
		var controllers sync.WaitGroup
		for _, d := range s.State().Devices[1:] {
			controllers.Go(func() {
				for time.Since(s.began) < 120*time.Second {
					_, _ = d.Write(t.Context(), "limit", "90")
					time.Sleep(5 * time.Second)
				}
			})
		}
		s.at(120)
		assert.Greater(t, int(polls.Load()), 90)
		controllers.Wait()
		s.at(200)
		night.Store(false)
		s.at(260)
		assert.Empty(t, s.problems())
	})
}

func TestAStopOnASlowBusLeavesNoSetPointInForce(t *testing.T) {
	// The second has more fallbacks than fit in a stop.
	for inverters, limited := range map[int]int{30: 30, 100: 10} {
		t.Run(fmt.Sprint(inverters), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				s := newFarm(t, inverters, Rules{Lease: time.Hour, Fallback: "5"}, func(loopback.Request) loopback.Response {
					return loopback.Response{Delay: 100 * time.Millisecond}
				})
				s.start()
				s.at(60)
				assert.False(t, strings.Contains(s.log(), "the quota is full"))
				assert.Equal(t, inverters, strings.Count(s.log(), "msg=fallback"))
				for _, d := range s.State().Devices[1 : 1+limited] {
					_, err := d.Write(t.Context(), "limit", "90")
					require.NoError(t, err)
				}
				began := time.Now()
				require.NoError(t, s.Close())
				assert.Less(t, time.Since(began), 15*time.Second)
				for i := range limited {
					assert.EqualValues(t, 5, s.bus.Holding(uint8(i+2)).Get(1))
				}
			})
		})
	}
}

func TestAStopWaitsForALinkThatIsReconnecting(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.bus.Vanish()
		s.at(1)
		var back sync.WaitGroup
		back.Go(func() {
			s.at(2)
			assert.NoError(t, s.bus.Return())
		})
		require.NoError(t, s.Close())
		back.Wait()
		assert.EqualValues(t, 5, s.bus.Holding(1).Get(1))
	})
}

func TestABadReplyToAnUnlockDoesNotShowIt(t *testing.T) {
	onSolar(t, func(d *DeviceConfig) { d.Unlock = []Setting{{"password", "6868"}} }, func(t *testing.T, s *solar) {
		s.behave(func(r loopback.Request) loopback.Response {
			if r.Payload[0] == 6 {
				return loopback.Response{Payload: []byte{6, 0, 8, r.Payload[3], r.Payload[4]}}
			}
			return loopback.Response{}
		})
		_, err := s.State().Devices[0].Write(t.Context(), "limit", "90")
		require.ErrorContains(t, err, "bad reply")
		assert.NotContains(t, err.Error(), "1a d4")
	})
}

func TestAReadablePointOfAnUnlockIsPolledOnlyIfItIsNamed(t *testing.T) {
	onSolar(t, func(d *DeviceConfig) { d.Unlock = []Setting{{"START", "6868"}, {"mode", "1"}} }, func(t *testing.T, s *solar) {
		polled := func(name string) bool {
			return slices.ContainsFunc(s.State().Devices[0].Readings(nil), func(r poll.Reading) bool { return r.Point.Name == name })
		}
		assert.False(t, polled("start"))
		assert.True(t, polled("mode"))
	})
}

// The point reads as the fallback only because the set-point before it has yet to show.
func TestALostFallbackIsNotVerifiedByTheValueFromBefore(t *testing.T) {
	short := func(d *DeviceConfig) { d.Rules["limit"] = Rules{Lease: time.Second, Fallback: "5"} }
	onSolar(t, short, func(t *testing.T, s *solar) {
		s.behave(func(r loopback.Request) loopback.Response {
			if r.Payload[0] == 6 && r.Payload[4] == 5 {
				s.script = nil
				return loopback.Response{Silent: true}
			}
			return ignoring(1)(r)
		})
		late := time.AfterFunc(2500*time.Millisecond, func() { _ = s.bus.Holding(1).Set(1, 90) })
		defer late.Stop()
		s.set("limit", "90")
		s.at(60)
		assert.Equal(t, points.IntValue(5), s.State().Devices[0].Readings(nil)[0].Value)
	})
}

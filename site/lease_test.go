//go:build linux

package site

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// solar is a site on virtual time: an inverter at unit 1, whose limit has a lease of 30 s and
// falls back to 5, and a meter at unit 2 of the same bus.
type solar struct {
	*Site
	t      *testing.T
	config Config
	bus    *loopback.Device
	began  time.Time

	mu     sync.Mutex
	script func(loopback.Request) loopback.Response // for the inverter
	writes []string
	logged bytes.Buffer
}

func inverterMap(t *testing.T, limitAt uint16) *points.Map {
	at := func(offset uint16) modbus.Address { return modbus.Address{Table: modbus.Holding, Offset: offset} }
	m, err := points.NewMap([]points.Point{
		{Name: "limit", Address: at(limitAt), Access: points.ReadWrite, Max: points.IntValue(100)},
		{Name: "mode", Address: at(2), Access: points.ReadWrite},
		{Name: "start", Address: at(5), Access: points.ReadWrite},
		{Name: "end", Address: at(6), Access: points.ReadWrite},
		{Name: "password", Address: at(9), Access: points.WriteOnly},
	})
	require.NoError(t, err)
	return m
}

// onSolar runs a test from one second after the start, with the first fallback behind it.
func onSolar(t *testing.T, adjust func(*DeviceConfig), test func(*testing.T, *solar)) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSolar(t)
		if adjust != nil {
			adjust(s.inverter())
		}
		s.start()
		require.Contains(t, s.written(), "0s 1=5")
		s.began = time.Now()
		test(t, s)
	})
}

func newSolar(t *testing.T) *solar {
	s := &solar{t: t, began: time.Now()}
	s.bus = testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: s.handle})
	m := inverterMap(t, 1)
	s.config = Config{
		Links: []LinkConfig{{Name: "bus", Address: s.bus.Address(), Options: linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: 200 * time.Millisecond}}},
		Devices: []DeviceConfig{
			{Name: "pv", Link: "bus", Poll: poll.Config{Unit: 1, Map: m}, Writable: []string{"limit", "mode"}},
			{Name: "meter", Link: "bus", Poll: poll.Config{Unit: 2, Map: m}, Writable: []string{"mode"}},
		},
	}
	s.inverter().Rules = map[string]Rules{"limit": {Lease: 30 * time.Second, Fallback: "5"}}
	return s
}

func (s *solar) start() {
	var err error
	s.Site, err = Start(s.t.Context(), s.config, linux.LoopOptions{Logger: slog.New(slog.NewTextHandler(s, nil))})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, s.Close()) })
	s.at(1)
}

func (s *solar) inverter() *DeviceConfig { return &s.config.Devices[0] }

func repeating(d *DeviceConfig) {
	d.Rules["limit"] = Rules{Lease: 30 * time.Second, Fallback: "5", Repeat: 10 * time.Second}
}

// Write takes the site's log.
func (s *solar) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.Write(line)
}

func (s *solar) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.String()
}

func (s *solar) handle(r loopback.Request) loopback.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Payload[0] == 6 {
		line := fmt.Sprintf("%ds %d=%d", time.Since(s.began)/time.Second, binary.BigEndian.Uint16(r.Payload[1:]), binary.BigEndian.Uint16(r.Payload[3:]))
		s.writes = append(s.writes, line+strings.Repeat(" to the meter", int(r.Unit)-1))
	}
	if r.Payload[0] == 16 {
		s.writes = append(s.writes, fmt.Sprintf("%ds %d=%v", time.Since(s.began)/time.Second, r.Payload[2], r.Payload[6:]))
	}
	if s.script == nil || r.Unit != 1 {
		return loopback.Response{}
	}
	return s.script(r)
}

func (s *solar) behave(script func(loopback.Request) loopback.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

func asleep(loopback.Request) loopback.Response { return loopback.Response{Silent: true} }

func refusing(r loopback.Request) loopback.Response {
	if r.Payload[0] == 6 {
		return loopback.Response{Payload: []byte{0x86, byte(modbus.IllegalDataValue)}}
	}
	return loopback.Response{}
}

// ignoring acknowledges a write to a register, and does not store it.
func ignoring(register byte) func(loopback.Request) loopback.Response {
	return func(r loopback.Request) loopback.Response {
		if r.Payload[0] == 6 && r.Payload[2] == register {
			return loopback.Response{Payload: r.Payload}
		}
		return loopback.Response{}
	}
}

// written returns the writes since the last call, each as its second, its register and its value.
func (s *solar) written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.writes
	s.writes = nil
	return all
}

func (s *solar) expect(writes ...string) {
	s.t.Helper()
	assert.Equal(s.t, writes, s.written())
}

// at lets time pass until so many seconds after the beginning.
func (s *solar) at(second time.Duration) {
	time.Sleep(time.Until(s.began.Add(second * time.Second)))
	synctest.Wait()
}

func (s *solar) set(point, value string) poll.Outcome {
	result, _ := s.State().Devices[0].Write(s.t.Context(), point, value)
	return result.Outcome
}

func (s *solar) accept(value string) *SetPoint {
	accepted, err := s.State().Devices[0].Accept(Setting{"limit", value})
	require.NoError(s.t, err)
	return accepted
}

func (s *solar) reload() { require.NoError(s.t, s.Apply(s.t.Context(), s.config)) }

func (s *solar) problems() (all string) {
	for _, c := range s.State().Conditions() {
		if c.Err != nil {
			all += c.Trouble + ": " + c.Err.Error() + "\n"
		}
	}
	return all
}

func TestALimitFallsBackOnlyWhenItsControllerStops(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		for i := range time.Duration(3) {
			s.at(29 * i)
			assert.Equal(t, poll.WriteVerified, s.set("limit", "90"))
		}
		s.at(600)
		s.expect("0s 1=90", "29s 1=90", "58s 1=90", "88s 1=5")
		assert.Equal(t, []Condition{{Metric: "set_points_ok", Help: s.State().Conditions()[0].Help}}, s.State().Conditions())
	})
}

func TestAValueIsRepeatedSilentlyAndNeverPastItsLease(t *testing.T) {
	onSolar(t, repeating, func(t *testing.T, s *solar) {
		before := s.log()
		s.set("limit", "90")
		s.at(15)
		s.set("limit", "80")
		s.at(44)
		assert.Equal(t, before, s.log())
		s.at(600)
		s.expect("0s 1=90", "10s 1=90", "15s 1=80", "25s 1=80", "35s 1=80", "45s 1=5")
	})
}

func TestARefusedSetPointRenewsNothing(t *testing.T) {
	onSolar(t, repeating, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.at(15)
		assert.Equal(t, poll.WriteNotSent, s.set("limit", "101"))
		s.behave(refusing)
		assert.Equal(t, poll.WriteRefused, s.set("limit", "80"))
		s.behave(nil)
		s.accept("70") // which is unlikely to fare better
		s.at(600)
		s.expect("0s 1=90", "10s 1=90", "15s 1=80", "20s 1=90", "30s 1=5")
	})
}

func TestASetPointThatMayBeInForceIsNotUndoneByARepeat(t *testing.T) {
	for want, script := range map[poll.Outcome]func(loopback.Request) loopback.Response{poll.WriteDiffers: ignoring(1), poll.WriteUnknown: asleep} {
		t.Run(want.String(), func(t *testing.T) {
			onSolar(t, repeating, func(t *testing.T, s *solar) {
				s.set("limit", "90")
				s.at(9)
				s.behave(script)
				assert.Equal(t, want, s.set("limit", "80"))
				s.behave(nil)
				s.at(600)
				writes := s.written()
				assert.Equal(t, "39s 1=5", writes[len(writes)-1])
				assert.Equal(t, 1, strings.Count(fmt.Sprint(writes), "=90"), "%v", writes)
			})
		})
	}
}

func TestALeaseCountsFromTheArrival(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		first, second := s.accept("90"), s.accept("80")
		s.at(20)
		_, err := first.Write(t.Context())
		require.NoError(t, err)
		s.at(31)
		_, err = second.Write(t.Context())
		require.ErrorIs(t, err, ErrLeaseOver)
		s.expect("20s 1=90", "30s 1=5")
	})
}

func TestASetPointInAQueuePutsOffTheFallbackButRenewsNoOldValue(t *testing.T) {
	onSolar(t, repeating, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.at(25)
		waiting := s.accept("80")
		s.at(41)
		_, err := waiting.Write(t.Context())
		require.NoError(t, err)
		s.at(52)
		dropped := s.accept("70")
		s.at(57)
		dropped.Drop()
		s.at(600)
		s.expect("0s 1=90", "10s 1=90", "20s 1=90", "41s 1=80", "51s 1=80", "57s 1=5")
	})
}

func TestAFallbackDoesNotWaitForAnotherPointToShow(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.behave(ignoring(2))
		s.at(29)
		assert.Equal(t, poll.WriteDiffers, s.set("mode", "7"))
		s.expect("0s 1=90", "29s 2=7", "30s 1=5")
	})
}

// The device is slow, so the repeat or the fallback is due while a set-point is on its way.
func TestNeitherARepeatNorAFallbackOvertakesANewerSetPoint(t *testing.T) {
	for _, due := range []time.Duration{10, 30} {
		t.Run(fmt.Sprint(int(due)), func(t *testing.T) {
			onSolar(t, repeating, func(t *testing.T, s *solar) {
				s.set("limit", "90")
				s.at(due - 1)
				s.behave(refusing)
				s.set("limit", "1") // so that waiting set-points put nothing off
				s.behave(func(loopback.Request) loopback.Response { return loopback.Response{Delay: 150 * time.Millisecond} })
				time.Sleep(900 * time.Millisecond)
				s.written()
				assert.Equal(t, poll.WriteVerified, s.set("limit", "80"))
				s.at(due + 5)
				assert.Len(t, s.written(), 1)
				assert.EqualValues(t, 80, s.bus.Holding(1).Get(1))
			})
		})
	}
}

func TestAFallbackIsTriedUntilItIsAccepted(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.behave(refusing)
		s.at(150)
		assert.InDelta(t, 11, len(s.written()), 2)
		assert.Contains(t, s.problems(), `A point does not have its fallback: device "pv", point "limit": `)
		assert.Equal(t, 1, strings.Count(s.log(), "outcome=refused"))
		s.behave(nil)
		s.at(181)
		assert.EqualValues(t, 5, s.bus.Holding(1).Get(1))
		assert.Empty(t, s.problems())
	})
}

func TestAFallbackThatDiffersIsAProblemAndIsNotTriedAgain(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.behave(ignoring(1))
		s.at(600)
		s.expect("0s 1=90", "30s 1=5")
		assert.Contains(t, s.problems(), `reads back as "90"`)
		s.set("limit", "90")
		assert.Empty(t, s.problems())
	})
}

func TestADeviceThatReturnsGetsItsFallbackUnlessALeaseRuns(t *testing.T) {
	for name, outage := range map[string]func(*solar) (end func()){
		"a silent unit": func(s *solar) func() {
			s.behave(asleep)
			return func() { s.behave(nil) }
		},
		"a link that is down": func(s *solar) func() {
			s.bus.Vanish()
			return func() { require.NoError(s.t, s.bus.Return()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSolar(t, nil, func(t *testing.T, s *solar) {
				const factorySetting = 100
				limitAfter := func(from, to time.Duration) uint16 {
					s.at(from)
					end := outage(s)
					require.NoError(t, s.bus.Holding(1).Set(1, factorySetting))
					s.at(to)
					assert.Equal(t, to == 300, s.problems() != "", "only a lease that has lapsed is a problem")
					end()
					s.at(to + 8)
					return s.bus.Holding(1).Get(1)
				}
				s.set("limit", "90")
				assert.EqualValues(t, factorySetting, limitAfter(1, 10))
				assert.EqualValues(t, 5, limitAfter(20, 300))
				assert.EqualValues(t, 5, limitAfter(400, 410))
				assert.Empty(t, s.problems())
			})
		})
	}
}

func TestAfterAMereReconnectAFallbackIsWrittenOnlyIfItHasGone(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		hangUp := func() {
			s.behave(func(loopback.Request) loopback.Response {
				s.script = nil
				return loopback.Response{HangUp: true}
			})
			_ = modbus.NewClient(s.State().Links[0].Device, 1).ReadHolding(t.Context(), 0, make([]uint16, 1))
		}
		s.inverter().Poll.Every = time.Hour
		s.reload()
		s.at(20)
		hangUp()
		s.at(40)
		s.expect()
		require.NoError(t, s.bus.Holding(1).Set(1, 100))
		hangUp()
		s.at(60)
		assert.Len(t, s.written(), 1)
	})
}

func TestAStopWritesTheFallbackAfterTheOutputsHaveStopped(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.config.Outputs = []Output{new(outputFunc(func(ctx context.Context, v *View) error {
			<-ctx.Done()
			_, err := v.State().Devices[0].Write(context.Background(), "limit", "70")
			return err
		}))}
		s.reload()
		require.NoError(t, s.Close())
		s.expect("0s 1=70", "0s 1=5")
		assert.Equal(t, poll.WriteNotSent, s.set("limit", "90"))
	})
}

func TestAStopDoesNotWaitLongForASilentDevice(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.behave(asleep)
		require.NoError(t, s.Close())
		assert.Less(t, time.Since(s.began), 5*time.Second)
		assert.Contains(t, s.log(), `level=ERROR msg="the fallback was not delivered`)
	})
}

func TestAReloadDropsNoLease(t *testing.T) {
	kept := []string{"0s 1=90", "10s 1=90", "20s 1=90", "30s 1=5"}
	ended := []string{"0s 1=90", "10s 1=90", "15s 1=5"}
	leaseOf := func(seconds time.Duration) func(*solar) {
		return func(s *solar) {
			s.inverter().Rules["limit"] = Rules{Lease: seconds * time.Second, Fallback: "5", Repeat: 10 * time.Second}
		}
	}
	for name, c := range map[string]struct {
		change func(*solar)
		want   []string
	}{
		"another period":  {func(s *solar) { s.inverter().Poll.Every = time.Minute }, kept},
		"another name":    {func(s *solar) { s.inverter().Name = "roof" }, kept},
		"another timeout": {func(s *solar) { s.config.Links[0].Options.ReplyTimeout = time.Second }, kept},
		"a map read anew": {func(s *solar) { s.inverter().Poll.Map = inverterMap(s.t, 1) }, kept},
		"a longer lease":  {leaseOf(60), kept},
		"a shorter lease": {leaseOf(18), []string{"0s 1=90", "10s 1=90", "18s 1=5"}},
		"a failure": {func(s *solar) {
			leaseOf(18)(s)
			s.inverter().Rules["mode"] = Rules{Lease: time.Minute, Fallback: "0"}
			s.config.Devices[1].Only = []string{"nothing"}
		}, kept},
		"no lease":         {func(s *solar) { s.inverter().Rules = nil }, ended},
		"no link":          {func(s *solar) { s.config = Config{} }, ended},
		"another register": {func(s *solar) { s.inverter().Poll.Map = inverterMap(s.t, 3) }, append(slices.Clone(ended), "15s 3=5")},
		"another unit":     {func(s *solar) { s.inverter().Poll.Unit = 2 }, append(slices.Clone(ended), "15s 1=5 to the meter")},
	} {
		t.Run(name, func(t *testing.T) {
			onSolar(t, repeating, func(t *testing.T, s *solar) {
				s.set("limit", "90")
				s.at(15)
				c.change(s)
				require.Equal(t, name == "a failure", s.Apply(t.Context(), s.config) != nil)
				s.at(600)
				s.expect(c.want...)
			})
		})
	}
}

func TestAnUnlockReachesOnlyItsOwnUnitAndIsNeverShown(t *testing.T) {
	locked := func(d *DeviceConfig) {
		d.Unlock = []Setting{{"password", "6868"}}
		d.Rules["limit"] = Rules{Lease: 30 * time.Second, Fallback: "5", Repeat: 20 * time.Second, Round: true}
		d.Rules["mode"] = Rules{IfChanged: true}
	}
	onSolar(t, locked, func(t *testing.T, s *solar) {
		s.set("limit", "89.6")
		assert.Equal(t, poll.WriteVerified, s.set("mode", "2"))
		assert.Equal(t, poll.WriteNotSent, s.set("password", "1"))
		_, err := s.State().Devices[1].Write(t.Context(), "mode", "7")
		require.NoError(t, err)
		s.at(600)
		s.expect("0s 9=6868", "0s 1=90", "0s 2=7 to the meter", "20s 9=6868", "20s 1=90", "30s 9=6868", "30s 1=5")
		assert.NotContains(t, s.log(), "6868")
	})
}

func TestALeaseOnADeviceThatDescribesItself(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		s := newSolar(t)
		d := s.inverter()
		m := d.Poll.Map
		d.Poll.Map, d.Rules["mode"] = nil, Rules{Lease: time.Minute, Fallback: "-1"}
		d.Discover = new(discoverFunc(func(_ context.Context, _ *linux.Device, c *poll.Config) error {
			time.Sleep(2 * time.Second)
			c.Map = m
			return nil
		}))
		s.start()
		assert.Contains(t, s.problems(), "not known yet")
		s.at(10)
		assert.Contains(t, s.problems(), `Some set-points cannot be taken: device "pv": point "mode": fallback: `)
		assert.Equal(t, poll.WriteNotSent, s.set("mode", "1"))
		assert.Len(t, s.written(), 1)

		s.set("limit", "90")
		delete(d.Rules, "mode")
		s.reload()
		s.at(600)
		s.expect("10s 1=90", "40s 1=5")
		assert.Empty(t, s.problems())
	})
}

func TestRulesThatCannotWorkAreNotApplied(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		for want, spoil := range map[string]func(*Config){
			"not in the writable list": func(c *Config) { c.Devices[0].Writable = nil },
			"above the max":            func(c *Config) { c.Devices[0].Rules["limit"] = Rules{Lease: 1, Fallback: "101"} },
			"which is not shown":       func(c *Config) { c.Devices[0].Unlock = []Setting{{"password", "-1"}} },
			"both have a lease": func(c *Config) {
				c.Devices[1] = c.Devices[0]
				c.Devices[1].Name = "copy"
			},
		} {
			s := newSolar(t)
			spoil(&s.config)
			_, err := Start(t.Context(), s.config, linux.LoopOptions{})
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestAReloadIsRefusedWhileItWouldLeaveASetPointInForce(t *testing.T) {
	onSolar(t, nil, func(t *testing.T, s *solar) {
		s.set("limit", "90")
		s.behave(asleep)
		s.inverter().Rules = nil
		require.ErrorContains(t, s.Apply(t.Context(), s.config), `device "pv", point "limit": its lease cannot end`)
		require.NotEmpty(t, s.problems())
		s.at(20)
		s.written()

		s.behave(nil)
		s.at(29) // before the lease would have ended
		require.EqualValues(t, 5, s.bus.Holding(1).Get(1))
		require.Empty(t, s.problems())
		s.reload()
		require.Equal(t, poll.WriteVerified, s.set("limit", "70"))
		s.at(100)
		require.EqualValues(t, 70, s.bus.Holding(1).Get(1))
	})
}

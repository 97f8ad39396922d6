//go:build linux

package poll_test

import (
	"io"
	"iter"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

const inverterUnit, meterUnit = 1, 2

// The inverter's setup is a write to each of these, in order.
const loginAt, modeAt = 900, 901

var inverterSetup = [][]byte{modbus.AppendWriteRegister(nil, loginAt, 1), modbus.AppendWriteRegister(nil, modeAt, 1)}

// solarBus has an inverter and a meter. Until the inverter has had its setup, it reads as zeros.
type solarBus struct {
	*meter
	t      *testing.T
	poller *poll.Poller

	mu sync.Mutex
	inverterState
}

type inverterState struct {
	asleep, mute bool // mute: it answers nothing else before its setup
	refuses      bool // the second command
	drops        int  // so many of the next reads, and reboots at each

	steps   int // of the setup, since the last reboot
	setups  int // that have begun
	early   int // other writes before the setup
	strays  int // writes that the meter got
	ignored int
}

func newSolarBus(t *testing.T, o linux.Options, start inverterState) *solarBus {
	v := &solarBus{t: t, inverterState: start}
	v.meter = newMeter(t, o, v.answer)
	v.poller = newPoller(t, poll.Options{})
	return v
}

func (v *solarBus) answer(r request) loopback.Response {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case r.unit != inverterUnit:
		if r.isWrite() {
			v.strays++
		}
	case v.asleep:
		v.steps = 0
		v.ignored++
		return loopback.Response{Silent: true}
	case r.isWrite() && r.Start.Offset == loginAt:
		v.steps = max(v.steps, 1)
		v.setups++
	case r.isWrite() && r.Start.Offset == modeAt && v.refuses:
		return exception(r, modbus.IllegalDataValue)
	case r.isWrite() && r.Start.Offset == modeAt:
		v.steps = 2 * min(v.steps, 1)
	case v.steps < 2 && v.mute:
		return loopback.Response{Silent: true}
	case v.steps < 2 && r.isWrite():
		v.early++
	case v.steps < 2 && !v.refuses:
		return loopback.Response{Payload: append([]byte{r.function, byte(2 * r.Count)}, make([]byte, 2*r.Count)...)}
	case v.drops > 0:
		v.drops--
		v.steps = 0
		return loopback.Response{Silent: true}
	}
	return loopback.Response{}
}

func (v *solarBus) change(f func(*inverterState)) inverterState {
	v.mu.Lock()
	defer v.mu.Unlock()
	f(&v.inverterState)
	return v.inverterState
}

func (v *solarBus) state() inverterState { return v.change(func(*inverterState) {}) }

func (v *solarBus) poll(o poll.SetupOptions, every time.Duration) *poll.Device {
	o.Commands = inverterSetup
	return v.pollWith(poll.NewSetup(v.link, inverterUnit, o), every)
}

func (v *solarBus) pollWith(setup *poll.Setup, every time.Duration) *poll.Device {
	list := at(7, 8)
	list[1].Access = points.ReadWrite
	return add(v.t, v.poller, v.link, poll.Config{Unit: inverterUnit, Map: mapOf(v.t, list), Every: every, Setup: setup})
}

func (v *solarBus) pollMeter(every time.Duration) *poll.Device {
	d := add(v.t, v.poller, v.link, poll.Config{Unit: meterUnit, Map: mapOf(v.t, at(7)), Every: every})
	await(v.t, d, "right", isRight)
	return d
}

// watch lets virtual time pass, in which no reading of d may be wrong, and those of steady stay right.
func (v *solarBus) watch(span time.Duration, d *poll.Device, steady ...*poll.Device) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if r := d.Readings(nil)[0]; r.Quality == poll.Good && !isRight(r) {
			v.t.Fatalf("a value from before the setup is good: %v", r.Value)
		}
		for _, other := range steady {
			if r := other.Readings(nil)[0]; !isRight(r) {
				v.t.Fatalf("its neighbour is disturbed: %v", r.Err)
			}
		}
	}
}

func onEachBus(t *testing.T, test func(*testing.T, linux.Options)) {
	for name, protocol := range map[string]proto.Protocol{"rtu": modbus.RTU{}, "tcp": modbus.TCP{}} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				test(t, linux.Options{Protocol: protocol, ReplyTimeout: 300 * time.Millisecond})
			})
		})
	}
}

func TestAnInvertersSleepDoesNotDisturbTheMeter(t *testing.T) {
	for name, mute := range map[string]bool{"zeros before its setup": false, "mute before its setup": true} {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, func(t *testing.T, o linux.Options) {
				v := newSolarBus(t, o, inverterState{asleep: true, mute: mute})
				generation := v.link.Generation()
				d := v.poll(poll.SetupOptions{}, time.Second)
				meter := v.pollMeter(time.Second)
				for range 3 {
					cycles, before := meter.Status().Cycles, v.change(func(s *inverterState) { s.asleep = true })
					v.watch(time.Minute, d, meter)
					require.InDelta(t, 60, meter.Status().Cycles-cycles, 1)
					require.Less(t, v.state().ignored-before.ignored, 30, "timeouts")
					require.ErrorContains(t, d.Readings(nil)[0].Err, "setup command 1")

					v.change(func(s *inverterState) { s.asleep = false })
					v.watch(10*time.Second, d, meter)
					require.True(t, isRight(d.Readings(nil)[0]), d.Readings(nil)[0].Err)
					v.watch(time.Minute, d, meter, d)
					require.LessOrEqual(t, v.state().setups-before.setups, 2)
				}
				require.Zero(t, v.state().strays)
				require.Equal(t, generation, v.link.Generation())
			})
		})
	}
}

func TestAnInverterSleepsBesideAMeterOnRealLinks(t *testing.T) {
	for name, protocol := range map[string]proto.Protocol{"rtu on a pty": modbus.RTU{}, "tcp": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const every = 50 * time.Millisecond
			v := newSolarBus(t, linux.Options{Protocol: protocol, ReplyTimeout: 400 * time.Millisecond, ProbeEvery: time.Second}, inverterState{asleep: true})
			generation, meter, d := v.link.Generation(), v.pollMeter(every), v.poll(poll.SetupOptions{}, every)
			for _, want := range []func(poll.Reading) bool{isUnreachable, isRight, isUnreachable, isRight} {
				ignored := v.state().ignored
				testrig.Until(t, "the inverter shows its state", func() bool {
					require.True(t, isRight(meter.Readings(nil)[0]))
					now := v.state()
					return want(d.Readings(nil)[0]) && (!now.asleep || now.ignored >= ignored+3)
				})
				v.change(func(s *inverterState) { s.asleep = !s.asleep })
			}
			require.Zero(t, v.state().strays)
			require.Equal(t, generation, v.link.Generation())
		})
	}
}

func TestALostReplyCostsOneSetupAndNoLaterReading(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{})
		d, meter := v.poll(poll.SetupOptions{}, time.Second), v.pollMeter(time.Second)
		v.watch(5*time.Second, d)
		v.change(func(s *inverterState) { s.drops = 1 })
		v.watch(5*time.Second, d, meter)
		require.True(t, isRight(d.Readings(nil)[0]))
		require.Equal(t, 2, v.state().setups)

		v.change(func(s *inverterState) { s.drops = 3 })
		v.watch(10*time.Second, d, meter)
		require.True(t, isRight(d.Readings(nil)[0]))

		for range 100 {
			v.change(func(s *inverterState) { s.drops = 1 })
			v.watch(4*time.Second, d, meter)
			require.True(t, isRight(d.Readings(nil)[0]))
		}
		require.LessOrEqual(t, v.state().setups, 2+3+100)

		v.change(func(s *inverterState) { s.drops = 0 })
		result, err := d.Write(t.Context(), "r8", points.UintValue(8))
		require.NoError(t, err)
		require.Equal(t, poll.WriteVerified, result.Outcome)
		require.Zero(t, v.state().early)
	})
}

// A read that has never worked may be one that the unit ignores, but its silence may be a reboot too.
func TestSilenceAtTheFirstReadBringsTheSetupAgain(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{drops: 1})
		d := v.poll(poll.SetupOptions{}, time.Second)
		v.watch(10*time.Second, d)
		require.True(t, isRight(d.Readings(nil)[0]))
	})
}

func TestAWriteFollowsTheSetup(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{asleep: true})
		d := v.poll(poll.SetupOptions{}, time.Second)
		result, err := d.Write(t.Context(), "r8", points.UintValue(8))
		require.ErrorContains(t, err, "setup command 1")
		require.Equal(t, poll.WriteNotSent, result.Outcome)

		v.change(func(s *inverterState) { s.asleep = false })
		_, err = d.Write(t.Context(), "r8", points.UintValue(8))
		require.NoError(t, err)

		// This write comes while the poll that will show the reboot is on the wire.
		v.watch(5*time.Second, d)
		v.change(func(s *inverterState) { s.drops = 1 })
		testrig.Until(t, "it has rebooted", func() bool { return v.state().drops == 0 })
		_, err = d.Write(t.Context(), "r8", points.UintValue(8))
		require.NoError(t, err)
		require.Zero(t, v.state().early)
	})
}

func TestARefusedSetupFailsOnlyAStrictDevice(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{refuses: true})
		refused := make(chan int, 10)
		lenient := v.poll(poll.SetupOptions{Refused: func(i int, _ error) { refused <- i }}, time.Second)
		strict := v.poll(poll.SetupOptions{Strict: true}, time.Second)
		await(t, lenient, "right", isRight)
		v.watch(time.Minute, strict, lenient)
		require.Len(t, refused, 1)
		require.Equal(t, 1, <-refused)
		require.ErrorContains(t, strict.Readings(nil)[0].Err, "setup command 2")
		require.LessOrEqual(t, v.state().setups, 2+10+2)
		result, _ := strict.Write(t.Context(), "r8", points.UintValue(8))
		require.Equal(t, poll.WriteNotSent, result.Outcome)

		v.change(func(s *inverterState) { s.refuses = false })
		v.watch(32*time.Second, strict)
		require.True(t, isRight(strict.Readings(nil)[0]))
	})
}

func TestEachReconnectBringsOneSetup(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{})
		shared := poll.NewSetup(v.link, inverterUnit, poll.SetupOptions{Commands: inverterSetup[:1]})
		own := poll.SetupOptions{Commands: inverterSetup[1:]}
		d, twin := v.pollWith(shared.Then(own), time.Second), v.pollWith(shared.Then(own), time.Second)
		time.Sleep(250 * time.Millisecond)
		for n := range 30 { // as with a device that closes idle connections
			v.watch(2*time.Second, d, d, twin)
			require.Equal(t, n+1, v.change(func(s *inverterState) { s.steps = 0 }).setups)
			require.NoError(t, v.link.Recover())
		}
	})
}

func TestAConnectionForEachCommandBringsNoFurtherSetup(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		o.Quirks.ConnectionPerCommand = true
		v := &solarBus{t: t, meter: &meter{}}
		v.script = v.answer
		peer := testrig.Serve(t, loopback.Options{Protocol: o.Protocol, Link: loopback.TCP, Handler: v.handle})
		v.link = testrig.Open(t, peer.Address(), o)
		v.poller = newPoller(t, poll.Options{})
		d := v.poll(poll.SetupOptions{}, time.Second)
		await(t, d, "right", isRight)
		v.watch(time.Minute, d, d)
		require.Equal(t, 1, v.state().setups)
	})
}

func TestAReadThatIsAlwaysIgnoredBringsNoSteadySetups(t *testing.T) {
	onEachBus(t, func(t *testing.T, o linux.Options) {
		v := newSolarBus(t, o, inverterState{})
		v.setScript(func(r request) loopback.Response {
			if !r.isWrite() && r.touches(40) {
				return loopback.Response{Silent: true}
			}
			return v.answer(r)
		})
		setup := poll.NewSetup(v.link, inverterUnit, poll.SetupOptions{Commands: inverterSetup})
		d := add(t, v.poller, v.link, poll.Config{Map: mapOf(t, at(run(1, 100, 1)...)), Setup: setup})
		await(t, d, "right or refused", func(r poll.Reading) bool { return isRight(r) || r.Point.Name == "r40" && r.Quality == poll.Refused })
		learnt := v.state().setups
		require.Less(t, learnt, 20)
		v.watch(5*time.Minute, d, d)
		require.Equal(t, learnt, v.state().setups)
	})
}

// Such a unit needs ConnectionPerCommand. Without that, its cycles must still end.
func TestAUnitThatHangsUpAfterEachReplyIsNotSetUpForEver(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	t.Cleanup(func() { listener.Close() })
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request := make([]byte, 12)
			if _, err := io.ReadFull(conn, request); err == nil && request[7] == 6 {
				_, _ = conn.Write(request)
			}
			conn.Close()
		}
	})
	link := testrig.Open(t, listener.Addr().String(), linux.Options{Protocol: modbus.TCP{}, Window: 2, MinBackoff: time.Millisecond})
	setup := poll.NewSetup(link, 1, poll.SetupOptions{Commands: inverterSetup[:1]})
	d := add(t, newPoller(t, poll.Options{}), link, poll.Config{Map: mapOf(t, at(7)), Every: poll.BackToBack, Setup: setup})
	awaitCycles(t, d, 3)
	require.True(t, isUnreachable(d.Readings(nil)[0]))
}

func TestASetupIsForItsOwnUnit(t *testing.T) {
	link := quietLink(t, linux.Auto)
	c := poll.Config{Unit: 2, Map: mapOf(t, at(7)), Setup: poll.NewSetup(link, 1, poll.SetupOptions{})}
	_, err := newPoller(t, poll.Options{}).Add(link, c)
	require.ErrorIs(t, err, core.ErrInvalid)
}

func TestASteadyPollWithASetupAllocatesNothing(t *testing.T) {
	link := quietLink(t, linux.Auto)
	p, setup := newPoller(t, poll.Options{EveryReading: true}), poll.NewSetup(link, 1, poll.SetupOptions{Commands: inverterSetup})
	d := add(t, p, link, poll.Config{Map: mapOf(t, at(7)), Every: poll.BackToBack, Setup: setup})
	next, stop := iter.Pull2(p.Updates(t.Context()))
	defer stop()
	for d.Status().Cycles < 20 {
		next()
	}
	testalloc.None(t, 100, "a cycle", func() { next() })
	require.True(t, slices.ContainsFunc(d.Readings(nil), isRight))
}

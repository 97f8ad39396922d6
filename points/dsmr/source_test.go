//go:build linux

package dsmr

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/p1"
)

type deaf struct{}

func (deaf) Next(in []byte, _ *loopback.Request) (int, bool)        { return len(in), false }
func (deaf) Answer(dst []byte, _ loopback.Request, _ []byte) []byte { return dst }

// bench is a meter that the test speaks for, on virtual time.
type bench struct {
	*testing.T
	peer   *loopback.Device
	link   *linux.Device
	poller *poll.Poller
	device *poll.Device
}

func onBench(t *testing.T, o poll.Options, test func(*bench)) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := &bench{T: t, poller: poll.New(o)}
		defer b.poller.Close()
		b.peer = testrig.Serve(t, loopback.Options{Protocol: p1.Protocol{}, NewResponder: func() loopback.Responder { return deaf{} }})
		b.link = testrig.Open(t, b.peer.Address(), linux.Options{Protocol: p1.Protocol{}})
		b.device = b.add()
		b.pass(time.Second)
		test(b)
	})
}

func (b *bench) add() *poll.Device {
	d, err := b.poller.Add(b.link, poll.Config{Source: Meter{}.NewSource(b.link)})
	require.NoError(b, err)
	return d
}

func (b *bench) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (b *bench) send(input []byte, then time.Duration) {
	require.NoError(b, b.peer.Push(b.Context(), input))
	b.pass(then)
}

func withPower(version, kW int) []byte {
	return telegram(fmt.Sprintf("1-3:0.2.8(%d) 1-0:1.7.0(%d*kW)", version, kW))
}

func (b *bench) power() poll.Reading {
	r, err := b.device.Reading("power_import")
	require.NoError(b, err)
	return r
}

func (b *bench) requirePower(want string) {
	b.Helper()
	if r := b.power(); r.Quality == poll.Good {
		require.Equal(b, want, r.Value.String())
	} else {
		require.Equal(b, want, r.Quality.String())
	}
}

// follow collects the powers that a log is given.
func (b *bench) follow() (wait func() []string) {
	done := make(chan []string)
	go func() {
		ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
		defer cancel()
		var log []string
		for _, readings := range b.poller.Updates(ctx) {
			log = append(log, readings[len(readings)-1].Value.String())
		}
		done <- log
	}()
	return func() []string { return <-done }
}

func TestEveryTelegramIsOneCycleFromTheFirst(t *testing.T) {
	onBench(t, poll.Options{EveryReading: true, Cycles: 3}, func(b *bench) {
		log := b.follow()
		b.send(withPower(50, 1), time.Second)
		b.send(withPower(50, 2), time.Second)
		b.send(withPower(50, 3), 0)
		sent := time.Now()
		require.Equal(b, []string{"1", "2", "3"}, log())
		require.Less(b, time.Since(sent), 10*time.Millisecond)
	})
}

func TestSilenceGoesByTheMetersInterval(t *testing.T) {
	for version, interval := range map[int]time.Duration{50: time.Second, 42: 10 * time.Second} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			onBench(t, poll.Options{}, func(b *bench) {
				b.send(withPower(version, 1), 2*interval+2*time.Second)
				b.requirePower("1")
				require.Equal(b, interval, b.power().Period)
				b.pass(time.Second)
				b.requirePower("unreachable")
				require.ErrorContains(b, b.power().Err, "no telegram came")
				b.send(withPower(version, 2), time.Second)
				b.requirePower("2")
			})
		})
	}
}

func TestIntervalFollowsAMeterThatKeepsAnotherPace(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		for _, gap := range []time.Duration{10 * time.Second, time.Second} {
			for range 6 {
				b.send(withPower(50, 1), gap)
			}
			b.requirePower("1")
			require.Equal(b, gap, b.power().Period)
		}
	})
}

func TestDamagedTelegramGivesNothingAndIsCounted(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		b.send(withPower(50, 1), time.Second)
		damaged := []byte(strings.Replace(string(withPower(50, 1)), "(1*", "(9*", 1))
		b.send(damaged, time.Second)
		b.requirePower("1")
		for range 8 {
			b.send(damaged, time.Second)
		}
		b.requirePower("unreachable")
		require.ErrorContains(b, b.power().Err, "wrong checksum")
		require.EqualValues(b, 9, b.link.Snapshot().Damaged)
	})
}

func TestOnlyTheNewestOfABurstIsGiven(t *testing.T) {
	onBench(t, poll.Options{EveryReading: true, Cycles: 2}, func(b *bench) {
		log := b.follow()
		b.send(withPower(50, 1), 3*time.Second)
		for kW := 2; kW <= 4; kW++ {
			b.send(withPower(50, kW), 20*time.Millisecond)
		}
		require.Equal(b, []string{"1", "4"}, log())
	})
}

// sentAt returns a telegram of version 5 whose clock and power both show some seconds.
func sentAt(seconds int) []byte {
	return telegram(fmt.Sprintf("1-3:0.2.8(50) 0-0:1.0.0(2701021200%02dW) 1-0:1.7.0(%[1]d*kW)", seconds))
}

func TestTelegramThatABridgeHasKeptIsNotGiven(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		b.send(sentAt(0), 20*time.Second)
		b.send(sentAt(1), 500*time.Millisecond)
		b.requirePower("unreachable")
		b.send(sentAt(2), 10*time.Second)
		b.send(sentAt(3), 500*time.Millisecond)
		b.requirePower("unreachable")
		b.send(sentAt(31), 500*time.Millisecond)
		b.requirePower("31")
	})
}

func TestClockThatLostTimeInASilenceCostsOnlyAFewTelegrams(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		b.send(sentAt(0), 50*time.Second)
		for seconds := 10; seconds <= 16; seconds++ {
			b.send(sentAt(seconds), time.Second)
		}
		b.requirePower("16")
	})
}

func TestClockThatStandsStillOrGoesBackCostsNoTelegram(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		for _, seconds := range []int{30, 30, 10} {
			b.send(sentAt(seconds), time.Second)
			b.requirePower(fmt.Sprint(seconds))
			b.pass(20 * time.Second)
		}
	})
}

func TestSilentLinkGetsAdviceAndIsReopened(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		b.pass(30 * time.Second)
		require.ErrorContains(b, b.device.Status().SourceErr, "request line")
		require.Zero(b, b.link.Reconnects())
		b.pass(time.Minute)
		require.EqualValues(b, 1, b.link.Reconnects())
		b.send(withPower(50, 1), time.Second)
		b.requirePower("1")
	})
}

func TestGarbageSoonGetsAdvice(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		for range 4 {
			b.send([]byte(strings.Repeat("\x80\xf8\x00x", 32)), time.Second)
		}
		require.ErrorContains(b, b.device.Status().SourceErr, "not text; DSMR 4 and 5")
	})
}

func TestLostLinkIsTheCauseAndItsReturnIsHeard(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		b.send(withPower(42, 1), time.Second)
		b.peer.Vanish()
		b.pass(2 * time.Second)
		b.requirePower("unreachable")
		require.ErrorIs(b, b.power().Err, core.ErrLinkDown)
		require.NoError(b, b.peer.Return())
		require.NoError(b, b.link.WaitReady(b.Context()))
		b.pass(time.Second)
		b.send(withPower(42, 2), time.Second)
		b.requirePower("2")
	})
}

func TestTwoDevicesOnALinkBothGetEveryTelegram(t *testing.T) {
	onBench(t, poll.Options{}, func(b *bench) {
		second := b.add()
		b.pass(time.Second)
		for kW := range 3 {
			b.send(withPower(50, kW), time.Second)
		}
		require.EqualValues(b, 3, b.device.Status().Cycles)
		require.EqualValues(b, 3, second.Status().Cycles)
	})
}

func TestOtherLinkIsRefused(t *testing.T) {
	source := Meter{}.NewSource(nil)
	require.NoError(t, poll.Check(p1.Protocol{}, poll.Config{Source: source}))
	require.ErrorIs(t, source.Read(t.Context(), nil, nil), core.ErrInvalid)
}

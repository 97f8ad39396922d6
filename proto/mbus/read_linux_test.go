package mbus_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/mbus"
)

// rig is a bus and its master, with default settings.
type rig struct {
	*testing.T
	peer     *loopback.Device
	dev      *linux.Device
	readers  map[mbus.Address]*mbus.Reader
	readouts atomic.Uint32
}

func newRig(t *testing.T, o loopback.Options) *rig {
	o.Protocol = mbus.Protocol{}
	r := &rig{T: t, peer: testrig.Serve(t, o), readers: map[mbus.Address]*mbus.Reader{}}
	where := r.peer.Address()
	if o.Link == loopback.PTY {
		where += "?baud=2400&parity=even"
	}
	r.dev = testrig.Open(t, where, linux.Options{Protocol: mbus.Protocol{}})
	return r
}

func (r *rig) install(meters ...loopback.Meter) { require.NoError(r, r.peer.SetMeters(meters...)) }

// meter has telegrams that each give their own number as the VIF, and the readout's as the value.
func (r *rig) meter(unit uint8, telegrams int) loopback.Meter {
	m := loopback.NewMeter(unit)
	m.Readout = func() (all [][]byte) {
		readout := r.readouts.Add(1)
		for n := range telegrams {
			all = append(all, append(binary.LittleEndian.AppendUint32([]byte{0x04, byte(n)}, readout), 0x1F))
		}
		all[telegrams-1][6] = 0x0F
		return all
	}
	return m
}

func (r *rig) readout(a mbus.Address) ([]mbus.Telegram, error) {
	if r.readers[a] == nil {
		r.readers[a] = &mbus.Reader{Address: a}
	}
	return r.readers[a].Read(r.Context(), r.dev)
}

// read fails the test unless a meter that rig.meter made gives a right readout or an error.
func (r *rig) read(a mbus.Address, want mbus.Identity, telegrams int) error {
	before := r.readouts.Load()
	got, err := r.readout(a)
	if err != nil {
		require.Nil(r, got)
		return err
	}
	require.Len(r, got, telegrams)
	for n, t := range got {
		require.Equal(r, want, t.Identity)
		require.Equal(r, []byte{byte(n)}, t.Records[0].VIF, "the order")
		require.Equal(r, got[0].Records[0].Data, t.Records[0].Data, "one readout")
		require.Greater(r, binary.LittleEndian.Uint32(t.Records[0].Data), before, "a fresh one")
	}
	return nil
}

var addressings = map[string]func(loopback.Meter) mbus.Address{
	"primary":   func(m loopback.Meter) mbus.Address { return mbus.Address{Unit: m.Unit} },
	"secondary": func(m loopback.Meter) mbus.Address { return mbus.Address{ID: m.ID.String()} },
}

func eachAddressing(t *testing.T, test func(*testing.T, func(loopback.Meter) mbus.Address)) {
	for name, addressOf := range addressings {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) { test(t, addressOf) })
		})
	}
}

func isSelection(r loopback.Request) bool { return len(r.Payload) == 10 }

func TestReadFromTwoGoroutinesOnRealLinks(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, link := range testrig.Links {
			peer := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}, Link: link, Faults: loopback.Faults{Duplicate: 0.3, Stale: 0.3}})
			dev := testrig.Open(t, peer.Address(), linux.Options{Protocol: mbus.Protocol{}, Backend: b, ReplyTimeout: testrig.Patience})
			var readers sync.WaitGroup
			for unit, telegrams := range map[uint8]int{1: 3, 2: 1} {
				readers.Go(func() {
					m := loopback.NewMeter(unit)
					for _, a := range []mbus.Address{{Unit: unit}, m.Address(), {ID: m.ID.String()}} {
						got, err := (&mbus.Reader{Address: a}).Read(testrig.Context(t), dev)
						if assert.NoError(t, err) && assert.Len(t, got, telegrams) {
							assert.Equal(t, m.Identity, got[0].Identity)
						}
					}
				})
			}
			readers.Wait()
			require.Zero(t, dev.Snapshot().Fences)
		}
	})
}

func TestFaultsGiveNoWrongReadout(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				dice := rand.New(rand.NewPCG(seed, 0))
				rate := func() float64 { return []float64{0, 0.03, 0.15}[dice.IntN(3)] }
				r := newRig(t, loopback.Options{
					Link: []loopback.Link{loopback.TCP, loopback.PTY}[seed%2], Seed: seed, LateBy: time.Duration(1+dice.IntN(8000)) * time.Millisecond,
					Faults: loopback.Faults{Drop: rate(), Late: rate(), Duplicate: rate(), Corrupt: rate(), Stale: rate(), Split: rate(), Disconnect: rate() / 4},
				})
				meters := []loopback.Meter{r.meter(1, 1), r.meter(2, 2), r.meter(3, 3), r.meter(4, 4)}
				r.install(meters[:3]...)
				read := func(m loopback.Meter) error {
					if int(m.Unit) <= int(seed%5) {
						return r.read(m.Address(), m.Identity, int(m.Unit))
					}
					return r.read(mbus.Address{Unit: m.Unit}, m.Identity, int(m.Unit))
				}
				for range 80 {
					_ = read(meters[dice.IntN(4)])
				}
				require.NoError(t, r.peer.SetFaults(loopback.Faults{}))
				time.Sleep(time.Minute)
				for round := range 5 {
					for _, m := range meters {
						err := read(m)
						require.True(t, round < 3 || (err == nil) == (m.Unit != 4), "unit %d on a sound bus: %v", m.Unit, err)
					}
				}
			})
		})
	}
}

func TestAbsentMeterLeavesItsNeighboursAlone(t *testing.T) {
	eachAddressing(t, func(t *testing.T, addressOf func(loopback.Meter) mbus.Address) {
		r := newRig(t, loopback.Options{Link: loopback.PTY})
		there, absent := r.meter(1, 2), r.meter(9, 1)
		r.install(there)
		generation := r.dev.Generation()
		for range 4 {
			began := time.Now()
			require.NoError(t, r.read(addressOf(there), there.Identity, 2))
			require.Less(t, time.Since(began), 2500*time.Millisecond, "a hold, a timeout and a fence")
			for range 8 {
				require.Error(t, r.read(addressOf(absent), absent.Identity, 1))
			}
		}
		s := r.dev.Snapshot()
		require.Equal(t, generation, r.dev.Generation(), "the link was reopened")
		require.Zero(t, s.Forgiven)
		for _, u := range s.Units {
			require.Equal(t, u.Unit == absent.Unit, u.Dead, "unit %d", u.Unit)
		}
	})
}

func TestAbsentSecondaryAddressLeavesThoseBesideAPrimaryOneAlone(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		one, two := r.meter(1, 1), r.meter(2, 1)
		r.install(one, two)
		require.NoError(t, r.read(mbus.Address{Unit: 1}, one.Identity, 1))
		for range 4 {
			require.ErrorIs(t, r.read(mbus.Address{ID: "99999999"}, mbus.Identity{}, 1), core.ErrNoReply)
		}
		require.NoError(t, r.read(two.Address(), two.Identity, 1))
	})
}

func TestBusRecoversAtOnceAfterAnOutage(t *testing.T) {
	eachAddressing(t, func(t *testing.T, addressOf func(loopback.Meter) mbus.Address) {
		r := newRig(t, loopback.Options{})
		meters := []loopback.Meter{r.meter(1, 2), r.meter(2, 2)}
		r.install(meters...)
		for _, m := range meters {
			require.NoError(t, r.read(addressOf(m), m.Identity, 2))
		}
		generation := r.dev.Generation()
		require.NoError(t, r.peer.SetFaults(loopback.Faults{Drop: 1}))
		for n := range 200 {
			require.Error(t, r.read(addressOf(meters[n%2]), mbus.Identity{}, 2))
		}
		require.Greater(t, r.dev.Generation(), generation, "a connection on which nothing answers is reopened")

		require.NoError(t, r.peer.SetFaults(loopback.Faults{}))
		for _, m := range meters {
			require.NoError(t, r.read(addressOf(m), m.Identity, 2))
		}
		require.EqualValues(t, 1, r.dev.Snapshot().Fences)
	})
}

// Each round leaves more requests owed than it strikes out.
func TestBusRecoversSoonAfterLosingOnlyTelegrams(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var well atomic.Bool
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			return loopback.Response{Silent: !well.Load() && !isSelection(q)}
		}})
		m := r.meter(1, 2)
		r.install(m)
		for range 200 {
			require.Error(t, r.read(mbus.Address{ID: "99999999"}, mbus.Identity{}, 2))
			require.Error(t, r.read(mbus.Address{ID: "99999998"}, mbus.Identity{}, 2))
			require.Error(t, r.read(m.Address(), m.Identity, 2))
		}
		well.Store(true)
		fences := r.dev.Snapshot().Fences
		_ = r.read(m.Address(), m.Identity, 2)
		require.NoError(t, r.read(m.Address(), m.Identity, 2))
		require.LessOrEqual(t, r.dev.Snapshot().Fences-fences, uint64(16))
	})
}

// Nothing in an E5 says whose it is. Meter 2 misses its reset, and would repeat its last telegram.
func TestLateAcknowledgementIsNotAnotherMeters(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var deaf atomic.Bool
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if q.Unit == 1 {
				return loopback.Response{Delay: 2500 * time.Millisecond}
			}
			return loopback.Response{Silent: deaf.Swap(false)}
		}})
		slow, m := r.meter(1, 1), r.meter(2, 3)
		r.install(slow, m)
		require.NoError(t, r.read(mbus.Address{Unit: 2}, m.Identity, 3))
		require.ErrorIs(t, r.read(mbus.Address{Unit: 1}, slow.Identity, 1), core.ErrNoReply)
		deaf.Store(true)
		require.NoError(t, r.read(mbus.Address{Unit: 2}, m.Identity, 3))
	})
}

func TestNeighbourThatStaysSelectedIsNotRead(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var spoilt atomic.Bool
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if isSelection(q) && spoilt.Load() {
				return loopback.Response{Payload: []byte{0xE5}}
			}
			return loopback.Response{}
		}})
		one, two := r.meter(1, 2), r.meter(2, 2)
		r.install(one, two)
		require.NoError(t, r.read(one.Address(), one.Identity, 2))
		spoilt.Store(true)
		require.ErrorContains(t, r.read(two.Address(), two.Identity, 2), "is from another meter, 12345001")
	})
}

func TestMeterThatIsReplacedDuringAReadout(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var r *rig
		r = newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if q.Payload[0] == 0x5B {
				other := r.meter(4, 1)
				other.Unit = 1
				r.install(other)
			}
			return loopback.Response{}
		}})
		require.ErrorContains(t, r.read(mbus.Address{Unit: 1}, mbus.Identity{}, 0), "one telegram is from 12345001")
	})
}

func TestTwoMetersAtOneAddress(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		dice := rand.New(rand.NewPCG(1, 0))
		twins := []loopback.Meter{loopback.NewMeter(1), loopback.NewMeter(7)}
		for i := range twins {
			twins[i].Unit = 0
			twins[i].Readout = func() [][]byte { return [][]byte{{0x01, 0x13, byte(dice.IntN(256))}} }
		}
		r.install(twins...)
		for range 1000 {
			_, err := r.readout(mbus.Address{Unit: 0})
			require.ErrorContains(t, err, "two meters")
		}
		require.Greater(t, r.dev.Snapshot().Completed, uint64(1000), "no mixture had the right checksum")

		r.install(twins[0])
		reads := 0
		for err := context.Canceled; err != nil; reads++ {
			_, err = r.readout(mbus.Address{Unit: 0})
		}
		require.LessOrEqual(t, reads, 4)
	})
}

// Of these pairs, a few have a first mixture with the right checksum.
func TestFirstReadoutOfTwoMetersAtOneAddress(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		dice := rand.New(rand.NewPCG(1, 0))
		for unit := range uint8(mbus.MaxUnit) {
			twins := []loopback.Meter{loopback.NewMeter(unit), loopback.NewMeter(unit)}
			for i := range twins {
				value := byte(dice.IntN(256))
				twins[i].ID += mbus.ID(i << 8)
				twins[i].Readout = func() [][]byte {
					value += byte(dice.IntN(4))
					return [][]byte{{0x01, 0x13, value}}
				}
			}
			r.install(twins...)
			_, err := r.readout(mbus.Address{Unit: unit})
			require.Error(t, err, "unit %d", unit)
		}
	})
}

func TestMetersThatAlwaysSayMore(t *testing.T) {
	telegram := func(vif, value byte) []byte { return []byte{0x01, vif, value, 0x1F} }
	for name, c := range map[string]struct {
		nth  func(n int) []byte
		want int
	}{
		"one telegram":            {func(n int) []byte { return telegram(0, byte(n)) }, 1},
		"a cycle of three":        {func(n int) []byte { return telegram(byte(n%3), byte(n)) }, 3},
		"two alike, then another": {func(n int) []byte { return telegram(byte(n%3/2), byte(n)) }, 3},
		"stuck at the third":      {func(n int) []byte { return telegram(byte(min(n, 2)), 0) }, 3},
		"the longest cycle":       {func(n int) []byte { return telegram(byte(n%32), 0) }, 32},
		"an endless log":          {func(n int) []byte { return telegram(byte(min(n, 1)), byte(n)) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				r, m := newRig(t, loopback.Options{}), loopback.NewMeter(1)
				m.Readout = func() (all [][]byte) {
					for n := range 100 {
						all = append(all, c.nth(n))
					}
					return all
				}
				r.install(m)
				got, err := r.readout(mbus.Address{Unit: 1})
				require.Len(t, got, c.want, err)
				if c.want == 0 {
					require.ErrorContains(t, err, "more than 32 telegrams")
				}
			})
		})
	}
}

// deafToResets plays a meter that acknowledges a reset or a selection, and does not act on it.
func deafToResets(t *testing.T) *rig {
	var selected atomic.Bool
	return newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
		if q.Payload[0] == 0x40 || isSelection(q) && selected.Swap(true) {
			return loopback.Response{Payload: []byte{0xE5}}
		}
		return loopback.Response{}
	}})
}

func TestMeterThatIgnoresResetsGivesWholeAndFreshReadouts(t *testing.T) {
	eachAddressing(t, func(t *testing.T, addressOf func(loopback.Meter) mbus.Address) {
		for telegrams := 1; telegrams <= 4; telegrams++ {
			r := deafToResets(t)
			m := r.meter(1, telegrams)
			r.install(m)
			for n := range 9 {
				if n%3 == 0 { // as after a restart
					clear(r.readers)
				}
				require.NoError(t, r.read(addressOf(m), m.Identity, telegrams))
			}
		}
	})
}

func TestCycleHasOneOrderWhereverItIsEntered(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r, m := deafToResets(t), loopback.NewMeter(1)
		m.Readout = func() [][]byte { return [][]byte{{0x01, 1, 0, 0x1F}, {0x01, 2, 0, 0x1F}, {0x01, 3, 0, 0x1F}} }
		r.install(m)
		for range 4 {
			got, err := r.readout(mbus.Address{Unit: 1})
			require.NoError(t, err)
			require.Len(t, got, 3)
			require.Equal(t, []byte{1}, got[0].Records[0].VIF)
		}
	})
}

func TestStrayTelegramDoesNotLengthenAReadout(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var stray atomic.Bool
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if q.Payload[0] == 0x5B && stray.Swap(false) {
				return loopback.Response{Payload: wireBytes("08 01 72 01503412 2d4d 01 04 ff 00 0000 01 13 05 1f")}
			}
			return loopback.Response{}
		}})
		m := r.meter(1, 3)
		r.install(m)
		require.NoError(t, r.read(mbus.Address{Unit: 1}, m.Identity, 3))
		stray.Store(true)
		require.NoError(t, r.read(mbus.Address{Unit: 1}, m.Identity, 3))
	})
}

func TestKnownMeterSendsEachTelegramOnce(t *testing.T) {
	eachAddressing(t, func(t *testing.T, addressOf func(loopback.Meter) mbus.Address) {
		r := newRig(t, loopback.Options{})
		m := r.meter(1, 3)
		r.install(m)
		require.NoError(t, r.read(addressOf(m), m.Identity, 3))
		before := r.dev.Snapshot().Completed
		require.NoError(t, r.read(addressOf(m), m.Identity, 3))
		require.EqualValues(t, 1+3, r.dev.Snapshot().Completed-before)
	})
}

// It has no access count, so only some of its telegrams are alike to the byte.
func TestEndlessMeterWhoseValueChangesNowAndThen(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		var requests atomic.Uint32
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if q.Payload[0] == 0x40 {
				return loopback.Response{}
			}
			return loopback.Response{Payload: append(wireBytes(meter2Fields+"01 13"), byte(requests.Add(1)/3), 0x1F)}
		}})
		got, err := r.readout(mbus.Address{Unit: 2})
		require.NoError(t, err)
		require.Len(t, got, 1)
	})
}

func TestMeterMayTake330BitTimesToAnswer(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		const charTime = 11 * time.Second / 300
		peer := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}, Link: loopback.PTY, Handler: func(loopback.Request) loopback.Response {
			return loopback.Response{Delay: (5+30+1)*charTime + 50*time.Millisecond}
		}})
		dev := testrig.Open(t, peer.Address()+"?baud=300&parity=even", linux.Options{Protocol: mbus.Protocol{}})
		_, err := mbus.Identify(t.Context(), dev, mbus.Address{Unit: 1})
		require.NoError(t, err)
	})
}

func TestMeterThatIgnoresTheFrameCount(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{Handler: func(q loopback.Request) loopback.Response {
			if q.Payload[0] == 0x40 {
				return loopback.Response{}
			}
			return loopback.Response{Payload: wireBytes(meter2Fields + "01 13 05 1f")}
		}})
		got, err := r.readout(mbus.Address{Unit: 2})
		require.NoError(t, err)
		require.Len(t, got, 1)
	})
}

// Some converters pass a frame on only when they have all of it.
func TestLongestFrameComesInTime(t *testing.T) {
	for _, link := range []loopback.Link{loopback.TCP, loopback.PTY} {
		t.Run(string(link), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				r := newRig(t, loopback.Options{Link: link, Handler: func(q loopback.Request) loopback.Response {
					if q.Payload[0] == 0x40 {
						return loopback.Response{}
					}
					return loopback.Response{Delay: 1400 * time.Millisecond}
				}})
				m := loopback.NewMeter(1)
				m.Readout = func() [][]byte { return [][]byte{slices.Repeat([]byte{0x0F}, 240)} }
				r.install(m)
				_, err := r.readout(mbus.Address{Unit: 1})
				require.NoError(t, err)
			})
		})
	}
}

func TestFenceKeepsTheSelectionAndTheFrameCount(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		r.install(r.meter(1, 4))
		do := func(payload string) ([]byte, error) { return r.dev.Do(t.Context(), command(253, payload), nil) }
		for _, payload := range []string{"73 52 01503412 ffff ff ff", "7b"} {
			_, err := do(payload)
			require.NoError(t, err)
		}
		require.NoError(t, r.peer.SetFaults(loopback.Faults{Drop: 1}))
		_, err := do("5b")
		require.ErrorIs(t, err, core.ErrNoReply)
		require.NoError(t, r.peer.SetFaults(loopback.Faults{}))
		_, err = do("5b")
		require.ErrorIs(t, err, core.ErrDoubtful)

		reply, err := do("5b")
		require.NoError(t, err)
		second, err := mbus.ParseTelegram(reply[2:])
		require.NoError(t, err)
		require.Equal(t, []byte{1}, second.Records[0].VIF)
	})
}

func TestTimeoutNamesTheUsualLine(t *testing.T) {
	for settings, hint := range map[string]string{
		"":                       "add ?baud=2400&parity=even",
		"?baud=9600&parity=even": "try baud=2400",
		"?baud=2400&parity=even": "check the meter's address",
	} {
		t.Run(settings, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				peer := testrig.Serve(t, loopback.Options{Protocol: mbus.Protocol{}, Link: loopback.PTY})
				dev := testrig.Open(t, peer.Address()+settings, linux.Options{Protocol: mbus.Protocol{}})
				_, err := (&mbus.Reader{Address: mbus.Address{Unit: 9}}).Read(t.Context(), dev)
				require.ErrorContains(t, err, hint)
			})
		})
	}
}

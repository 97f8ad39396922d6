package mbus_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/mbus"
)

// newFromTheBox returns meters that differ in nothing but their ids, so that their mixtures
// often have the right checksum.
func newFromTheBox(ids ...mbus.ID) (meters []loopback.Meter) {
	for _, id := range ids {
		m := loopback.NewMeter(0)
		m.ID, m.Readout = id, func() [][]byte { return [][]byte{{0x01, 0x13, 0}} }
		meters = append(meters, m)
	}
	return meters
}

func (r *rig) search() (found, unidentified []mbus.ID) {
	for m, err := range mbus.Search(r.Context(), r.dev) {
		if err == nil {
			found = append(found, m.ID)
			continue
		}
		require.ErrorIs(r, err, mbus.ErrUnidentified)
		unidentified = append(unidentified, m.ID)
	}
	return found, unidentified
}

func TestSearchFindsEachMeterAndNoPhantom(t *testing.T) {
	buses := [][]mbus.ID{nil, {0x12345678}, {0x00000000, 0x99999999}, {0x1234567A, 0x1234567C}, {0x10000000, 0x30000000}}
	dice := rand.New(rand.NewPCG(1, 0))
	for range 25 {
		var ids []mbus.ID
		batch := mbus.ID(0x50000000 + dice.IntN(10)<<12)
		for _, n := range dice.Perm(30)[:2+dice.IntN(4)] {
			ids = append(ids, batch+mbus.ID(n/10<<4+n%10))
		}
		buses = append(buses, ids)
	}
	for _, ids := range buses {
		t.Run(fmt.Sprint(ids), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				r := newRig(t, loopback.Options{})
				r.install(newFromTheBox(ids...)...)
				found, unidentified := r.search()
				require.ElementsMatch(t, ids, found)
				require.Empty(t, unidentified)
			})
		})
	}
}

func TestSearchNamesAnIDThatTwoMetersShare(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		heat, water := loopback.NewMeter(1), loopback.NewMeter(2)
		water.ID = heat.ID
		r.install(heat, water, loopback.NewMeter(3))
		found, unidentified := r.search()
		require.Equal(t, []mbus.ID{0x12345003}, found)
		require.Equal(t, []mbus.ID{0x12345001}, unidentified)

		got, err := r.readout(water.Address())
		require.NoError(t, err)
		require.Equal(t, water.Identity, got[0].Identity)
	})
}

func TestSearchGivesUpOnNoise(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{Handler: func(loopback.Request) loopback.Response { return loopback.Response{Payload: []byte{0xC1}} }})
		var last error
		for _, err := range mbus.Search(t.Context(), r.dev) {
			require.Error(t, err)
			last = err
		}
		require.ErrorIs(t, last, mbus.ErrNoisy)
	})
}

func TestIdentify(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		r := newRig(t, loopback.Options{})
		unreadable := loopback.NewMeter(5)
		unreadable.Readout = func() [][]byte { return [][]byte{{0x04, 0x13}} }
		r.install(append(newFromTheBox(0x12345601, 0x12345602), unreadable)...)

		_, err := mbus.Identify(t.Context(), r.dev, mbus.Address{Unit: 4})
		require.ErrorIs(t, err, mbus.ErrAbsent)
		m, err := mbus.Identify(t.Context(), r.dev, mbus.Address{Unit: 5})
		require.NoError(t, err)
		require.Equal(t, mbus.Meter{Identity: unreadable.Identity, Unit: 5}, m)
		for range 100 {
			_, err = mbus.Identify(t.Context(), r.dev, mbus.Address{Unit: 0})
			require.ErrorIs(t, err, mbus.ErrUnidentified)
		}
	})
}

//go:build linux

package p1sim

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points/dsmr"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/p1"
)

func start(t *testing.T, o loopback.Options) *Meter {
	m, err := Start(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func follow(t *testing.T, m *Meter, cycles int) (*linux.Device, *poll.Poller) {
	link := testrig.Open(t, m.Address(), linux.Options{Protocol: p1.Protocol{}})
	poller := poll.New(poll.Options{EveryReading: true, Cycles: cycles})
	t.Cleanup(poller.Close)
	_, err := poller.Add(link, poll.Config{Source: dsmr.Meter{}.NewSource(link)})
	require.NoError(t, err)
	return link, poller
}

func TestMeterIsReadOnEachKindOfLink(t *testing.T) {
	t.Parallel()
	var pollers []*poll.Poller
	for _, kind := range testrig.Links {
		_, poller := follow(t, start(t, loopback.Options{Link: kind}), 1)
		pollers = append(pollers, poller)
	}
	for _, poller := range pollers {
		var count int
		for _, readings := range poller.Updates(testrig.Context(t)) {
			for _, r := range readings {
				require.Equal(t, poll.Good, r.Quality, r.Point.Name)
				require.NotContains(t, r.Point.Name, "obis")
				count++
			}
		}
		require.Equal(t, 26, count)
	}
}

func TestFaultsGiveNoWrongValue(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)))
		faults := loopback.Faults{Drop: 0.1, Late: 0.1, Duplicate: 0.1, Corrupt: 0.1, Stale: 0.1, Split: 0.1, Disconnect: 0.02}
		link, poller := follow(t, start(t, loopback.Options{Faults: faults}), 300)
		totals := map[string][]float64{}
		for _, readings := range poller.Updates(t.Context()) {
			if readings[1].Quality != poll.Good {
				continue
			}
			sent, err := time.Parse(time.RFC3339, readings[1].Value.String())
			require.NoError(t, err)
			require.Less(t, time.Since(sent), 4*time.Second)
			for _, r := range readings {
				require.Equal(t, poll.Good, r.Quality, r.Point.Name)
				totals[r.Point.Name] = append(totals[r.Point.Name], r.Value.Float64())
				if r.Point.Name == "energy_import_t2" {
					_, want := loadAt(sent)
					require.InDelta(t, want, r.Value.Float64(), 0.0006)
				}
			}
		}
		for _, name := range []string{"energy_import_t2", "gas_1"} {
			require.Greater(t, len(totals[name]), 250)
			require.Greater(t, totals[name][250], totals[name][0])
		}
		require.Greater(t, link.Snapshot().Damaged, uint64(30))
		require.NotZero(t, link.Reconnects())
	})
}

func TestPTYThatNobodyReadsKeepsOnlyTheLatestTelegram(t *testing.T) {
	t.Parallel()
	sent := make(chan struct{}, 64)
	m := start(t, loopback.Options{Link: loopback.PTY, NewTap: func() (_, _ func([]byte)) {
		return func([]byte) {}, func([]byte) { sent <- struct{}{} }
	}})
	for range 3 {
		testrig.Next(t, sent)
	}
	port, err := unix.Open(strings.TrimPrefix(m.Address(), "serial://"), unix.O_RDONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer unix.Close(port)
	waiting := make([]byte, 4096)
	n, err := unix.Read(port, waiting)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(waiting[:n]), "/SIM5"))
}

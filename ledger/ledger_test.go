package ledger_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/ledger"
)

var balanced = ledger.Books{
	Queued: 28, Accepted: 15, Rejected: 6, Pending: 7, Completed: 1, TimedOut: 2, Cancelled: 3, Failed: 4, Live: 5,
}

func TestCheckSeesAnyFigureOffByOne(t *testing.T) {
	b := balanced
	require.NoError(t, b.Check())
	for _, figure := range []*uint64{
		&b.Queued, &b.Accepted, &b.Rejected, &b.Pending, &b.Completed, &b.TimedOut, &b.Cancelled, &b.Failed, &b.Live,
	} {
		*figure++
		require.ErrorContains(t, b.Check(), "do not balance")
		*figure--
	}
}

func durations(r *rapid.T, least int) []time.Duration {
	one := rapid.Map(rapid.Int64Range(1024, int64(2*time.Minute)), func(n int64) time.Duration { return time.Duration(n) })
	return rapid.SliceOfN(one, least, 50).Draw(r, "durations")
}

func recorded(all []time.Duration) (l ledger.Ledger) {
	for _, d := range all {
		l.Latency.Record(d)
	}
	return l
}

func TestHistogramAgreesWithTheValues(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		all := slices.Sorted(slices.Values(durations(r, 1)))
		h := recorded(all).Latency

		q := rapid.Float64Range(0, 1).Draw(r, "q")
		exact := all[max(int(math.Ceil(q*float64(len(all)))), 1)-1]
		require.InEpsilon(r, exact, h.Quantile(q), 1.0/8)

		bound := time.Duration(1) << rapid.IntRange(7, 36).Draw(r, "bound")
		below, _ := slices.BinarySearch(all, bound)
		require.EqualValues(r, below, h.CountBelow(bound))

		var sum time.Duration
		for _, d := range all {
			sum += d
		}
		require.InEpsilon(r, sum.Seconds(), h.SumSeconds(), 1e-9)
		require.EqualValues(r, len(all), h.Count())
	})
}

func TestHistogramTakesExtremes(t *testing.T) {
	var h ledger.Histogram
	require.Zero(t, h.Quantile(0.5))
	h.Record(-time.Second)
	h.Record(math.MaxInt64)
	require.Less(t, h.Quantile(0), time.Microsecond)
	require.Greater(t, h.Quantile(1), 2*time.Minute)
}

func TestAddAndCopyTo(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		first, second := durations(r, 0), durations(r, 0)
		a, b, both := recorded(first), recorded(second), recorded(slices.Concat(first, second))
		b.Books, b.Strays = balanced, ledger.Strays{Late: 1, Duplicate: 2, Stale: 3, Unknown: 4}
		both.Books, both.Strays = b.Books, b.Strays

		a.Add(&b)
		require.Equal(r, both, a)
		b.CopyTo(&a)
		require.Equal(r, b, a)
	})
}

func TestSharedGivesBackWhatWasPutIn(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var shared ledger.Shared
		var got ledger.Ledger
		shared.Load(&got, 0)
		require.Zero(r, got)

		latencies := append(durations(r, 0), -time.Second, time.Hour)
		want := recorded(latencies)
		want.Books, want.Strays = balanced, ledger.Strays{Late: 1, Duplicate: 2, Stale: 3, Unknown: 4}
		for _, d := range latencies {
			shared.Record(d)
		}
		shared.SetBooks(&want.Books)
		shared.SetStrays(&want.Strays)
		want.Queued += 2
		want.Pending += 2
		shared.Load(&got, want.Queued)
		require.Equal(r, want, got)
	})
}

package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/bench/internal/stats"
)

// ranks returns 1 to n, out of order.
func ranks(n int) (values []float64) {
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		values = append(values, float64(i+1))
	}
	return values
}

func TestMedian(t *testing.T) {
	assert.Equal(t, 1.0, stats.Median(ranks(1)))
	assert.Equal(t, 3.0, stats.Median(ranks(5)))
	assert.Equal(t, 3.5, stats.Median(ranks(6)))
}

func TestPercentile(t *testing.T) {
	assert.Equal(t, 1980.0, stats.Percentile(ranks(2000), 99))
	assert.Equal(t, 10.0, stats.Percentile(ranks(10), 99))
	assert.Equal(t, 5.0, stats.Percentile(ranks(10), 50))
	assert.Equal(t, 1.0, stats.Percentile(ranks(10), 0))
}

func TestRatiosCancelWhatARoundDoesToBoth(t *testing.T) {
	assert.Equal(t, []float64{2, 2, 2}, stats.Ratios([]float64{200, 2, 20}, []float64{100, 1, 10}))
}

func TestTheIntervalHasTheRanksOfTheSignTest(t *testing.T) {
	for n, rank := range map[int]int{6: 1, 8: 1, 9: 2, 12: 3, 15: 4, 40: 14, 100: 40, 2000: 956} {
		low, high, ok := stats.Interval(ranks(n))
		assert.True(t, ok)
		assert.Equal(t, []int{rank, n + 1 - rank}, []int{int(low), int(high)}, "of %d values", n)
	}
}

func TestFiveValuesGiveNoInterval(t *testing.T) {
	for n := range 6 {
		_, _, ok := stats.Interval(ranks(n))
		assert.False(t, ok, "%d values", n)
	}
}

func TestTheIntervalHoldsTheMedianOfALongTail(t *testing.T) {
	const trials = 4000
	dice, values := rand.New(rand.NewPCG(3, 4)), make([]float64, 40)
	var held float64
	for range trials {
		for i := range values {
			values[i] = math.Exp(3 * dice.NormFloat64()) // whose median is 1
		}
		if low, high, _ := stats.Interval(values); low <= 1 && 1 <= high {
			held++
		}
	}
	assert.InDelta(t, 0.96, held/trials, 0.01)
}

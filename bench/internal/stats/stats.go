// Package stats summarises repeated measurements. It assumes nothing of their
// distribution, since timings have long tails.
package stats

import (
	"math"
	"slices"
)

// Median returns the middle of values, which must not be empty.
func Median(values []float64) float64 {
	v := slices.Sorted(slices.Values(values))
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

// Percentile returns the least of values that p percent of them do not exceed. There
// must be at least one.
func Percentile(values []float64, p int) float64 {
	v := slices.Sorted(slices.Values(values))
	return v[max((p*len(v)+99)/100, 1)-1]
}

// Ratios divides each of a by the one of b from the same round.
func Ratios(a, b []float64) []float64 {
	ratios := make([]float64, len(a))
	for i := range ratios {
		ratios[i] = a[i] / b[i]
	}
	return ratios
}

// Interval returns a range that holds the true median with a confidence of at least
// 95%. With fewer than six values there is none.
//
// Each value falls below the true median with a probability of one half. So the range
// leaves out as many at each end as the binomial distribution allows.
func Interval(values []float64) (low, high float64, ok bool) {
	v := slices.Sorted(slices.Values(values))
	var tail float64
	for k := range v {
		if tail += chanceOfHeads(k, len(v)); tail > 0.025 {
			break
		}
		low, high, ok = v[k], v[len(v)-1-k], true
	}
	return low, high, ok
}

// chanceOfHeads is the probability of exactly k heads in n tosses of a fair coin.
func chanceOfHeads(k, n int) float64 {
	return math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
}

func logFactorial(n int) float64 {
	l, _ := math.Lgamma(float64(n + 1))
	return l
}

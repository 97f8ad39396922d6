package ledger

import (
	"math"
	"math/bits"
	"time"
)

// Durations are counted in grains of 128 ns. Each doubling is cut into eight
// buckets, so above a microsecond none is wider than an eighth of its values.
const (
	grainBits = 7
	stepBits  = 3
	steps     = 1 << stepBits
	buckets   = 28 * steps // up to 137 s; the last also takes all beyond
)

// Histogram counts durations in fixed memory. The zero value is empty.
type Histogram struct {
	count  uint64
	sum    float64 // nanoseconds; an integer would wrap within a busy device's life
	lo, hi int     // every bucket outside [lo, hi) is zero
	counts [buckets]uint64
}

// bucketOf needs a duration that is not negative.
func bucketOf(d time.Duration) uint {
	grains := uint64(d) >> grainBits
	shift := uint(bits.Len64(grains|steps)-stepBits-1) % 64
	return min(shift*steps+uint(grains>>shift), buckets-1)
}

// floorOf is the shortest duration that falls in bucket i.
func floorOf(i int) time.Duration {
	shift := max(i/steps-1, 0)
	return time.Duration(i-shift*steps) << (shift + grainBits)
}

// Record counts one duration. A negative one counts as zero.
func (h *Histogram) Record(d time.Duration) {
	d = max(d, 0)
	h.addToBucket(int(bucketOf(d)), 1)
	h.sum += float64(d)
}

func (h *Histogram) addToBucket(i int, n uint64) {
	h.cover(i, i+1)
	h.counts[i] += n
	h.count += n
}

// Count is the number of durations recorded.
func (h *Histogram) Count() uint64 { return h.count }

// SumSeconds is the sum of the durations recorded.
func (h *Histogram) SumSeconds() float64 { return h.sum / float64(time.Second) }

// Quantile estimates the duration that a share q, from 0 to 1, of those
// recorded do not exceed. From 1 µs to 137 s it errs by at most an eighth.
// It is zero for an empty histogram.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := max(math.Ceil(min(q, 1)*float64(h.count)), 1)
	for i := h.lo; i < h.hi; i++ {
		n := float64(h.counts[i])
		if rank <= n {
			width := float64(floorOf(i+1) - floorOf(i))
			return floorOf(i) + time.Duration(width*(rank-0.5)/n)
		}
		rank -= n
	}
	return 0
}

// CountBelow is the number of durations in the buckets that lie wholly below
// d. It is exact where d is a power of two of nanoseconds, from 2^7 to 2^36.
func (h *Histogram) CountBelow(d time.Duration) uint64 {
	var n uint64
	for _, c := range h.counts[:bucketOf(max(d, 0))] {
		n += c
	}
	return n
}

// cover widens the range in use to take in [lo, hi).
func (h *Histogram) cover(lo, hi int) {
	if h.count == 0 {
		h.lo = lo
	}
	h.lo, h.hi = min(h.lo, lo), max(h.hi, hi)
}

func (h *Histogram) add(o *Histogram) {
	if o.count == 0 {
		return
	}
	h.cover(o.lo, o.hi)
	for i := o.lo; i < o.hi; i++ {
		h.counts[i] += o.counts[i]
	}
	h.count += o.count
	h.sum += o.sum
}

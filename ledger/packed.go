package ledger

// fewBuckets is room for latencies of which the longest is up to 64 times the shortest.
const fewBuckets = 6 * steps

// Packed is a copy of a [Ledger] that has memory only for the latency buckets in use.
// It is only for runtimes. The zero value is a copy of an empty ledger.
type Packed struct {
	books  Books
	strays Strays
	count  uint64
	sum    float64
	lo     int
	counts []uint64 // from bucket lo on
}

// Pack makes p a copy of l. It allocates at the first call, and once more in p's life if
// the latencies come to be far apart.
func (p *Packed) Pack(l *Ledger) {
	h := &l.Latency
	used := h.counts[h.lo:h.hi]
	switch {
	case len(used) > max(cap(p.counts), fewBuckets):
		p.counts = make([]uint64, buckets)
	case p.counts == nil:
		p.counts = make([]uint64, fewBuckets)
	}
	p.books, p.strays, p.count, p.sum, p.lo = l.Books, l.Strays, h.count, h.sum, h.lo
	p.counts = append(p.counts[:0], used...)
}

// Unpack returns the ledger that p is a copy of.
func (p *Packed) Unpack() Ledger {
	l := Ledger{p.books, p.strays, Histogram{count: p.count, sum: p.sum, lo: p.lo, hi: p.lo + len(p.counts)}}
	copy(l.Latency.counts[p.lo:], p.counts)
	return l
}

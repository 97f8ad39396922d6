package ledger

// bucketStep is room for latencies of which the longest is 32 times the shortest.
const bucketStep = 5 * steps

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

// Pack makes p a copy of l. It allocates only when the range of the latencies has grown,
// and at most six times in p's life.
func (p *Packed) Pack(l *Ledger) {
	h := &l.Latency
	used := h.counts[h.lo:h.hi]
	if len(used) > cap(p.counts) {
		p.counts = make([]uint64, (len(used)+bucketStep-1)/bucketStep*bucketStep)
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

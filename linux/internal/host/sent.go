//go:build linux

package host

// sentBytes relates the link's bytes to the socket's, of which a layer makes more.
type sentBytes struct {
	wire, plain int64 // how many the socket has taken, and the link has written

	// Where the latest writes end, in a ring.
	ends   [64]struct{ wire, plain int64 }
	writes int64
}

// add records a write of n bytes, which ends when the socket has taken pending more.
func (s *sentBytes) add(n, pending int) {
	s.plain += int64(n)
	end := &s.ends[s.writes%int64(len(s.ends))]
	end.wire, end.plain = s.wire+int64(pending), s.plain
	s.writes++
}

// unacknowledged turns the socket's count into the link's, and never gives too few. A
// write counts whole until its last byte is acknowledged, as the peer can use no part
// of a TLS record. If none in the ring has been, then all that was ever written counts.
func (s *sentBytes) unacknowledged(onWire int) int {
	var confirmed int64
	for _, end := range s.ends {
		if end.wire <= s.wire-int64(onWire) {
			confirmed = max(confirmed, end.plain)
		}
	}
	return int(min(s.plain-confirmed, 1<<30))
}

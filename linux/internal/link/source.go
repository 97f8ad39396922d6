package link

import (
	"math"

	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/proto"
)

// sourcePort decides when a datagram link moves to another source port. The network
// may deliver a reply twice, or after a later one, but only to the port that asked.
// So a port serves no two requests whose replies could pass for each other.
//
// On any other link it is nil, and never spent.
type sourcePort struct {
	port   backend.DatagramPort
	serves uint64 // requests
}

func newSourcePort(r *Rules, p backend.Port) *sourcePort {
	if !r.Datagrams {
		return nil
	}
	s := &sourcePort{port: p.(backend.DatagramPort), serves: math.MaxUint64}
	switch {
	case r.ordered:
		s.serves = 1
	case r.Match == proto.ByID:
		s.serves = 1 << 15 // half of the ids
	}
	return s
}

// spent reports whether the next request needs another port: this one has served its
// share, or too many ids wait for lost replies. A new port frees those ids.
func (s *sourcePort) spent(served uint64, idsInUse int) bool {
	return s != nil && (served >= s.serves || idsInUse >= maxUnanswered)
}

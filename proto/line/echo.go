package line

import (
	"hash/maphash"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// maxEchoes is how many commands are remembered until their echo comes.
const maxEchoes = 256

// maxEchoed keeps a long reply from being hashed in the search for a first echo.
const maxEchoed = 4 << 10

var echoSeed = maphash.MakeSeed()

// echoes follows a device that sends every command back. Several echoes may be
// on their way, of commands that have no reply or that timed out, and any of
// them may read the same as the running command.
type echoes struct {
	pending []pendingEcho // oldest first
	newest  core.Ticket   // of the last request, which may be encoded again

	// heard is set once the running command may have come back. If the echo was
	// really that of an earlier command of the same text, the driver's count of
	// replies shows it.
	heard bool

	// complete is set if pending lacks no command. A new codec knows nothing of
	// those that went out on an earlier connection.
	complete bool
}

type pendingEcho struct {
	hash    uint64
	noReply bool
}

func newEchoes() echoes { return echoes{pending: make([]pendingEcho, 0, maxEchoes)} }

// expect notes a request that is about to be written.
func (e *echoes) expect(r *proto.Request) {
	text := trim(r.Payload)
	// The echo of a blank command is skipped like any blank line.
	e.heard = len(text) == 0
	if len(e.pending) > 0 && r.Ticket == e.newest {
		return
	}
	if !r.InDoubt && !r.NoReply {
		e.pending = slices.DeleteFunc(e.pending, func(p pendingEcho) bool { return !p.noReply })
		e.complete = true
	}
	if len(e.pending) == maxEchoes {
		e.pending = slices.Delete(e.pending, 0, 1)
	}
	e.newest = r.Ticket
	if len(text) > 0 {
		e.pending = append(e.pending, pendingEcho{maphash.Bytes(echoSeed, text), r.NoReply})
	}
}

// expects reports whether text is that of a pending query or, with all, of any command.
func (e *echoes) expects(text []byte, all bool) bool {
	if len(text) > maxEchoed {
		return false
	}
	hash := maphash.Bytes(echoSeed, text)
	return slices.ContainsFunc(e.pending, func(p pendingEcho) bool { return p.hash == hash && (all || !p.noReply) })
}

// match reports whether l is an echo. Echoes keep their order, so those that
// were expected before it will not come.
func (e *echoes) match(l received) bool {
	text := trim(l.text)
	own := l.repeatsCommand()
	if len(e.pending) > 0 {
		hash := maphash.Bytes(echoSeed, text)
		if i := slices.IndexFunc(e.pending, func(p pendingEcho) bool { return p.hash == hash }); i >= 0 {
			if !e.pending[i].noReply {
				e.heard = own
			}
			e.pending = slices.Delete(e.pending, 0, i+1)
			return true
		}
	}
	if !own || e.heard && e.complete {
		return false
	}
	e.heard = true
	return true
}

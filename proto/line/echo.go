package line

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// maxEchoes is how many commands without a reply are remembered.
const maxEchoes = 256

var echoSeed = maphash.MakeSeed()

// echoes follows a device that sends every command back. Commands without a
// reply do not wait for their echo, so several echoes may be on their way, and
// one of them may read the same as the running command.
type echoes struct {
	earlier []uint64    // hashes of the commands without a reply, oldest first
	last    core.Ticket // the newest of them, which may be encoded again
	heard   bool        // the running command has come back
}

func (e *echoes) expect(r *proto.Request) {
	text := trim(r.Payload)
	// The echo of a blank command is skipped like any blank line.
	e.heard = len(text) == 0
	if !r.NoReply || len(text) == 0 || len(e.earlier) > 0 && r.Ticket == e.last {
		return
	}
	if len(e.earlier) == maxEchoes {
		e.earlier = slices.Delete(e.earlier, 0, 1)
	}
	e.earlier, e.last = append(e.earlier, maphash.Bytes(echoSeed, text)), r.Ticket
}

// match reports whether l is an echo. Echoes keep their order, so those that
// were expected before it will not come.
func (e *echoes) match(l received) bool {
	text := trim(l.text)
	if len(e.earlier) > 0 {
		if i := slices.Index(e.earlier, maphash.Bytes(echoSeed, text)); i >= 0 {
			e.earlier = slices.Delete(e.earlier, 0, i+1)
			return true
		}
	}
	if e.heard || l.owed == nil || !bytes.Equal(text, trim(l.owed.Payload)) {
		return false
	}
	e.earlier, e.heard = e.earlier[:0], true
	return true
}

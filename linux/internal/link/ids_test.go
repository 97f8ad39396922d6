package link

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

// Some ids stay owed and some in the window, so that the numbering comes round to them several times.
func TestNoWireIDIsTakenWhileItIsInUse(t *testing.T) {
	for _, avoid := range []string{"", "\x07"} {
		random := rand.New(rand.NewPCG(1, 2))
		ids, onWire := newWireIDs(0xfff0, avoid), newWindow(16)
		inUse, taken := map[uint16]bool{0: true}, map[uint16]bool{}
		for range 300_000 {
			f := onWire.add()
			id := ids.take(&onWire)
			if inUse[id] || avoid != "" && (id>>8 == 7 || id%256 == 7) {
				t.Fatalf("id %#x was taken", id)
			}
			inUse[id], taken[id] = true, true
			f.id = id

			switch n := random.IntN(100); {
			case n == 0:
				ids.owe(onWire.removeNewest().id, core.Ticket{ID: uint64(id)})
			case n > 1 || onWire.len() == 16:
				delete(inUse, onWire.removeNewest().id)
			}
			late := uint16(random.Uint32())
			if ticket, owed := ids.settle(late); owed {
				require.EqualValues(t, late, ticket.ID)
				delete(inUse, late)
			}
		}
		require.Len(t, inUse, 1+len(ids.owed)+onWire.len())
		require.Greater(t, len(taken), 65000, "the others are used")
	}
}

package link

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Some ids are never freed, so that the numbering comes round to them several times.
func TestWireIDsAgreeWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ids, inUse, next := newWireIDs(0xfff0, 1), map[uint16]bool{}, uint16(0xfff0)
	for range 200_000 {
		for next == 0 || inUse[next] {
			next++
		}
		if id := ids.take(); id != next {
			require.Equal(t, next, id)
		}
		inUse[next] = true
		next++
		for _, id := range []uint16{next - 1 - uint16(random.IntN(2)), next - 3, uint16(random.Uint32())} {
			if random.IntN(50) > 0 {
				ids.free(id)
				delete(inUse, id)
			}
		}
	}
	require.NotEmpty(t, inUse)
	require.Len(t, ids.inUse, len(inUse))
}

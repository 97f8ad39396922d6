package link

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAFloodOfPacketsCountsAsCatchingUp(t *testing.T) {
	const limit = 3
	b := newInputBuffer(4096, 4096, limit, 0)
	for range limit + 1 {
		require.Zero(t, b.caughtUpAt, "more may be waiting behind a short packet")
		b.startRead(7)
		b.acceptPacket(0, 8)
	}
	require.EqualValues(t, 7, b.caughtUpAt, "a flood must not put off timeouts for ever")
}

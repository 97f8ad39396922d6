//go:build linux

package linux

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func isMapped(buf []byte) bool { return unix.Msync(buf, unix.MS_ASYNC) == nil }

func TestPoolKeepsOnlySomeSmallBuffersAndNoneOnceFreed(t *testing.T) {
	var m mapping
	m.keepSpares(spareSize)
	get := func(size int) []byte {
		buf, err := m.Get(size)
		require.NoError(t, err)
		require.Len(t, buf, size)
		return buf
	}
	large, late := get(spareSize+1), get(spareSize)
	small := make([][]byte, maxSpares+1)
	for i := range small {
		small[i] = get(spareSize / 2)
	}
	m.Put(large)
	require.False(t, isMapped(large))
	for i, buf := range small {
		m.Put(buf)
		require.Equal(t, i < maxSpares, isMapped(buf))
	}
	require.Same(t, &small[0][0], &get(spareSize)[0])
	m.Put(small[0])

	m.free()
	require.False(t, slices.ContainsFunc(small, isMapped))
	m.Put(late)
	require.False(t, isMapped(late))
}

func TestPoolGivesOutAtMostOneGiB(t *testing.T) {
	var m mapping
	for range 2 {
		var held [4][]byte
		for i := range held {
			var err error
			held[i], err = m.Get(maxLargeBytes / len(held))
			require.NoError(t, err)
		}
		_, err := m.Get(spareSize)
		require.ErrorIs(t, err, errLargeBytes)
		for _, buf := range held {
			m.Put(buf)
		}
	}
}

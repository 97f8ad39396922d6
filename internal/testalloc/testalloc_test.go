//go:build !race

package testalloc

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// verdict notes a failure instead of failing.
type verdict struct {
	testing.TB
	failed bool
}

func (v *verdict) Errorf(string, ...any) { v.failed = true }

var escaped *int

func TestARareAllocationIsCaught(t *testing.T) {
	fails := func(allowed int, allocates func(call int) bool) bool {
		v, call := &verdict{TB: t}, 0
		AtMost(v, allowed, 100, "", func() {
			if call++; allocates(call) {
				escaped = new(int)
			}
		})
		return v.failed
	}
	require.True(t, fails(0, func(call int) bool { return call%2 == 0 }), "every other call")
	require.True(t, fails(0, func(call int) bool { return call%100 == 0 }), "once in the calls")
	require.False(t, fails(0, func(call int) bool { return call == 1 || call == 150 }), "only while warming up")
	require.False(t, fails(1, func(int) bool { return true }), "as many as allowed")
	require.NotNil(t, escaped)
}

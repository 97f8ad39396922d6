//go:build linux

package uring

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestStructuresHaveTheKernelsSizes(t *testing.T) {
	require.EqualValues(t, 120, unsafe.Sizeof(params{}))
	require.EqualValues(t, 64, unsafe.Sizeof(sqe{}))
	require.EqualValues(t, 16, unsafe.Sizeof(cqe{}))
	require.EqualValues(t, 24, unsafe.Sizeof(getEventsArg{}))
}

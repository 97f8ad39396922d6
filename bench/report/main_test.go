package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMediansComeFromTheBenchmarksOutput(t *testing.T) {
	r, err := parse(strings.NewReader(`goos: linux
BenchmarkRoundTrip/shape=1x1/client=bare-ring-2   100   5 ns/op   900 cmds/s
BenchmarkRoundTrip/shape=1x1/client=bare-ring-2   100   5 ns/op   10 cmds/s
BenchmarkRoundTrip/shape=1x1/client=bare-ring     100   5 ns/op   20.5 cmds/s
PASS
`))
	require.NoError(t, err)
	require.Equal(t, 20.5, r.roundTrip("1x1", "bare-ring", "cmds/s"))
	require.NoError(t, r.missing)

	tables(r)
	require.ErrorContains(t, r.missing, "no cmds/s for RoundTrip/shape=1x1/client=simonvetter")
}

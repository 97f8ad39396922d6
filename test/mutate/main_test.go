package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryFaultStillApplies(t *testing.T) {
	for _, f := range faults {
		_, err := f.plant("../..")
		require.NoError(t, err, f.name)
	}
}

func TestOnlyTheNamedAssertionIsACatch(t *testing.T) {
	f := fault{test: test{name: "TestA"}, message: "too late"}
	require.NoError(t, f.verdict("--- FAIL: TestA (0.00s)\n too late", true))
	require.ErrorContains(t, f.verdict("ok", false), "passes")
	for _, output := range []string{
		"a.go:1: too late\nFAIL [build failed]",
		"--- FAIL: TestAB (0.00s)\n too late",
		"--- FAIL: TestA (0.00s)\n too soon",
		"--- FAIL: TestA (0.00s)\npanic: too late",
	} {
		require.Error(t, f.verdict(output, true), output)
	}
}

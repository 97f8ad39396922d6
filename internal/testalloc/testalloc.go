// Package testalloc counts allocations for tests, exactly. The usual mean is
// rounded down, and so misses an allocation that is made every other call.
//
// The count is the whole process's, so a test that uses it cannot be parallel.
// Under the race detector, which makes sync.Pool drop items at random, the code
// is run but not judged. So make test runs the tests whose names have "Alloc"
// once more without it, and a test that has no such name fails.
package testalloc

import (
	"strings"
	"testing"
)

// attempts is how often a count is taken before it is believed. The Go runtime
// makes a few allocations of its own, as when it starts a thread, but not in
// every attempt.
const attempts = 10

// None fails the test unless, once warmed up, so many calls of f in a row allocate
// nothing. It therefore catches an allocation that is made once in that many.
func None(t testing.TB, calls int, what string, f func()) {
	t.Helper()
	AtMost(t, 0, calls, what, f)
}

// AtMost is like None, but allows a number of allocations for each call.
func AtMost(t testing.TB, each, calls int, what string, f func()) {
	t.Helper()
	if name, _, _ := strings.Cut(t.Name(), "/"); !strings.Contains(name, "Alloc") {
		t.Fatalf("%s needs Alloc in its name, or make test never counts its allocations", name)
	}
	batch := func() {
		for range calls {
			f()
		}
	}
	if raceDetector {
		batch()
		return
	}
	var counts []int
	for range attempts {
		n := int(testing.AllocsPerRun(1, batch))
		if n <= each*calls {
			return
		}
		counts = append(counts, n)
	}
	t.Errorf("%s: %d calls may allocate %d times, and in each attempt did more: %v", what, calls, each*calls, counts)
}

//go:build linux

// Package field drives the public API against devices that misbehave as real
// ones do, on real sockets and ptys.
//
// A test plays the device itself, step by step, with bytes that owe nothing to
// the project's codecs. A timeout is short only where it must fire. Where a
// short one must also be met, the test uses converse, which stops the driver
// until the device has replied.
package field

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so the number of cores is the wrong limit. A
	// -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	m.Run()
}

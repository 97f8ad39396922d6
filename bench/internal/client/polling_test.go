//go:build linux

package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLatenessCountsFromThePollsOwnDueTime(t *testing.T) {
	for name, c := range map[string]struct{ at, late []time.Duration }{
		"on time":                {at: []time.Duration{6, 107, 203}, late: []time.Duration{6, 7, 3}},
		"a little early":         {at: []time.Duration{6, 98, 203}, late: []time.Duration{6, -2, 3}},
		"one poll is left out":   {at: []time.Duration{110, 206, 307}, late: []time.Duration{110, 6, 7}},
		"and is made up at once": {at: []time.Duration{110, 116, 207}, late: []time.Duration{110, 16, 7}},
	} {
		start := time.Now()
		d := polled{due: start}
		for i, at := range c.at {
			assert.Equal(t, c.late[i]*time.Millisecond, d.advance(start.Add(at*time.Millisecond)), "%s: poll %d", name, i)
		}
	}
}

package logthrottle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheThrottleCountsWhatItLeavesOut(t *testing.T) {
	seen, now := newThrottle(nil).seen, time.Now()
	for n := range burst + 5 {
		_, ok := seen.admit(topic{"dead", "1"}, now)
		require.Equal(t, n < burst, ok)
	}
	_, ok := seen.admit(topic{"dead", "2"}, now)
	require.True(t, ok, "another unit is another topic")
	omitted, ok := seen.admit(topic{"dead", "1"}, now.Add(period))
	require.True(t, ok)
	require.Equal(t, 5, omitted)
}

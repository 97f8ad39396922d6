package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestUnitsStayInUseWhileOthersAreFirstTimingOut(t *testing.T) {
	h := New(Config{DeadAfter: 1})
	for range 41 {
		h.AddUnit()
	}
	h.Admit(0, false, 0)
	h.Answered(0)
	var now core.Time
	for u := Unit(1); u <= 40; u++ {
		h.Written(u, 10*time.Second)
		h.Missed(u, nil, now, now.Add(10*time.Second))
		now = now.Add(10 * time.Second)
	}
	require.True(t, h.Refuses(1, now))
	require.False(t, h.Refuses(1, now.Add(time.Hour)))
}

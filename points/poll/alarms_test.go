//go:build linux

package poll

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAlarmIsPutOffByAtMostATenthOfThePeriod(t *testing.T) {
	const ms = time.Millisecond
	a := alarms{epoch: time.Now()}
	for _, c := range []struct{ at, period, want time.Duration }{
		{20 * ms, time.Hour, 20 * ms},
		{20*ms + 1, time.Hour, 30 * ms},
		{20*ms + 1, 100 * ms, 30 * ms},
		{20*ms + 1, 99 * ms, 25 * ms},
		{20*ms + 1, 10 * ms, 21 * ms},
		{20*ms + 1, 9 * ms, 20*ms + 1},
		{20*ms + 1, 0, 20*ms + 1},
		{math.MaxInt64, math.MaxInt64, math.MaxInt64},
	} {
		require.Equal(t, c.want, a.onGrid(a.epoch.Add(c.at), c.period).Sub(a.epoch), "%+v", c)
	}
	require.Zero(t, a.onGrid(time.Time{}, time.Hour))
}

func TestAlarmsThatAreDueTogetherRingInTheOrderOfTheirMaking(t *testing.T) {
	a := alarms{epoch: time.Now(), timer: time.NewTimer(time.Hour)}
	var made []*scheduler
	for range 5 {
		made = append(made, newScheduler(nil, &a))
	}
	for _, i := range []int{3, 0, 4, 1, 2} {
		a.set(&made[i].alarm, a.epoch)
	}
	for _, s := range made {
		require.Same(t, s, a.pop(a.epoch))
	}
}

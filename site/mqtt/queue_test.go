//go:build linux

package mqtt

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func setPointFor(point, text string) *setPoint {
	s := newSetPoint(nil, "pv", point, replyRoute{})
	s.key, s.settings[0].Value = point, text
	return s
}

// drain returns the set-points that get a turn, and counts those that are replaced.
func drain(q *queue, overdue time.Time) (turns []string, replaced int) {
	for {
		s, others := q.next(overdue)
		if s == nil {
			return turns, replaced
		}
		turns = append(turns, s.key+"="+s.settings[0].Value)
		replaced += len(others)
	}
}

func TestOnlyACrowdedQueueReplacesAndTheLatestGoesToTheBack(t *testing.T) {
	var q queue
	q.add(setPointFor("limit", "first"))
	for i := range crowd - 1 {
		replaced, _ := q.add(setPointFor("enable", fmt.Sprint(i)))
		require.Empty(t, replaced)
	}
	replaced, ok := q.add(setPointFor("limit", "last"))
	assert.True(t, ok)
	assert.Len(t, replaced, crowd-1)
	turns, _ := drain(&q, time.Time{})
	assert.Equal(t, []string{"enable=254", "limit=last"}, turns)
}

func TestAQueueThatIsFarBehindSkipsToTheLatest(t *testing.T) {
	fill := func() *queue {
		return &queue{waiting: []*setPoint{setPointFor("a", "1"), setPointFor("b", "1"), setPointFor("a", "0")}}
	}
	turns, _ := drain(fill(), time.Time{})
	assert.Equal(t, []string{"a=1", "b=1", "a=0"}, turns)
	turns, replaced := drain(fill(), time.Now().Add(time.Hour))
	assert.Equal(t, []string{"b=1", "a=0"}, turns)
	assert.Equal(t, 1, replaced)
}

func TestAFullQueueTakesOnlyPointsThatItHas(t *testing.T) {
	var q queue
	for i := range maxWaiting {
		_, ok := q.add(setPointFor(fmt.Sprint(i), "1"))
		require.True(t, ok)
	}
	_, ok := q.add(setPointFor("another", "1"))
	assert.False(t, ok)
	_, ok = q.add(setPointFor("0", "2"))
	assert.True(t, ok)
}

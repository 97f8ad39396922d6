package query

import "time"

// An ignored query costs its link a timeout and a fence, and on plain lines several timeouts.
// So it rests, for firstRest reply timeouts and then twice as long each time.
const (
	firstRest   = 15
	longestRest = 5 * time.Minute
)

// question is a query, and how the instrument has lately taken it.
type question struct {
	query     string
	lastField int // the highest that a point names

	answered bool      // at some time
	missedAt time.Time // zero, unless its last try had no reply
	cause    error     // of that
	strikes  int       // misses since its last reply, while the instrument answered other queries
	retryAt  time.Time

	took time.Duration // to answer, in the latest batch that had no line too many
}

func (q *question) isSuspect() bool { return !q.missedAt.IsZero() }

func (q *question) rests(now time.Time) bool { return now.Before(q.retryAt) }

// forgive has the query asked as if it had never been missed.
func (q *question) forgive() {
	q.missedAt, q.cause, q.strikes, q.retryAt = time.Time{}, nil, 0, time.Time{}
}

// miss records a try with no reply. It counts against the query only if the instrument was alive.
func (q *question) miss(cause error, alive bool, replyTimeout time.Duration) {
	const mostDoublings = 10
	q.missedAt, q.cause = time.Now(), cause
	if alive {
		q.strikes++
	}
	if q.strikes > 1 { // one may be a lost reply
		rest := firstRest * replyTimeout << min(q.strikes-2, mostDoublings)
		q.retryAt = q.missedAt.Add(min(rest, max(longestRest, firstRest*replyTimeout)))
	}
}

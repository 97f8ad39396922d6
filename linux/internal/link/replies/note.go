package replies

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// restored is the time of what happened in another process.
const restored core.Time = -1

var errNote = errors.New("the note is not one that an account wrote")

// Note returns the incident for another process to go on with, or nil if there is none.
// It holds no request and no reply.
func (a *Account) Note() json.RawMessage {
	if !a.OwesRequests() {
		return nil
	}
	i := a.doubt.incident
	i.Runs = slices.Clone(i.Runs)
	if a.book.shaper == nil {
		for n := range i.Runs {
			i.Runs[n].Fits = a.book.loose(i.Runs[n].Fits) // the next process will not know the learnt answers
		}
		if a.book.HasFences() {
			// Nor will it know which echoes may still come, and those would read as replies.
			i.addFirst(junk)
			i.add(junk)
		}
	}
	note, _ := json.Marshal(i) // it holds only numbers
	return note
}

// Restore starts a new account from a Note of the same protocol.
func (a *Account) Restore(note json.RawMessage) error {
	var i incident
	if err := json.Unmarshal(note, &i); err != nil {
		return err
	}
	impossible := func(r *run) bool { return r.Count == 0 || r.First > r.Last || r.Last >= i.Next }
	if a.InDoubt() || i.empty() || len(i.Runs) > maxRuns || len(i.Missed) > maxSpent || i.any(impossible) {
		return errNote
	}
	i.Start, i.Mends, i.Confirmed = started, 0, 0
	d := a.needDoubt()
	d.incident, d.heardAt = i, restored
	a.book.Counts.InDoubt++
	return nil
}

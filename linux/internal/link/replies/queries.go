package replies

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/proto"
)

// maxAnswer is the longest answer to a query that is learnt.
const maxAnswer = 4 << 10

// tally counts equal replies in a row, which may be the answer to the last fence. They
// strike nothing out until it is known whether they are.
type tally struct {
	reply    []byte
	replies  uint64
	sendings int  // of the fence, that were followed by one of them
	fresh    bool // the fence has been sent since the latest
}

func (t *tally) sent() { t.fresh = true }

func (t *tally) has(reply []byte) bool { return t.replies > 0 && bytes.Equal(reply, t.reply) }

func (t *tally) reset() { t.replies, t.sendings = 0, 0 }

// textShape returns the shape of a reply, by the answers that have been learnt. One that
// only holds the start of an answer may be two replies that have run together.
func (f *fences) textShape(reply []byte) proto.Shape {
	s := prose
	for _, k := range f.known {
		if bytes.Equal(reply, k.answer) {
			return k.look.Own
		}
		firstLine, _, _ := bytes.Cut(k.answer, []byte("\n"))
		if bytes.Contains(reply, firstLine) {
			s = union(s, k.look.Own)
		}
	}
	return s
}

// learn adds a reply to the tally, and reports whether that shows it to be the answer
// to the last fence. The caller then strikes out the whole tally as that.
func (a *Account) learn(reply []byte) bool {
	d := a.doubt
	t, last := &d.fences.tally, &d.fences.last
	if !bytes.Equal(reply, t.reply) {
		a.flushTally()
		t.reply = append(t.reply[:0], reply...)
	}
	t.replies++
	if t.fresh {
		t.sendings++
	}
	t.fresh = false
	if t.sendings < 2 || t.replies <= d.countOthers(last.look.Fence) {
		return false
	}
	last.answer = append(last.answer[:0], reply...)
	a.confirmLast()
	return true
}

// flushTally strikes out the replies in the tally as ordinary ones.
func (a *Account) flushTally() {
	t := &a.doubt.fences.tally
	replies := t.replies
	t.reset()
	for range replies {
		a.strike(prose)
	}
}

// disown gives up any query whose answer has just come for a command that does not
// resemble it.
func (a *Account) disown(reply []byte) {
	f := &a.doubt.fences
	i := slices.IndexFunc(f.known, func(k fence) bool { return bytes.Equal(reply, k.answer) })
	if i >= 0 && !a.latestLook().Fits.Fits(f.known[i].look.Own) {
		f.disowned |= f.known[i].look.Own.Kinds
		f.known = slices.Delete(f.known, i, i+1)
	}
}

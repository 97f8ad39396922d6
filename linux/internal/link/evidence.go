package link

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// How much of the unexplained input is kept, from its start and from its end.
const (
	keptFirst = 1 << 10
	keptLast  = 256
)

// observation is what was seen in place of a reply. The greatest value explains the most.
type observation uint8

const (
	sawNothing observation = iota
	sawOnlyEcho
	sawText // that belongs to no reply, such as a device's own echo
	sawNoise
	sawBadPacket
	sawOtherReply
	sawChangedID
	sawZeroID
	sawOtherUnit
	sawStrangeUnit // one that was never addressed
	sawPart
	sawNoEcho
)

var observed = [...]string{
	sawNothing:     "nothing came back",
	sawOnlyEcho:    "only the adapter's echo came back",
	sawText:        "nothing that came back was a reply",
	sawNoise:       "bytes came back with a bad CRC or no valid form",
	sawBadPacket:   "a message came that did not hold a whole reply",
	sawOtherReply:  "only a reply to another request came back",
	sawChangedID:   "a reply came with a transaction id that was never sent",
	sawZeroID:      "a reply came with transaction id 0",
	sawOtherUnit:   "only another unit answered",
	sawStrangeUnit: "only another unit answered, which was never addressed",
	sawPart:        "a reply began but did not end",
	sawNoEcho:      "the request's echo did not come back",
}

// evidence collects what would explain a failure, since the wire last carried a good
// reply or was empty. A good reply that comes by itself adds nothing to it.
type evidence struct {
	seen        observation
	first, last []byte // of the input that completed no command

	// A reply that came in a request's turn and was not its own, and why not.
	mismatch error
	reply    []byte

	// Silence always gives the same few diagnoses, so a dead unit costs no allocation.
	silences map[silence]*core.Diagnosis

	// The cause of a refused fence is cached too, since a converter repeats its refusal.
	refused      []byte
	refusedCause error
}

// silence is all that is known when nothing came back. Each duration is a setting to
// advise, and is zero unless the evidence supports it.
type silence struct {
	answered, slow bool   // the unit has answered before; its latest reply was late
	fence          uint32 // zero for a command, and different for fences that are worded differently

	replyTimeout, connectPause time.Duration
	gap, provenGap             time.Duration
}

const maxSilences = 16

func (e *evidence) reset() {
	if e == nil || e.seen == sawNothing { // nothing has been recorded, since that always raises seen
		return
	}
	e.seen, e.mismatch = sawNothing, nil
	e.first, e.last, e.reply = e.first[:0], e.last[:0], e.reply[:0]
}

func (e *evidence) saw(o observation) { e.seen = max(e.seen, o) }

// record adds input that completed no command, and what kind of input it was.
func (e *evidence) record(o observation, input []byte) {
	e.saw(o)
	e.first = append(e.first, input[:min(len(input), keptFirst-len(e.first))]...)
	if len(e.last) > keptLast { // it grows to twice that, so that most calls move nothing
		e.last = append(e.last[:0], tail(e.last)...)
	}
	e.last = append(e.last, tail(input)...)
}

func tail(input []byte) []byte { return input[max(len(input)-keptLast, 0):] }

// bytes returns copies of the first and last input, as if more had been recorded too.
func (e *evidence) bytes(more []byte) (first, last []byte) {
	return slices.Concat(e.first, more[:min(len(more), keptFirst-len(e.first))]), tail(slices.Concat(e.last, tail(more)))
}

// silence returns the diagnosis for s, which diagnose makes the first time.
func (e *evidence) silence(s silence, diagnose func() *core.Diagnosis) *core.Diagnosis {
	if e.silences[s] == nil {
		if e.silences == nil || len(e.silences) == maxSilences {
			e.silences = map[silence]*core.Diagnosis{}
		}
		e.silences[s] = diagnose()
	}
	return e.silences[s]
}

// refusal returns the cause for an interim reply to a fence, which explain makes the first time.
func (e *evidence) refusal(reply []byte, explain func([]byte) error) error {
	if e.refusedCause == nil || !slices.Equal(reply, e.refused) {
		e.refused = append(e.refused[:0], reply...)
		e.refusedCause = explain(reply)
	}
	return e.refusedCause
}

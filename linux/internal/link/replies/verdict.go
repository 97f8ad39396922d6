package replies

import "github.com/devsdk/devsdk/proto"

// Verdict is what a reply or a timeout means for the request on the wire.
type Verdict uint8

// With the first two the wait goes on. The others end it.
const (
	// Stray is a reply that fits no request.
	Stray Verdict = iota
	// Earlier is a reply that is or may be an earlier request's. The unit has only now
	// got to the next, so it should be given its time again.
	Earlier

	// Proved is the reply to the request on the wire.
	Proved
	// Reported is an interim reply, which stands for the command's own. The true one
	// stays owed.
	Reported
	// Believed says to take [Account.Kept] for the command's reply: only a greeting was
	// owed, no fence can settle that, and nothing has followed.
	Believed
	// Doubtful says that [Account.Kept] fits the command, and may be an earlier one's.
	Doubtful
	// Inconclusive says that the unit has replied during a fence. Plan again.
	Inconclusive
	// Unanswered says that nothing came that could be the request's reply.
	Unanswered
)

// Turn is when a reply began, relative to the latest request.
type Turn uint8

// The turns.
const (
	OutOfTurn Turn = iota // before it was written, or after its hold
	Unnamed               // at any time, with another's id or unit
	InTurn
)

// Verifier is the part of a [proto.Codec] that checks a reply against its request.
type Verifier interface {
	Verify(r *proto.Request, m *proto.Message) error
}

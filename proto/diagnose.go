package proto

import "github.com/devsdk/devsdk/core"

// Diagnoser is a [Protocol] that can explain a failure, and name the setting that
// cures it.
type Diagnoser interface {
	Protocol

	// Diagnose runs on the owner when a command times out or gets a bad reply, and on
	// a Fatal message. It may set d.Expected, replace d.Hint, wrap d.Err, and append
	// to d.Advice, which then comes before the driver's own. It may allocate, and
	// must not keep f or its slices.
	Diagnose(f *Failure, d *core.Diagnosis)
}

// Failure is what the driver knows of a command that failed, beyond what is in its
// [core.Diagnosis].
type Failure struct {
	Medium Medium

	// Request is nil if nothing at all came back, since that diagnosis serves many
	// commands, or if the command had ended before.
	Request *Request

	// Last is the last bytes, up to 256, that came in place of a good reply. Both
	// they and the diagnosis's Seen are as Decode left them.
	Last []byte

	// Answered says that the unit has given a good reply before, so the basic settings
	// are right.
	Answered bool

	// Addressed reports whether a request was ever sent to a unit.
	Addressed func(unit uint8) bool
}

// Refuser is a [Protocol] in which a reply can say that the device refused its
// command. The driver asks it about the replies to setup commands and fences.
type Refuser interface {
	Protocol

	// Refusal returns the error that a reply stands for, or nil.
	Refusal(reply []byte) error
}

package line

import "github.com/devsdk/devsdk/proto"

// echoMode is what is known of whether a modem echoes.
type echoMode uint8

const (
	echoUnknown echoMode = iota
	echoOn               // its last answered command came back
	echoEnding           // it is on, but perhaps not after the running command
)

// atEcho tells from a modem's echo which command a line answers.
type atEcho struct {
	echoes
	mode echoMode

	// latest is set from the echo of the running command to the next final line.
	latest bool
}

// expect notes a request that is about to be written.
func (e *atEcho) expect(r *proto.Request, command *atCommand) {
	if e.mode == echoEnding && r.Ticket != e.newest {
		e.mode = echoUnknown
	}
	if e.mode == echoOn && command.stopsEcho {
		e.mode = echoEnding
	}
	e.latest = false
	e.echoes.expect(r)
}

// match reports whether l is the echo of this command or of an earlier one.
func (e *atEcho) match(l received) bool {
	if e.echoes.match(l) {
		return true
	}
	if !l.repeatsCommand() || e.heard && !l.owed.InDoubt {
		return false
	}
	e.heard = true
	return true
}

// awaited reports whether r's echo has yet to come. Until then the modem's output
// belongs to an earlier command.
func (e *atEcho) awaited(r *proto.Request) bool {
	return r.InDoubt && e.mode != echoUnknown && !e.heard
}

// sawReply notes a final line that may answer the running command.
func (e *atEcho) sawReply(command *atCommand) {
	e.mode, e.latest = echoUnknown, false
	if e.heard && !command.stopsEcho {
		e.mode = echoOn
	}
}

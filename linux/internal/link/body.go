package link

// bodyExchange follows a device that prompts for a second part of a command, as a
// modem does for a message's text. A device that has prompted takes whatever comes
// next for the body, so it must get the body or the abort before anything else.
type bodyExchange struct {
	state    bodyState
	unit     unitIndex
	prompted bool // false for an abort that is sent in case the prompt was lost
	again    bool // an earlier attempt was cut off, and a body is never sent twice
}

type bodyState uint8

const (
	bodyNone           bodyState = iota
	bodyAwaitingPrompt           // any request may be prompted, even one without a body
	bodyDue                      // the body, or the abort, is the next thing to write
	bodyWriting
)

// begin follows the request that is being written to u.
func (b *bodyExchange) begin(u unitIndex) { *b = bodyExchange{state: bodyAwaitingPrompt, unit: u} }

// busy reports whether the wire is needed for the body or the abort.
func (b *bodyExchange) busy() bool { return b.state >= bodyDue }

// prompt takes a prompt from u. Only the first for a request counts.
func (b *bodyExchange) prompt(u unitIndex) {
	if b.state != bodyNone && b.unit == u && !b.prompted {
		b.state, b.prompted = bodyDue, true
	}
}

// closed is for a reply that may be an earlier command's. If it follows a prompt that
// has not been answered, that was the same command's, and the device no longer waits.
func (b *bodyExchange) closed(u unitIndex) {
	if b.state == bodyDue && b.unit == u && b.prompted {
		b.begin(u)
	}
}

// timedOut is for a command that has a body. Its prompt may have been lost, and
// the device be waiting.
func (b *bodyExchange) timedOut() {
	if b.state == bodyAwaitingPrompt {
		b.state = bodyDue
	}
}

func (b *bodyExchange) startWrite() { b.state = bodyWriting }

// written ends the exchange, unless the prompt may still come.
func (b *bodyExchange) written() {
	b.state = bodyNone
	if !b.prompted {
		b.state = bodyAwaitingPrompt
	}
}

// interrupted is for a connection that has closed. A device that got part of a
// body still waits for its end.
func (b *bodyExchange) interrupted() {
	if b.state == bodyWriting {
		b.lost()
	}
}

// lost is for a body or an abort that was written and will never arrive.
func (b *bodyExchange) lost() { b.state, b.again = bodyDue, true }

// withdrawn is for a request to u that was never sent. An abort that was lost before it
// stays due.
func (b *bodyExchange) withdrawn(u unitIndex) {
	if !b.again {
		b.end(u)
	}
}

// end is for when u has given its final answer, or is no longer waited for.
func (b *bodyExchange) end(u unitIndex) {
	if b.unit == u {
		b.state = bodyNone
	}
}

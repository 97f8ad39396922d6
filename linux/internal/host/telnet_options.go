//go:build linux

package host

// The options that are used, from RFC 856, 858 and 2217.
const (
	optionBinary          = 0
	optionSuppressGoAhead = 3
	optionComPort         = 44
)

// maxOptionAnswers bounds the answers about one option, for a server that takes each
// answer for a new request.
const maxOptionAnswers = 8

// side says who performs an option.
type side uint8

const (
	ours side = iota
	theirs
)

// What we send to turn an option on and off, by side.
var (
	enableVerb  = [...]byte{ours: telnetWILL, theirs: telnetDO}
	disableVerb = [...]byte{ours: telnetWONT, theirs: telnetDONT}
)

type optionState uint8

const (
	optionUnwanted optionState = iota
	optionAsked
	optionOn
	optionRefused // by the server, which may yet change its mind
)

// telnetOptions negotiates. As RFC 854 demands, it answers only a request for a
// change, and never an answer, so that two sides cannot loop.
type telnetOptions struct {
	*buffers
	all [2][256]struct {
		state   optionState
		answers uint8
	}
}

func (o *telnetOptions) state(s side, option byte) optionState { return o.all[s][option].state }

func (o *telnetOptions) ask(s side, option byte) {
	o.all[s][option].state = optionAsked
	o.out = append(o.out, telnetIAC, enableVerb[s], option)
}

func (o *telnetOptions) heard(verb, option byte) {
	s, enable := theirs, verb == telnetWILL || verb == telnetDO
	if verb == telnetDO || verb == telnetDONT {
		s = ours
	}
	var answer byte
	e := &o.all[s][option]
	switch {
	case e.state == optionUnwanted && enable, e.state == optionOn && !enable:
		answer = disableVerb[s]
	case e.state == optionRefused && enable:
		answer = enableVerb[s]
	}
	if e.state != optionUnwanted {
		e.state = optionRefused
		if enable {
			e.state = optionOn
		}
	}
	if answer != 0 && e.answers < maxOptionAnswers {
		e.answers++
		o.out = append(o.out, telnetIAC, answer, option)
	}
}

func (o *telnetOptions) binaryAnswered() bool {
	return o.state(ours, optionBinary) != optionAsked && o.state(theirs, optionBinary) != optionAsked
}

// isText reports whether a side follows a bare CR with a NUL. A server that ignores
// the question is taken to pass bytes as they are.
func (o *telnetOptions) isText(s side) bool { return o.state(s, optionBinary) == optionRefused }

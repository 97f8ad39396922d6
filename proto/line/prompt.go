package line

import (
	"bytes"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// prompt is the text with which a device asks for a command. It has no line
// ending, so it would be read as the start of the next reply.
type prompt struct {
	mode   promptMode
	text   []byte // without a space at its end
	spaced bool   // a space may follow it

	// due is how many prompts are expected before the next reply. A learnt prompt
	// is removed no more often than that, since a reply may begin like it.
	due      int
	spaceDue bool
}

type promptMode uint8

const (
	promptLearnt promptMode = iota
	promptGiven
	promptNone
)

func newPrompt(setting string) prompt {
	switch setting {
	case "":
		return prompt{text: make([]byte, 0, maxMarker)}
	case None:
		return prompt{mode: promptNone}
	}
	return prompt{mode: promptGiven, text: trim([]byte(setting)), spaced: true}
}

// match looks for the prompt at the start of a line, and returns its size.
func (p *prompt) match(in []byte, w proto.Wire) (int, verdict) {
	if len(p.text) == 0 {
		return 0, mismatch
	}
	// In doubt the prompts cannot be counted.
	if owed := w.Owed(0); p.mode == promptLearnt && p.due == 0 && owed != nil && !owed.InDoubt {
		return 0, mismatch
	}
	v := matchPrefix(in, p.text, w)
	if v != matched {
		return 0, v
	}
	p.due = max(0, p.due-1)
	p.spaceDue = true
	return len(p.text), v
}

// matchSpace reports whether b is the space that ends a prompt. A space that comes while no
// reply is owed shows that the prompt ends in one, even if it was learnt without.
func (p *prompt) matchSpace(b byte, w proto.Wire) bool {
	follows := p.spaceDue && b == ' '
	p.spaceDue = false
	p.spaced = p.spaced || follows && w.Owed(0) == nil
	return follows && p.spaced
}

// expect notes something that the device may follow with a prompt.
func (p *prompt) expect() { p.due = min(p.due+1, maxEchoes) }

// learn takes text for the prompt, and reports whether that is a change.
func (p *prompt) learn(text []byte) (changed bool) {
	bare := bytes.TrimRight(text, " ")
	changed = len(p.text) > 0 && !bytes.Equal(bare, p.text)
	p.text, p.spaced = append(p.text[:0], bare...), len(bare) < len(text)
	return changed
}

// looksLikePrompt reports whether unterminated text is a prompt and not the
// start of a line. Few lines have a >, so that mark is enough. The others count
// only if no reply can be under way and the text has been followed by silence.
func looksLikePrompt(text []byte, idle bool, unsolicited []string) bool {
	bare := bytes.TrimRight(text, " ")
	if len(bare) == 0 || len(text) > maxMarker || bytes.ContainsAny(text, "<\r\n") ||
		slices.ContainsFunc(unsolicited, func(p string) bool { return hasPrefix(text, p[:min(len(p), len(text))]) }) {
		return false
	}
	mark := bare[len(bare)-1]
	afterDigit := len(bare) > 1 && isDigit(bare[len(bare)-2])
	return mark == '>' || idle && !afterDigit && strings.IndexByte("#$%:*?]", mark) >= 0
}

// watch decides when to wait before the next request. What a device sends after
// a command is over, such as a prompt, an acknowledgement or a further line, can
// be told from the next reply only if it arrives before the next request leaves.
// So the codec waits after each command until one has been followed by nothing
// unknown. Commands with and without a reply are judged apart.
type watch struct {
	afterReply, afterWrite bool // waiting is still needed

	ticket  core.Ticket // of the last request
	noReply bool
	stage   watchStage

	unterminated []byte // the start of the input that is waiting, if no request can take it
}

type watchStage uint8

const (
	watchRunning   watchStage = iota // no command is over
	watchQuiet                       // it is over, and nothing unknown has followed
	watchDisturbed                   // something has
)

func newWatch(needed bool) watch {
	return watch{afterReply: needed, afterWrite: needed, unterminated: make([]byte, 0, maxMarker+1)}
}

// needed reports whether to wait after the last request.
func (w *watch) needed() bool { return w.noReply && w.afterWrite || !w.noReply && w.afterReply }

// newRequest stops waiting after commands like the last if it was quiet, and starts to watch r.
func (w *watch) newRequest(r *proto.Request) {
	if w.stage == watchQuiet && len(w.unterminated) == 0 {
		w.afterWrite = w.afterWrite && !w.noReply
		w.afterReply = w.afterReply && w.noReply
	}
	w.ticket, w.noReply = r.Ticket, r.NoReply
	w.stage = watchRunning
	if r.NoReply {
		w.stage = watchQuiet
	}
}

// disturb notes input that nothing explains.
func (w *watch) disturb() {
	if w.stage == watchQuiet {
		w.stage = watchDisturbed
	}
}

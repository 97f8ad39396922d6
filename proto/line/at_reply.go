package line

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
)

// ATError is a final line that reports a failure.
type ATError struct {
	// Result is the line up to any colon: "ERROR", "+CME ERROR", "BUSY".
	Result string
	// Detail is what follows the colon: "10", or "SIM not inserted".
	Detail string
	// Code is Detail as a number, or -1 if it is none.
	Code int
}

// Error quotes the final line.
func (e *ATError) Error() string {
	text := e.Result
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return fmt.Sprintf("the modem answered %q", text)
}

// Lines returns a copy of the lines of a reply. A final OK is left out; any
// other success, such as CONNECT 9600, is the last line. A failure is returned
// as an [*ATError], with the lines before it. If the reply has no final line
// the error wraps [core.ErrBadReply].
func (p AT) Lines(reply []byte) ([]string, error) {
	lines := strings.Split(string(reply), "\n")
	before := lines[:len(lines)-1]
	switch final := trim(reply[bytes.LastIndexByte(reply, '\n')+1:]); {
	case string(final) == "OK":
		return before, nil
	case p.isFailure(final) || isAny(final, callFailures):
		return before, newATError(string(final))
	case p.isSuccess(final) || isConnect(final):
		return lines, nil
	default:
		return lines, fmt.Errorf("%w: it ends in %.64q, which is not a final line", core.ErrBadReply, final)
	}
}

func newATError(final string) *ATError {
	result, detail, _ := strings.Cut(final, ":")
	e := &ATError{Result: strings.TrimSpace(result), Detail: strings.TrimSpace(detail), Code: -1}
	if code, err := strconv.Atoi(e.Detail); err == nil && code >= 0 {
		e.Code = code
	}
	return e
}

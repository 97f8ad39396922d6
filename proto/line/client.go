package line

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
)

// maxQueuedErrors is how many entries of an error queue are read at most.
const maxQueuedErrors = 256

// Client sends text to a device that was opened with [Plain], [SCPI] or [AT]. It
// is a small value, meant to be copied, and is safe for concurrent use. Each call
// blocks until its commands end, and returns the Doer's errors as they are.
type Client struct {
	doer         core.Doer
	replyTimeout time.Duration
}

// NewClient returns a client for d.
func NewClient(d core.Doer) Client { return Client{doer: d} }

// WithReplyTimeout returns a client like c that gives the device d to answer.
// Zero means the device's default.
func (c Client) WithReplyTimeout(d time.Duration) Client {
	c.replyTimeout = d
	return c
}

// Query sends a command and returns its reply.
func (c Client) Query(ctx context.Context, command string) (string, error) {
	reply, err := c.AppendQuery(ctx, nil, command)
	return string(reply), err
}

// AppendQuery is Query that appends the reply to dst. It allocates nothing if
// dst has room.
func (c Client) AppendQuery(ctx context.Context, dst []byte, command string) ([]byte, error) {
	return c.do(ctx, dst, command, false)
}

// Write sends a command that the device does not answer, and returns once it has
// left. A modem answers every command, so use Query for those.
func (c Client) Write(ctx context.Context, command string) error {
	_, err := c.do(ctx, nil, command, true)
	return err
}

var payloads = sync.Pool{New: func() any { return new([]byte) }}

func (c Client) do(ctx context.Context, dst []byte, command string, noReply bool) ([]byte, error) {
	payload := payloads.Get().(*[]byte)
	defer payloads.Put(payload)
	*payload = append((*payload)[:0], command...)
	return c.doer.Do(ctx, core.Command{Payload: *payload, NoReply: noReply, ReplyTimeout: c.replyTimeout}, dst)
}

// exclusiveDoer can keep other callers' commands out of a sequence.
type exclusiveDoer interface {
	Exclusive(ctx context.Context, f func(core.Doer) error) error
}

// WriteChecked is Write for a SCPI instrument, followed by SYST:ERR? until the
// error queue is empty. Each entry is returned as a [*SCPIError], joined if there
// are several; they include any that unchecked commands left there. On an open
// device no other caller's command comes in between.
func (c Client) WriteChecked(ctx context.Context, command string) error {
	e, ok := c.doer.(exclusiveDoer)
	if !ok {
		return c.writeChecked(ctx, command)
	}
	return e.Exclusive(ctx, func(d core.Doer) error {
		return Client{d, c.replyTimeout}.writeChecked(ctx, command)
	})
}

func (c Client) writeChecked(ctx context.Context, command string) error {
	if err := c.Write(ctx, command); err != nil {
		return err
	}
	var all []error
	for range maxQueuedErrors {
		entry, err := c.nextError(ctx)
		if err != nil || entry.Code == 0 {
			return errors.Join(append(all, err)...)
		}
		all = append(all, entry)
	}
	return errors.Join(append(all, fmt.Errorf("%w: the error queue is not empty after %d entries",
		core.ErrBadReply, maxQueuedErrors))...)
}

// nextError takes an entry from the error queue.
func (c Client) nextError(ctx context.Context) (*SCPIError, error) {
	reply, err := c.Query(ctx, "SYST:ERR?")
	if err != nil {
		return nil, fmt.Errorf("the command was sent, but reading the error queue failed: %w", err)
	}
	entry := strings.TrimSpace(reply)
	if header, rest, _ := strings.Cut(entry, " "); strings.Contains(strings.ToUpper(header), "SYST") {
		entry = rest // the instrument repeats the query's header
	}
	end := strings.IndexAny(entry+",", ", ")
	code, err := strconv.Atoi(entry[:end])
	if err != nil && !strings.EqualFold(strings.Trim(entry, `".`), "no error") {
		return nil, fmt.Errorf("%w: SYST:ERR? was answered with %.64q, which has no error number", core.ErrBadReply, reply)
	}
	text := strings.TrimLeft(entry[end:], ", ")
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		text = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return &SCPIError{Code: code, Text: text}, nil
}

// SCPIError is an entry of an instrument's error queue.
type SCPIError struct {
	Code int    // negative for the standard errors, such as -113
	Text string // "Undefined header"
}

// Error gives the code and quotes the text.
func (e *SCPIError) Error() string {
	return fmt.Sprintf("the instrument reports error %d, %q", e.Code, e.Text)
}

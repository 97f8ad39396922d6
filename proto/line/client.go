package line

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
)

// Client sends text to a device that was opened with [Plain], [SCPI] or [AT]. It
// is a small value, meant to be copied, and is safe for concurrent use. Each call
// blocks until its commands end, and returns the Doer's errors as they are.
type Client struct {
	doer         core.Doer
	replyTimeout time.Duration

	// fencesCleared is how many fences had gone unanswered when WriteChecked last emptied
	// the error queue. A client's copies share it.
	fencesCleared *atomic.Uint64
}

// NewClient returns a client for d.
func NewClient(d core.Doer) Client { return Client{doer: d, fencesCleared: new(atomic.Uint64)} }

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

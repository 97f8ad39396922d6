package line_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

// instrument gives its replies in turn, and then repeats the last.
type instrument struct{ replies []string }

func (i *instrument) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	if c.NoReply {
		return dst, nil
	}
	dst = append(dst, i.replies[0]...)
	i.replies = i.replies[min(1, len(i.replies)-1):]
	return dst, nil
}

func TestErrorQueue(t *testing.T) {
	write := func(replies ...string) error {
		return line.NewClient(&instrument{replies}).WriteChecked(t.Context(), "VOLT 5")
	}
	for _, none := range want(`+0,"No error"`, "0", " 0, No error ", `:SYSTEM:ERROR 0,"No error"`, "No Error", "0 No error") {
		require.NoError(t, write(none), none)
	}
	err := write(`-113,"Undefined header; ""VOLT"""`, "201 Too hot", "0")
	first, _ := errors.AsType[*line.SCPIError](err)
	require.Equal(t, &line.SCPIError{Code: -113, Text: `Undefined header; "VOLT"`}, first)
	require.ErrorContains(t, err, `error 201, "Too hot"`)

	require.ErrorIs(t, write("1.5"), core.ErrBadReply)
	require.ErrorIs(t, write(""), core.ErrBadReply)
	require.ErrorContains(t, write("-1,a"), "not empty after")
}

// shared has a queue for its exclusive sequences, and errors for everyone else.
type shared struct{ instrument }

func (*shared) Exclusive(_ context.Context, f func(core.Doer) error) error {
	return f(&instrument{want("0")})
}

func TestCheckedWriteIsExclusive(t *testing.T) {
	d := &shared{instrument{want("-1,another caller's", "0")}}
	require.NoError(t, line.NewClient(d).WriteChecked(t.Context(), "VOLT 5"))
}

// fenced is an instrument behind a driver whose fences it does not know.
type fenced struct {
	queue      []string
	sent       []string
	unanswered uint64
	inDoubt    bool // the next query needs a fence

	doubtAfterWrite bool
}

func (f *fenced) Fences() (uint64, bool) { return f.unanswered, f.inDoubt }

func (f *fenced) fence() {
	f.queue = append(f.queue, "-113,the fence's")
	f.unanswered++
	f.inDoubt = false
}

func (f *fenced) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	f.sent = append(f.sent, string(c.Payload))
	if c.NoReply {
		if string(c.Payload) != "VOLT 5" {
			f.queue = append(f.queue, "-222,the command's")
		}
		f.inDoubt = f.inDoubt || f.doubtAfterWrite
		return dst, nil
	}
	if f.inDoubt {
		f.fence()
	}
	if len(f.queue) == 0 {
		return append(dst, '0'), nil
	}
	dst = append(dst, f.queue[0]...)
	f.queue = f.queue[1:]
	return dst, nil
}

func TestCheckedWriteReportsNoErrorOfAFence(t *testing.T) {
	for name, trouble := range map[string]func(*fenced){
		"a fence was sent": (*fenced).fence,
		"a fence is due":   func(f *fenced) { f.inDoubt = true },
	} {
		t.Run(name, func(t *testing.T) {
			f := &fenced{}
			c := line.NewClient(f)
			trouble(f)
			require.NoError(t, c.WriteChecked(t.Context(), "VOLT 5"))

			trouble(f)
			require.EqualError(t, c.WriteChecked(t.Context(), "VOLT 500"), `the instrument reports error -222, "the command's"`)

			f.sent = nil
			require.NoError(t, c.WithReplyTimeout(time.Second).WriteChecked(t.Context(), "VOLT 5"))
			require.Equal(t, want("VOLT 5", "SYST:ERR?"), f.sent, "the queue is emptied once for each fence")
		})
	}
}

func TestAFenceAfterACheckedWriteMakesItsErrorsDoubtful(t *testing.T) {
	err := line.NewClient(&fenced{doubtAfterWrite: true}).WriteChecked(t.Context(), "VOLT 5")
	require.ErrorIs(t, err, core.ErrDoubtful)
	require.NotErrorAs(t, err, new(*line.SCPIError))
}

// timed answers with the reply timeout that it was given.
type timed struct{}

func (timed) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	return append(dst, c.ReplyTimeout.String()...), nil
}

func TestWithReplyTimeoutChangesOnlyTheCopy(t *testing.T) {
	plain := line.NewClient(timed{})
	for want, client := range map[string]line.Client{"15s": plain.WithReplyTimeout(15 * time.Second), "0s": plain} {
		got, err := client.Query(t.Context(), "*OPC?")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

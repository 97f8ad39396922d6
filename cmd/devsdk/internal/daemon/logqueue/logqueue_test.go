//go:build linux

package logqueue

import (
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

// output hands each line to the test, and waits to be told how the write went.
type output struct {
	t       *testing.T
	lines   chan entry
	results chan error
}

type entry struct {
	Msg   string
	N     int
	Lines uint64
}

const gap = "log lines were dropped"

func startLog(t *testing.T) (*Log, output) {
	out := output{t, make(chan entry, 1), make(chan error)}
	return start(out, func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, nil) }), out
}

func (o output) Write(line []byte) (int, error) {
	var e entry
	if err := json.Unmarshal(line, &e); err != nil {
		e.Msg = err.Error()
	}
	o.lines <- e
	return len(line), <-o.results
}

func (o output) expect(want entry, result error) {
	o.t.Helper()
	require.Equal(o.t, want, testrig.Next(o.t, o.lines))
	o.results <- result
}

func TestAStalledReaderIsToldWhereLinesAreMissing(t *testing.T) {
	log, out := startLog(t)
	log.Info("first")
	testrig.Next(t, out.lines)

	const size, lines = 4096, 2 * maxQueued / 4096
	for n := range lines {
		log.Info("long", "n", n, "padding", strings.Repeat("x", size))
	}
	log.Info("short, and in the gap")
	kept := lines + 1 - int(log.Handler().(counted).Dropped())
	require.InEpsilon(t, maxQueued, kept*size, 0.05)

	out.results <- nil
	for n := range kept {
		out.expect(entry{Msg: "long", N: n}, nil)
	}
	log.Info("last")
	out.expect(entry{Msg: gap, Lines: log.Handler().(counted).Dropped()}, nil)
	out.expect(entry{Msg: "last"}, nil)
	log.Close()
	testrig.Next(t, log.done)
}

func TestANewReaderIsToldOfLinesThatCouldNotBeWritten(t *testing.T) {
	log, out := startLog(t)
	defer log.Close()
	log.Info("lost")
	out.expect(entry{Msg: "lost"}, syscall.EPIPE)
	out.expect(entry{Msg: gap, Lines: 1}, syscall.EPIPE)
	log.Info("read")
	out.expect(entry{Msg: gap, Lines: 1}, nil)
	out.expect(entry{Msg: "read"}, nil)
	require.EqualValues(t, 1, log.Handler().(counted).Dropped())
}

//go:build linux

// Package logqueue is the log of a daemon, which must keep serving when the
// reader of its log stalls or exits. Logging only queues a line, and a goroutine
// writes it. Lines that cannot be queued or written are dropped and counted, and
// once writing works again a line says how many are missing there.
package logqueue

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// maxQueued bounds the bytes that wait. As many again may be being written.
	maxQueued = 512 << 10

	// closeWait is how long a stop waits for a stalled reader.
	closeWait = time.Second
)

// Format makes a handler that writes each record to w in one call, as slog's
// text and JSON handlers do.
type Format func(w io.Writer) slog.Handler

// Log is a logger that never waits for its output.
type Log struct {
	*slog.Logger

	queue queue
	done  chan struct{}

	// The writing goroutine's.
	out        io.Writer
	direct     slog.Handler // writes to out, past the queue
	unreported uint64       // dropped lines that no line has told of yet
}

// Stderr starts a log on the standard error. It makes the process ignore SIGPIPE,
// which would otherwise end it when the reader exits.
func Stderr(format Format) *Log {
	signal.Ignore(syscall.SIGPIPE)
	return start(os.Stderr, format)
}

func start(out io.Writer, format Format) *Log {
	l := &Log{out: out, direct: format(out), done: make(chan struct{})}
	l.queue.changed.L = &l.queue.mu
	l.Logger = slog.New(counted{format(&l.queue), &l.queue})
	go l.run()
	return l
}

// counted is the log's handler, in which metrics look for the method Dropped.
type counted struct {
	slog.Handler
	queue *queue
}

// Dropped returns how many lines have been dropped.
func (c counted) Dropped() uint64 { return c.queue.dropped.Load() }

// Close waits for the queued lines to be written, but for a second at most.
// Later lines may never be written.
func (l *Log) Close() {
	l.queue.close()
	select {
	case <-l.done:
	case <-time.After(closeWait):
	}
}

func (l *Log) run() {
	defer close(l.done)
	for b, ok := l.queue.take(); ok; b, ok = l.queue.take() {
		for _, line := range b.lines {
			l.write(line)
		}
		l.unreported += b.droppedAfter
		l.reportGap()
	}
}

// write tries every line, since a named pipe can get a new reader and a full disk
// new room.
func (l *Log) write(line []byte) {
	l.reportGap()
	if _, err := l.out.Write(line); err != nil {
		l.queue.dropped.Add(1)
		l.unreported++
	}
}

func (l *Log) reportGap() {
	if l.unreported == 0 {
		return
	}
	r := slog.NewRecord(time.Now(), slog.LevelWarn, "log lines were dropped", 0)
	r.AddAttrs(slog.Uint64("lines", l.unreported))
	if l.direct.Handle(context.Background(), r) == nil {
		l.unreported = 0
	}
}

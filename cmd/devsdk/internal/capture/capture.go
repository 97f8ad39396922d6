// Package capture writes what crosses links to a pcapng file that Wireshark dissects.
//
// Whatever the link really is, each connection appears as a TCP conversation between
// two made-up addresses. Modbus is on port 502, so that Wireshark knows it unasked.
// RTU and ASCII frames are rewritten as Modbus TCP for that, and each packet's comment
// has the bytes as they were on the wire.
package capture

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// maxQueued bounds the bytes that wait for a slow disk or reader, and maxPieces the
// reads and writes.
const (
	maxQueued = 16 << 20
	maxPieces = 1 << 16
)

// File is a capture in progress. Its streams never block: what the file cannot take
// in time is left out and counted.
type File struct {
	out     io.WriteCloser
	pieces  chan piece
	closing chan struct{}
	done    chan error

	queued, dropped atomic.Int64
}

type piece struct {
	stream *Stream
	kind   kind
	at     time.Time
	data   []byte
}

type kind uint8

const (
	connected kind = iota
	toDevice
	fromDevice
)

// New starts a capture to out, which Close closes.
func New(out io.WriteCloser) *File {
	f := &File{out: out, pieces: make(chan piece, maxPieces), closing: make(chan struct{}), done: make(chan error, 1)}
	go func() { f.done <- f.write() }()
	return f
}

func (f *File) add(s *Stream, k kind, data []byte) {
	if f.queued.Add(int64(len(data))) <= maxQueued {
		select {
		case f.pieces <- piece{s, k, time.Now(), bytes.Clone(data)}:
			return
		default:
		}
	}
	f.queued.Add(-int64(len(data)))
	f.dropped.Add(1)
}

// write runs until Close. After an error it still empties the queue, and it returns the
// error at the end.
func (f *File) write() error {
	w := writer{file: pcapng{bufio.NewWriter(f.out)}}
	w.file.section("devsdk")
	w.file.addInterface("devsdk") // some readers refuse a file that has none yet
	for {
		if len(f.pieces) == 0 {
			_ = w.file.Flush() // so that the file can be followed as it grows
		}
		select {
		case p := <-f.pieces:
			f.queued.Add(-int64(len(p.data)))
			w.write(p)
		case <-f.closing:
			if len(f.pieces) == 0 {
				return w.finish()
			}
		}
	}
}

// Close writes what is queued. It gives up after a few seconds on a reader that has
// stalled.
func (f *File) Close() error {
	close(f.closing)
	var err error
	select {
	case err = <-f.done:
	case <-time.After(3 * time.Second):
		err = errors.New("its reader has stalled")
	}
	if n := f.dropped.Load(); n > 0 {
		err = errors.Join(err, fmt.Errorf("%d reads and writes came too fast, and are left out", n))
	}
	return errors.Join(err, f.out.Close())
}

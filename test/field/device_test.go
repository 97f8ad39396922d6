//go:build linux

package field

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// device plays the far end by itself, for tests that ask many questions. It answers
// one request at a time, in order, to whoever is connected.
type device struct {
	*bench
	points []point // that it knows

	// behave may take its time over a request, and returns what to send for it.
	behave func(p point, reply string) string

	mu          sync.Mutex
	conn        stream
	connections atomic.Int32
}

// forty returns that many points of unit 1, whose questions are all of one length.
func forty() []point {
	points := make([]point, 40)
	for i := range points {
		points[i] = point{1, uint16(100 + i)}
	}
	return points
}

// play starts a device, and opens the driver with defaults but for those given.
func (b *bench) play(o linux.Options, points []point, behave func(p point, reply string) string) *device {
	d := &device{bench: b, points: points, behave: behave}
	b.device = d
	if o.Protocol == nil {
		o.Protocol = b.protocol
	}
	b.openDevice(o)
	requests := make(chan [2]string, 1000)
	var readers, worker sync.WaitGroup
	worker.Go(func() {
		for r := range requests {
			d.respond(r[0], r[1])
		}
	})
	if b.listener == nil {
		d.conn = b.far
		require.NoError(b, b.far.SetDeadline(time.Time{}))
		readers.Go(func() { d.read(b.far, requests) })
	} else {
		readers.Go(func() {
			for conn, err := b.listener.Accept(); err == nil; conn, err = b.listener.Accept() {
				conn, err := b.serve(conn)
				if err != nil {
					continue // the driver has given up on it
				}
				d.take(conn)
				readers.Go(func() { d.read(conn, requests) })
				defer conn.Close()
			}
		})
	}
	b.Cleanup(func() {
		b.close()
		readers.Wait()
		close(requests)
		worker.Wait()
	})

	require.NoError(b, b.dev.WaitReady(testrig.Context(b)))
	return d
}

func (d *device) take(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conn = conn
	d.connections.Add(1)
}

func (d *device) current() stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.conn
}

func (d *device) wireRequest(id string, p point) string {
	return d.request(id, d.unitOf(p), d.question(p))
}

// read passes on each request, as its id and its whole bytes.
func (d *device) read(conn io.Reader, requests chan<- [2]string) {
	buf := make([]byte, len(d.wireRequest(strings.Repeat(" ", d.idSize), d.points[0])))
	for _, err := io.ReadFull(conn, buf); err == nil; _, err = io.ReadFull(conn, buf) {
		requests <- [2]string{string(buf[:d.idSize]), string(buf)}
	}
}

func (d *device) respond(id, request string) {
	for _, p := range d.points {
		if d.wireRequest(id, p) == request {
			reply := d.behave(p, d.reply(id, d.unitOf(p), d.answer(p)))
			_, _ = io.WriteString(d.current(), reply) // the driver may have hung up
			return
		}
	}
}

// outcome is how one question ended.
type outcome struct {
	err             error
	wrong, doubtful bool
}

func (b *bench) do(p point) outcome {
	c := core.Command{Unit: b.unitOf(p), Payload: []byte(b.question(p))}
	reply, doubtful, err := b.dev.DoMarked(testrig.Context(b), c, nil)
	return outcome{err, err == nil && string(reply) != b.answer(p), doubtful}
}

// askAll asks for the points back to back, and returns the outcomes that were wrong.
// The last half must all be answered.
func (d *device) askAll() (wrong []outcome) {
	d.Helper()
	for i, p := range d.points {
		o := d.do(p)
		if o.wrong {
			wrong = append(wrong, o)
		}
		if i >= len(d.points)/2 {
			require.NoError(d, o.err, "question %d", i)
		}
	}
	return wrong
}

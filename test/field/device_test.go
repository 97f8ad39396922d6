//go:build linux

package field

import (
	"io"
	"net"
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

	// behave may take its time over a request, and returns what to send for it. The point
	// of a fence is the zero one.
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
	requests := make(chan request, 1000)
	var readers, worker sync.WaitGroup
	worker.Go(func() {
		for r := range requests {
			d.respond(r)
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

func (d *device) read(conn io.Reader, requests chan<- request) {
	for r, err := d.readRequest(conn); err == nil; r, err = d.readRequest(conn) {
		requests <- r
	}
}

func (d *device) respond(r request) {
	var asked point
	answer, known := d.fenceAnswer(r.payload)
	for _, p := range d.points {
		if d.unitOf(p) == r.unit && d.question(p) == r.payload {
			asked, answer, known = p, d.answer(p), true
		}
	}
	if d.echoes {
		d.write(d.request(r.id, r.unit, r.payload))
	}
	if known {
		d.write(d.behave(asked, d.reply(r.id, r.unit, answer)))
	}
}

// write ignores errors, since the driver may have hung up.
func (d *device) write(s string) { _, _ = io.WriteString(d.current(), s) }

// do asks for p, and fails the test if it is given another's value.
func (b *bench) do(p point, options ...option) error {
	b.Helper()
	c := core.Command{Unit: b.unitOf(p), Payload: []byte(b.question(p))}
	for _, o := range options {
		o(&c)
	}
	reply, err := b.dev.Do(testrig.Context(b), c, nil)
	if err == nil {
		require.Equal(b, b.answer(p), string(reply), "a wrong value")
	}
	return err
}

// askAll asks for the points back to back, and goes round again until half as many have
// been answered in a row. No value may be wrong.
func (d *device) askAll(options ...option) {
	d.Helper()
	start := time.Now()
	for asked, inARow := 0, 0; asked < len(d.points) || inARow < len(d.points)/2; asked++ {
		inARow++
		if err := d.do(d.points[asked%len(d.points)], options...); err != nil {
			require.Less(d, time.Since(start), testrig.Patience, "service has not resumed: %v", err)
			inARow = 0
		}
	}
}

//go:build linux

package host

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/uring"
)

// worker is the writer that has the kernel's io_uring threads make the writes.
type worker struct {
	ring   *ring
	device *device
	tag    uint64
}

// workers are those of a ring. A write of theirs may outlast its port, and so is not tagged with that.
type workers struct {
	made    uint32
	running map[uint64]*device // by tag
}

func (r *ring) newWorker(d *device) writer {
	if r.workers.running == nil {
		r.workers.running = map[uint64]*device{}
	}
	r.workers.made++
	return &worker{ring: r, device: d, tag: uint64(r.workers.made)<<32 | workerTag}
}

func (w *worker) start(deadline core.Time) {
	op := uring.Op{Tag: w.tag, FD: w.device.fd}
	if deadline != core.Never {
		op.Deadline = time.Duration(deadline)
	}
	w.ring.workers.running[w.tag] = w.device
	w.ring.ring.WriteOnWorker(op, w.device.packet)
}

func (w *worker) stop() {
	if w.ring.workers.running[w.tag] != nil {
		w.ring.ring.Cancel(w.tag)
	}
}

func (ws *workers) completed(c uring.Completion) {
	d := ws.running[c.Tag]
	delete(ws.running, c.Tag)
	d.inDriver.Done()
	d.returned(c.N, c.Errno)
}

// orphans are the packets of writes that were stuck when their ring closed. A driver may yet
// read one, and nothing will tell when it has, so they are never freed.
var orphans struct {
	sync.Mutex
	packets [][]byte
}

// abandon is for a ring that is closing. The kernel keeps the file of a running write open.
func (ws *workers) abandon() {
	orphans.Lock()
	defer orphans.Unlock()
	for _, d := range ws.running {
		orphans.packets = append(orphans.packets, d.packet)
		d.inDriver.Done()
	}
}

// thread is the writer that has a goroutine make the writes. It serves epoll, and a ring
// whose workers cannot be relied on.
type thread struct {
	device    *device
	deadlines chan core.Time // one for each write

	// The result of a write, and the task that takes it to the owner.
	n      int
	errno  unix.Errno
	report task
}

var writeDevice = unix.Write // a test plays the driver

func newThread(d *device) writer {
	t := &thread{device: d, deadlines: make(chan core.Time, 1)}
	t.report.then = func() { d.returned(t.n, t.errno) }
	go t.run(writeDevice)
	return t
}

func (t *thread) run(write func(fd int, packet []byte) (int, error)) {
	d := t.device
	for deadline := range t.deadlines {
		t.n, t.errno = 0, unix.ECANCELED
		if Now() < deadline {
			t.n, t.errno = errnoOf(write(d.fd, d.packet))
		}
		d.port.host.postTask(&t.report) // first, so that it comes before the end of a close
		d.inDriver.Done()
	}
}

func (t *thread) start(deadline core.Time) { t.deadlines <- deadline }

func (t *thread) stop() { close(t.deadlines) }

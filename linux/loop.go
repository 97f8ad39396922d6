//go:build linux

package linux

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/dialin"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

const (
	maxDevices       = 1 << 16 // on a loop
	maxLatencyBudget = 100 * time.Millisecond
)

// LoopOptions are a loop's settings. The zero value works.
type LoopOptions struct {
	// Backend is the kernel interface to use. The default is [Auto].
	Backend Backend

	// LatencyBudget saves CPU on a loop that polls many devices. While two or more have
	// sent nothing since their latest request, the owner may leave a reply, a Submit or a
	// Cancel waiting for this long, so that one wake-up serves several. Nothing on the loop
	// waits from the Submit or Do of an urgent command until its ending. No deadline or
	// timeout of an accepted command is put off, but an ordinary command whose deadline is
	// nearer than the budget may expire unsent, and end that much late. It is at most 100 ms,
	// and needs io_uring on Linux 6.12; elsewhere, as by default, nothing waits.
	// [Loop.SetLatencyBudget] changes it.
	LatencyBudget time.Duration

	// Logger logs a fallback to epoll, and is used by devices that have no logger
	// of their own. By default nothing is logged.
	Logger *slog.Logger
}

// Loop is an owner thread and the devices that it serves.
type Loop struct {
	// Fixed before the first device is opened.
	private  bool // the function Open made it for one device, with which it ends
	owner    *owner.Loop
	host     *host.Host       // nil inside a synctest bubble
	virtual  *virtual.Backend // nil outside one
	bubble   virtual.Bubble
	clock    host.Clock
	wake     func()     // the backend's
	calls    *sync.Pool // of *call
	thread   int
	backend  Backend
	fallback error
	logger   *slog.Logger
	done     chan struct{}

	receivers arena

	// Taken only to open, stop or retire a device.
	mu       sync.Mutex
	devices  map[*Device]struct{}
	stopping bool

	finished  atomic.Bool // stopping, and no device is left
	maySpin   atomic.Bool // see devicesChanged
	turnEnded broadcast

	yielder yielder // the owner's
}

// NewLoop starts an owner thread. Close the loop to end it. Inside a bubble of
// testing/synctest the loop runs on virtual time: see [Virtual].
func NewLoop(o LoopOptions) (*Loop, error) {
	want, err := o.Backend.clean()
	if err != nil {
		return nil, err
	}
	if err := checkBudget(o.LatencyBudget); err != nil {
		return nil, err
	}
	l := &Loop{bubble: virtual.Current(), logger: o.Logger, done: make(chan struct{}), devices: map[*Device]struct{}{}}
	started := make(chan error)
	go l.run(want, started)
	if err := <-started; err != nil {
		return nil, err
	}
	l.owner.SetBudget(o.LatencyBudget)
	if l.fallback != nil && l.logger != nil {
		l.logger.Info("using epoll", "cause", l.fallback)
	}
	return l, nil
}

// SetLatencyBudget changes [LoopOptions.LatencyBudget]. Any goroutine may call it.
func (l *Loop) SetLatencyBudget(budget time.Duration) error {
	if err := checkBudget(budget); err != nil {
		return err
	}
	l.owner.SetBudget(budget)
	return nil
}

func checkBudget(budget time.Duration) error {
	if budget < 0 || budget > maxLatencyBudget {
		return fmt.Errorf("%w: LatencyBudget %v is not from 0 to %v", core.ErrInvalid, budget, maxLatencyBudget)
	}
	return nil
}

// run is the owner. It never unlocks its thread, so the thread exits with the
// goroutine and the kernel frees the ring's state for that thread.
func (l *Loop) run(want Backend, started chan<- error) {
	runtime.LockOSThread()
	l.thread = unix.Gettid()
	var err error
	if l.bubble == virtual.Outside {
		err = l.useKernel(want)
	} else {
		err = l.useVirtualTime(want)
	}
	started <- err
	if err != nil {
		return
	}

	defer func() {
		if l.owner.InCallback() { // or else every caller would wait for ever
			panic("devsdk: a callback ended its goroutine, as runtime.Goexit and t.Fatal do")
		}
	}()
	for !l.finished.Load() {
		l.owner.Turn()
		l.turnEnded.wake()
	}
	if l.host != nil {
		l.host.Close()
	}
	close(l.done)
}

// Open adds a device and returns at once: it connects in the background, and
// may be down. The error is only for a bad address or option, or a loop that
// is stopping or has 65536 devices.
func (l *Loop) Open(address string, o Options) (*Device, error) {
	return l.open(address, nil, o)
}

// open adds a device. The mailbox is nil unless the device is on a Listener.
func (l *Loop) open(address string, mailbox *dialin.Mailbox, o Options) (*Device, error) {
	if err := l.bubble.CheckCaller("loop"); err != nil {
		return nil, err
	}
	d, err := newDevice(l, address, mailbox, &o)
	if err != nil {
		return nil, err
	}
	if err := l.adopt(d); err != nil {
		d.payloads.free()
		return nil, err
	}
	return d, nil
}

func (l *Loop) adopt(d *Device) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.stopping:
		return core.ErrClosed
	case len(l.devices) == maxDevices:
		return fmt.Errorf("%w: a loop serves at most %d devices", core.ErrFull, maxDevices)
	}
	l.devices[d] = struct{}{}
	l.devicesChanged()
	d.owned.Start()
	return nil
}

// devicesChanged lets a caller of Do spin if the loop has one device, but never on
// virtual time, which stands still while anything spins. It needs the lock.
func (l *Loop) devicesChanged() { l.maySpin.Store(len(l.devices) == 1 && l.virtual == nil) }

// retire runs on the owner when d has closed.
func (l *Loop) retire(d *Device) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.devices, d)
	l.devicesChanged()
	l.stopping = l.stopping || l.private
	l.finished.Store(l.stopping && len(l.devices) == 0)
}

// PostStop stops every device as [Device.PostStop] does, and then the loop.
func (l *Loop) PostStop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopping = true
	for d := range l.devices {
		d.PostStop()
	}
	if len(l.devices) == 0 {
		l.finished.Store(true)
		l.wake()
	}
}

// StopWait posts a stop and waits for the loop to end. If ctx ends first it
// returns an error; the stop goes on, and StopWait may be called again. Once it
// has returned nil no callback runs.
func (l *Loop) StopWait(ctx context.Context) error { return l.stopWait(ctx, l.PostStop, l.done) }

// Close is StopWait with no limit. It may be called more than once.
func (l *Loop) Close() error { return l.StopWait(context.Background()) }

func (l *Loop) stopWait(ctx context.Context, postStop func(), done <-chan struct{}) error {
	if l.onOwner() {
		return core.ErrOwnerContext
	}
	postStop()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if !isClosed(done) {
		return fmt.Errorf("still stopping: %w", ctx.Err())
	}
	return nil
}

// onOwner reports whether the caller is one of this loop's callbacks. It looks at
// the flag first, since gettid is a system call.
func (l *Loop) onOwner() bool { return l.owner.InCallback() && unix.Gettid() == l.thread }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

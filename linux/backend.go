//go:build linux

package linux

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/owner"
)

// Backend names the kernel interface that a loop uses. The contract is the
// same on both.
type Backend string

// The backends. The zero Backend means Auto.
const (
	Auto  Backend = "auto" // io_uring where it works, and otherwise epoll
	Uring Backend = "uring"
	Epoll Backend = "epoll"

	// Virtual is what Auto gives inside a bubble of testing/synctest, and cannot be asked
	// for. It runs on the bubble's clock, and reaches only the loopback devices that were
	// started there.
	Virtual Backend = "virtual"
)

// clean returns the constant that b names, in any letter case or usual spelling.
func (b Backend) clean() (Backend, error) {
	switch strings.ToLower(strings.TrimSpace(string(b))) {
	case "", "auto":
		return Auto, nil
	case "uring", "io_uring", "io-uring", "iouring":
		return Uring, nil
	case "epoll":
		return Epoll, nil
	}
	return "", fmt.Errorf("%w: backend %q is not auto, uring or epoll", core.ErrInvalid, string(b))
}

// useKernel sets up a loop on a real kernel. It must run on the owner's thread.
func (l *Loop) useKernel(want Backend) error {
	h, err := l.openHost(want)
	if err != nil {
		return err
	}
	l.host = h
	l.clock = host.Monotonic
	l.calls = kernelCalls
	l.owner = owner.NewLoop(h)
	l.wake = h.Wake
	l.yielder.loop = l.owner
	l.owner.Scheduler = &l.yielder
	return nil
}

func (l *Loop) openHost(want Backend) (h *host.Host, err error) {
	if want != Epoll {
		if h, err = host.NewUring(); err == nil {
			l.backend = Uring
			return h, nil
		}
		l.fallback = explainNoUring(err)
		if want == Uring {
			return nil, l.fallback
		}
	}
	l.backend = Epoll
	return host.NewEpoll()
}

func explainNoUring(err error) error {
	why := "io_uring cannot be set up"
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
		why = "io_uring is forbidden here, by a seccomp profile such as Docker's or by kernel.io_uring_disabled"
	case errors.Is(err, unix.ENOSYS):
		why = "this kernel or sandbox has no io_uring"
	case errors.Is(err, unix.ENOMEM):
		why = "io_uring needs more locked memory than ulimit -l allows"
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.EINVAL):
		why = "this kernel's io_uring is too old"
	}
	return fmt.Errorf("%s: %w", why, err)
}

// defaultUserTimeout outlasts the short outages that TCP rides out by itself.
const defaultUserTimeout = 30 * time.Second

func (o *Options) hostSettings() host.Settings {
	return host.Settings{
		// A device that is busy may stop reading for as long as it may take to reply.
		UserTimeout: cmp.Or(o.TCPUserTimeout, max(defaultUserTimeout, o.ReplyTimeout)),
		// A resolver usually gives a silent name server 5 s before it asks the next,
		// which would use up all of the default ConnectTimeout.
		UntimedLookup: o.ConnectTimeout == 0,
		TLS:           o.TLS.Clone(),
		Dial:          o.Dial,
		OpenFile:      o.OpenFile,
	}
}

// parseAddress also refuses an option that the address would ignore.
func (o *Options) parseAddress(where string) (address.Address, error) {
	a, err := address.Parse(where)
	switch {
	case err != nil:
	case o.TLS != nil && a.Kind != address.TLS:
		err = fmt.Errorf("%w: the TLS option needs a tls:// address, not %s", core.ErrInvalid, a)
	case o.Dial != nil && !slices.Contains(dialled, a.Kind):
		err = fmt.Errorf("%w: the Dial option cannot be used with %s", core.ErrInvalid, a)
	case o.OpenFile != nil && a.Kind != address.File:
		err = fmt.Errorf("%w: the OpenFile option needs a file:// address, not %s", core.ErrInvalid, a)
	}
	return a, err
}

// dialled are the kinds of link that are a connection which we make.
var dialled = []address.Kind{address.TCP, address.Unix, address.UnixPacket, address.TLS, address.Telnet, address.RFC2217}

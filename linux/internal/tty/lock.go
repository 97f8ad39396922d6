//go:build linux

package tty

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A process that was killed keeps its port until the kernel has torn down its
// io_uring, which takes some tens of milliseconds after the process is gone.
const (
	busyWait  = time.Second
	busyRetry = 20 * time.Millisecond
)

var errBusy = fmt.Errorf("the port is busy, in use by another program or device: %w", unix.EBUSY)

// lockDirs are where programs such as minicom leave their UUCP lock files.
var lockDirs = []string{"/run/lock", "/var/lock", "/run/lock/lockdev"}

// acquire opens and locks a port that no other program holds, whether by flock,
// TIOCEXCL or a lock file. It changes no setting of a port that is busy.
func acquire(ctx context.Context, path string) (fd int, err error) {
	if err := checkLockFiles(path); err != nil {
		return -1, err
	}
	ctx, cancel := context.WithTimeout(ctx, busyWait)
	defer cancel()
	for {
		// It is opened anew each time, since TIOCEXCL lasts until everybody has closed it.
		if fd, err = tryAcquire(path); !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EWOULDBLOCK) {
			return fd, err
		}
		select {
		case <-ctx.Done():
			return -1, errBusy
		case <-time.After(busyRetry):
		}
	}
}

func tryAcquire(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	// The kernel lets root open a port in spite of TIOCEXCL.
	if exclusive, _ := unix.IoctlGetUint32(fd, unix.TIOCGEXCL); exclusive != 0 {
		err = unix.EBUSY
	} else {
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// checkLockFiles returns an error if a lock file gives the port to another
// process that is running. A program may lock its own port before it opens it.
func checkLockFiles(path string) error {
	for _, name := range lockNames(path) {
		for _, dir := range lockDirs {
			file := filepath.Join(dir, "LCK.."+name)
			if pid := lockHolder(file); pid > 0 && pid != os.Getpid() && !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
				return fmt.Errorf("the port is busy, locked by process %d in %s: %w", pid, file, unix.EBUSY)
			}
		}
	}
	return nil
}

// lockNames returns the names under which a port may be locked, or none if it is
// missing. Programs differ on whether they follow a symbolic link, and on whether
// /dev/pts/3 is called 3 or pts_3.
func lockNames(path string) (names []string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil
	}
	for _, p := range []string{path, target} {
		names = append(names, filepath.Base(p))
		if below, ok := strings.CutPrefix(p, "/dev/"); ok {
			names = append(names, strings.ReplaceAll(below, "/", "_"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// lockHolder returns the process id with which a lock file begins, or 0.
func lockHolder(file string) int {
	// Anybody may write to the directory, so this may be a FIFO or a link to a device.
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	text := make([]byte, 32)
	_, _ = unix.Read(fd, text)
	var pid int32
	_, _ = fmt.Sscanf(unix.ByteSliceToString(text), "%d", &pid)
	return int(pid)
}

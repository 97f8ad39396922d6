//go:build linux

package tty

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// OpenDevice takes a character device that is not a tty for sole use, and returns its
// descriptor. It refuses any other file, so that a mistyped path overwrites nothing.
func OpenDevice(ctx context.Context, path string) (fd int, err error) {
	// Merely opening a block device has effects, so it is looked at first.
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return -1, err
	}
	if err := checkDevice(path, st.Mode); err != nil {
		return -1, err
	}
	fd, err = acquire(ctx, path)
	if errors.Is(err, unix.EACCES) && st.Mode&0o060 == 0 { // as hidraw and rpmsg are by default
		return -1, fmt.Errorf("%w: only its owner may open it, so give it to a group with a udev rule", err)
	}
	if err != nil {
		return -1, explain(path, err)
	}
	if IsTerminal(fd) {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("this is a tty, whose line must be set up: use serial://%s", path)
	}
	return fd, nil
}

func checkDevice(path string, mode uint32) error {
	switch mode & unix.S_IFMT {
	case unix.S_IFCHR:
		return nil
	case unix.S_IFSOCK:
		return fmt.Errorf("this is a socket, not a character device: use unixpacket://%s or unix://%[1]s", path)
	}
	return fmt.Errorf("this is %s, not a character device", Describe(mode))
}

// Describe names a kind of file that no link is on, by the mode that stat gives.
func Describe(mode uint32) string {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return "a regular file"
	case unix.S_IFBLK:
		return "a block device"
	case unix.S_IFDIR:
		return "a directory"
	case unix.S_IFIFO:
		return "a pipe"
	}
	return "a special file"
}

// IsTerminal reports whether fd is a tty. Unlike isatty, it is not misled by a line
// discipline that has no settings, or by a driver that lets every ioctl succeed.
func IsTerminal(fd int) bool {
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGDEV)
	return err == nil && number != 0
}

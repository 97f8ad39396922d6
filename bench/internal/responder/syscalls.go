//go:build linux

package responder

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls are hidden from Go's scheduler, which would otherwise wake up to 50,000
// times a second on the responder's CPU to check on them. Its signal to preempt still
// ends a wait, so the process's other goroutines do get to run.

// waitForEvents returns 0 if it is interrupted.
func waitForEvents(epoll int, events []unix.EpollEvent) int {
	const forever = ^uintptr(0)
	n, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), forever, 0, 0)
	return max(int(n), 0)
}

// transfer reads or writes, and returns -1 after an error.
func transfer(call uintptr, fd int, buf []byte) int {
	n, _, _ := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	return int(n)
}

func setTimer(fd int, wait time.Duration) error {
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}
	if _, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(fd), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

//go:build linux

package testrig

import (
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// StartWithoutUring starts cmd under a seccomp filter that answers
// io_uring_setup with errno: EPERM as Docker does, or ENOSYS as an old kernel.
func StartWithoutUring(cmd *exec.Cmd, errno unix.Errno) error {
	started := make(chan error)
	go func() {
		// The filter is this thread's and its children's. The thread is never
		// unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := denyUring(errno)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}

func denyUring(errno unix.Errno) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_IO_URING_SETUP, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, e := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); e != 0 {
		return e
	}
	return nil
}

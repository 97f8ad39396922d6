//go:build linux

// Package doctor is the command that examines what the driver needs of this machine. It
// changes nothing, and opens no serial port, since that alone can reset a device.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/uring"
)

// Finding is the result of one check. It is a problem if it has a remedy.
type Finding struct {
	Check  string `json:"check"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// examination is everything that was found.
type examination struct {
	Backend  linux.Backend `json:"backend"` // what auto picks; empty if neither works
	Findings []Finding     `json:"findings"`
}

const (
	// fewDescriptors is the traditional limit, which a large gateway outgrows.
	fewDescriptors = 1024
	// littleLocked is about what the driver's ring needs where it is charged.
	littleLocked = 1 << 20
)

// examine runs every check.
func examine() examination {
	picked, backend := checkBackend()
	findings := []Finding{{Check: "kernel", Detail: "Linux " + kernelRelease() + " on " + runtime.GOARCH}, backend}
	if picked == linux.Uring {
		findings = append(findings, checkRing())
	}
	findings = append(findings, checkDescriptors(limit(unix.RLIMIT_NOFILE)), checkLocked(limit(unix.RLIMIT_MEMLOCK), picked))
	return examination{picked, append(findings, checkPorts("/")...)}
}

func kernelRelease() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // which fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}

// try starts a loop on a backend, and closes it.
func try(b linux.Backend) error {
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: b})
	if err != nil {
		return err
	}
	return loop.Close()
}

func checkBackend() (linux.Backend, Finding) {
	noUring := try(linux.Uring)
	if noUring == nil {
		return linux.Uring, Finding{Check: "backend", Detail: "uring, because a ring could be set up"}
	}
	remedy := uringRemedy(noUring, readText("/proc/sys/kernel/io_uring_disabled"))
	if err := try(linux.Epoll); err != nil {
		return "", Finding{"backend", fmt.Sprintf("none: %v; and epoll fails too: %v", noUring, err), remedy}
	}
	return linux.Epoll, Finding{"backend", "epoll, because " + noUring.Error(),
		"none is needed, since epoll keeps the same contract; for io_uring, " + remedy}
}

func uringRemedy(err error, disabled string) string {
	const seccomp = "allow io_uring_setup, io_uring_enter and io_uring_register in the container's seccomp profile or the service's SystemCallFilter"
	switch {
	case errors.Is(err, unix.EPERM) && disabled == "1":
		return "join the group in kernel.io_uring_group, or run sysctl kernel.io_uring_disabled=0"
	case errors.Is(err, unix.EPERM) && disabled == "2":
		return "run sysctl kernel.io_uring_disabled=0"
	case errors.Is(err, unix.EPERM):
		return seccomp
	case errors.Is(err, unix.EACCES):
		return "allow io_uring in the SELinux or AppArmor policy"
	case errors.Is(err, unix.ENOSYS):
		return "use a kernel built with CONFIG_IO_URING, or " + seccomp
	case errors.Is(err, unix.ENOMEM):
		return "raise ulimit -l, or the service's LimitMEMLOCK"
	case errors.Is(err, unix.EMFILE):
		return "raise ulimit -n, or the service's LimitNOFILE"
	}
	return "use Linux 5.12 or later"
}

func checkRing() Finding {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ring, err := uring.New(2)
	if err != nil {
		return Finding{"ring", err.Error(), uringRemedy(err, "")}
	}
	defer ring.Close()
	const needed = "fast poll, no dropped completions, timed waits, native workers"
	if !ring.Deferred() {
		return Finding{"ring", needed + "; no deferred completions", "none is needed; Linux 6.1 or later interrupts the owner less"}
	}
	return Finding{Check: "ring", Detail: needed + ", deferred completions"}
}

func limit(resource int) uint64 {
	var l unix.Rlimit
	_ = unix.Getrlimit(resource, &l) // which fails only for an unknown resource
	return l.Cur
}

// checkDescriptors sees the limit as any Go program does: raised to the hard one.
func checkDescriptors(n uint64) Finding {
	f := Finding{Check: "descriptors", Detail: fmt.Sprintf("%d may be open, and each device takes one", n)}
	if n <= fewDescriptors {
		f.Remedy = "for more devices raise ulimit -Hn, or the service's LimitNOFILE"
	}
	return f
}

func checkLocked(n uint64, picked linux.Backend) Finding {
	f := Finding{Check: "locked memory", Detail: fmt.Sprintf("%d KiB", n>>10)}
	switch {
	case n == unix.RLIM_INFINITY:
		f.Detail = "unlimited"
	case n < littleLocked && picked == linux.Uring:
		f.Detail += ", which was enough for one ring"
	case n < littleLocked:
		f.Remedy = "some kernels count rings against it: raise ulimit -l, or the service's LimitMEMLOCK, to 8 MiB"
	}
	return f
}

// readText returns what a small file holds, or nothing.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

//go:build linux

// Command init is the first process of a virtual machine. It prepares what the
// tests need, runs every test binary in /tests, and powers off.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "this powers the machine off, and runs only as its first process")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Println("kernel tests failed:", err)
	} else {
		fmt.Println("kernel tests passed")
	}
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // lets the console catch up
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func run() error {
	err := errors.Join(
		mount("proc", "/proc"), mount("devtmpfs", "/dev"), mount("devpts", "/dev/pts"), mount("tmpfs", "/tmp"),
		raiseLoopback(),
		os.MkdirAll("/etc", 0o755),
		os.WriteFile("/etc/hosts", []byte("127.0.0.1 localhost\n"), 0o644),
	)
	if err != nil {
		return err
	}
	version, err := os.ReadFile("/proc/version")
	fmt.Printf("%s", version)

	tests, _ := filepath.Glob("/tests/*.test") // the pattern is well formed
	if len(tests) == 0 {
		return errors.New("no test binaries")
	}
	for _, test := range tests {
		fmt.Println(test)
		cmd := exec.Command(test, "-test.timeout=20m")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		err = errors.Join(err, cmd.Run())
	}
	return err
}

func mount(kind, at string) error {
	return errors.Join(os.MkdirAll(at, 0o755), unix.Mount(kind, at, kind, 0, ""))
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

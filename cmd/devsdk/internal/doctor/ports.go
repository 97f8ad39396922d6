//go:build linux

package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const portCheck = "serial port"

// checkPorts looks at the ports of the system whose /dev and /sys are in root.
func checkPorts(root string) (findings []Finding) {
	for _, name := range portNames(root) {
		findings = append(findings, checkPort(filepath.Join(root, "dev", name)))
		findings = append(findings, checkLatency(root, name)...)
	}
	if findings == nil {
		return []Finding{{Check: portCheck, Detail: "none found"}}
	}
	return findings
}

// portNames lists the ttys that have hardware behind them. A container may have
// the node of one without its entry in /sys, or the reverse.
func portNames(root string) (names []string) {
	class := filepath.Join(root, "sys/class/tty")
	devices, _ := fs.Glob(os.DirFS(class), "*/device")
	for _, device := range devices {
		// Type 0 is a place that the kernel keeps for a UART which is not there.
		if name := filepath.Dir(device); readText(filepath.Join(class, name, "type")) != "0" {
			names = append(names, name)
		}
	}
	for _, pattern := range []string{"ttyUSB*", "ttyACM*", "ttyAMA*", "rfcomm*"} {
		nodes, _ := fs.Glob(os.DirFS(filepath.Join(root, "dev")), pattern)
		names = append(names, nodes...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func checkPort(path string) Finding {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	if err == nil {
		err = unix.Access(path, unix.R_OK|unix.W_OK)
	}
	switch {
	case err == nil:
		return Finding{Check: portCheck, Detail: path + " may be read and written"}
	case errors.Is(err, unix.ENOENT):
		return Finding{portCheck, path + " is known to the kernel but missing from /dev",
			"to use it in a container, pass it in: --device " + path}
	}
	return Finding{portCheck, fmt.Sprintf("%s: %v", path, err), accessRemedy(&st)}
}

// checkLatency reports an FTDI adapter that holds input back, as it does for
// 16 ms unless told otherwise. No other driver has this file.
func checkLatency(root, name string) []Finding {
	file := filepath.Join(root, "sys/class/tty", name, "device/latency_timer")
	ms, _ := strconv.Atoi(readText(file))
	if ms <= 1 {
		return nil
	}
	return []Finding{{
		"latency timer", fmt.Sprintf("%s holds input back for up to %d ms", filepath.Join(root, "dev", name), ms),
		"none is needed, since devsdk asks for 1 ms while it has the port open; for other programs, run echo 1 | sudo tee " + file,
	}}
}

func accessRemedy(st *unix.Stat_t) string {
	const groupMayUse = 0o060
	if st.Mode&groupMayUse != groupMayUse || st.Gid == 0 {
		return `give it a udev rule with GROUP="dialout", MODE="0660", and join that group`
	}
	group := strconv.Itoa(int(st.Gid))
	if g, err := user.LookupGroupId(group); err == nil {
		group = g.Name
	}
	return fmt.Sprintf("join its group with sudo usermod -aG %s $USER, and log in again", group)
}

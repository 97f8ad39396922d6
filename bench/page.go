//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	beginMarker = "<!-- begin generated -->\n"
	endMarker   = "\n<!-- end generated -->\n"
)

// renew replaces the tables between a page's markers, and the chart of the first
// table, whose file has the page's name.
func renew(page string, tables []table) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s lacks the markers around its tables", page)
	}
	var kernel unix.Utsname
	if err := unix.Uname(&kernel); err != nil {
		return err
	}
	release, _, _ := strings.Cut(unix.ByteSliceToString(kernel.Release[:]), "-")
	var text strings.Builder
	fmt.Fprintf(&text, "\nMeasured with %d CPUs, on Linux %s and %s.\n", runtime.NumCPU(), release, runtime.Version())
	for _, t := range tables {
		text.WriteString(t.markdown())
	}
	return errors.Join(
		os.WriteFile(page, []byte(before+beginMarker+text.String()+endMarker+after), 0o644),
		os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", []byte(chart(tables[0])), 0o644),
	)
}

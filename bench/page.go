//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
	var text strings.Builder
	for _, t := range tables {
		text.WriteString(t.markdown())
	}
	return errors.Join(
		os.WriteFile(page, []byte(before+beginMarker+text.String()+endMarker+after), 0o644),
		os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", []byte(chart(tables[0])), 0o644),
	)
}

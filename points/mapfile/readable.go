package mapfile

import (
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// This file reads a column that says, apart from the access, whether a register can be read.

var tickMarks = strings.NewReplacer("✓", "yes", "✔", "yes", "√", "yes", "●", "yes", "✗", "no", "✘", "no", "×", "no")

// parseReadable returns what a cell says, and whether it is understood.
func parseReadable(cell string, c column) (readable, ok bool) {
	if access, ok := accessWords[word(cell)]; ok {
		return access.Readable(), true
	}
	yes, ok := yesOrNo[word(tickMarks.Replace(cell))]
	return yes != c.says("writeonly"), ok
}

// isUnreadable reports whether the column says not to read the row.
func (r *row) isUnreadable() bool {
	readable, ok := parseReadable(r.readableCell(), r.column(readableField))
	return ok && !readable
}

// readableCell returns the row's cell, or what the options say that a missing tick means.
func (r *row) readableCell() string {
	if r.isUnticked() {
		return r.meanings[spelling{field: readableField}]
	}
	return r.get(readableField)
}

// isUnticked reports whether a row that can be written has a blank where a tick would let it be read.
func (r *row) isUnticked() bool {
	if !r.has(readableField) || r.get(readableField) != "" || r.column(readableField).says("writeonly") {
		return false
	}
	access, _ := parseAccess(r.get(accessField), r.column(accessField))
	return access == points.ReadWrite
}

// checkReadable asks about a cell that is neither yes nor no.
func (r *row) checkReadable() error {
	cell := r.readableCell()
	if _, ok := parseReadable(cell, r.column(readableField)); ok || cell == "" && !r.isUnticked() {
		return nil
	}
	return unclear(fmt.Errorf("%s is not yes or no", quote(cell)), readableField, cell, "no", "yes")
}

package mapfile

import (
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
)

var accessWords = spellings(map[points.Access]string{
	points.ReadOnly:  "r ro rd read readonly readable lesen 只读",
	points.ReadWrite: "rw wr rdwr readwrite writeread readandwrite lesenschreiben 读写",
	points.WriteOnly: "w wo write writeonly 只写",
})

// parseAccess returns what a cell allows, and whether it is understood.
func parseAccess(cell string, c column) (points.Access, bool) {
	name := word(cell)
	if c.says("writab", "writeab") || word(c.header) == "write" {
		// The column says nothing against reading.
		if yesOrNo[name] || name == "w" || name == "write" {
			return points.ReadWrite, true
		}
		if _, isAnswer := yesOrNo[name]; isAnswer {
			return points.ReadOnly, true
		}
	}
	access, ok := accessWords[name]
	return access, ok || cell == ""
}

func (r *row) access() (points.Access, bool) {
	access, ok := parseAccess(r.get(accessField), r.column(accessField))
	if word(r.get(accessField)) == points.Hidden.String() { // which in any other column says nothing of access
		access, ok = points.Hidden, true
	}
	switch {
	case !ok || !r.isUnreadable():
		return access, ok
	case access.Writable():
		return points.WriteOnly, true
	}
	return points.Reserved, true
}

func (r *row) readAccess() error {
	const longestCode = 4 // a longer text is likelier to have moved here from another column
	access, ok := r.access()
	if ok {
		r.point.Access = access
		return nil
	}
	cell := r.get(accessField)
	err := fmt.Errorf("%s is not r, rw, w, hidden or reserved", quote(cell))
	first, _, _ := strings.Cut(cell, " ")
	likely, known := accessWords[word(first)]
	if r.place.isCanonical || !known && len(cell) > longestCode {
		return err
	}
	return unclear(err, accessField, cell, prefer([]string{"r", "rw", "w"}, likely.String())...)
}

package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// names has the names that are in use, also by bad rows.
type names map[string]*nameUse

type nameUse struct {
	row      int  // that has it
	repeated bool // another row would have had it, so a formula may mean either
	suffixes int  // that have been tried after it
}

// take returns a name that is not yet in use. The suffix is the address rather than a count,
// so that it survives the addition of a row.
func (n names) take(name string, at modbus.Address, row int) string {
	if n[name] != nil {
		n[name].repeated = true
		name = fmt.Sprintf("%s_%d", name, at.Offset)
	}
	free := name
	for n[free] != nil {
		n[name].suffixes++
		free = fmt.Sprintf("%s_%d", name, 1+n[name].suffixes)
	}
	n[free] = &nameUse{row: row}
	return free
}

// name returns the first name that the row has.
func (r *row) name() string { return cmp.Or(r.texts(nameField)...) }

func (r *row) literalName() string { return strings.TrimSpace(strings.TrimPrefix(r.name(), literal)) }

func (r *row) readName() error {
	name := r.literalName()
	if name == "" {
		if r.place.isCanonical || r.get(typeField) == "" {
			return errors.New("there is no name")
		}
		name = fmt.Sprintf("%v_%d", r.point.Address.Table, r.point.Address.Offset)
		r.note(unnamed)
	}
	r.point.Name = r.names.take(name, r.point.Address, r.cells.Number)
	if r.point.Name != name {
		r.remarks.add(renamed, quote(r.point.Name))
	}
	return nil
}

func (r *row) readDescription() error {
	r.point.Description = strings.Join(slices.Concat(r.texts(descriptionField), r.runOver()), "; ")
	return nil
}

// describe adds what has no field of its own to the description.
func (r *row) describe(text string) {
	r.point.Description = strings.TrimPrefix(r.point.Description+"; "+clean(text), "; ")
}

var reservedForm = regexp.MustCompile(`^[(\[<]?(reserved|rsvd|not used|unused|spare)[)\]>]?[ _#-]*\d*$` +
	`|^reserved[ ,(-]+(for (future|internal|factory|manufacturer)|do not|not used)\b`)

func saysReserved(s string) bool { return reservedForm.MatchString(strings.ToLower(s)) }

func (r *row) isReserved() bool {
	if r.name() == "" {
		return slices.ContainsFunc(cleanAll(r.cells.Cells), saysReserved)
	}
	access, _ := r.access()
	return access == points.Reserved || saysReserved(r.name()) || saysReserved(r.get(accessField)) || saysReserved(r.get(typeField)) ||
		strings.EqualFold(r.get(typeField), "pad")
}

func (r *row) readReserved() error {
	r.reserve()
	if r.isUnreadable() {
		r.note(unreadable)
	}
	if saysReserved(r.get(accessField)) || r.isUnreadable() && !saysReserved(r.name()) {
		r.point.Name = r.literalName()
	}
	return nil
}

// reserve makes the row's point a range of addresses that is never read.
func (r *row) reserve() {
	r.factor, r.formula = scaleRegister{}, nil
	length := r.place.count
	if k, err := parseKind(r.get(typeField)); length == 0 && err == nil {
		length = max(k.length, k.Registers())
	}
	r.point = points.Point{Address: r.point.Address, Access: points.Reserved, Length: max(length, 1)}
}

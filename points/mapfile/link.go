package mapfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// This file ties each point to the rows that it needs, once every row has been read and named.

// faults are by the index of the entry.
type faults map[int]error

// link makes the map. A point that cannot have what it needs becomes a bad row.
func (l *list) link() (*points.Map, error) {
	l.linkScaleRegisters()
	if l.options.RegistersOnly {
		l.dropFormulas()
	}
	l.rejectWithDependants(l.linkFormulas())
	// NewMap stops at the first of its few stages that finds faults, and finds all of that stage's.
	for {
		m, err := l.newMap()
		found := faultsIn(err)
		if len(found) == 0 {
			return m, err
		}
		l.rejectWithDependants(found)
	}
}

func (l *list) newMap() (*points.Map, error) {
	all := make([]points.Point, len(l.entries))
	for i, e := range l.entries {
		all[i] = e.Point
	}
	return points.NewMap(all)
}

// faultsIn returns the faults of single points in an error of [points.NewMap].
func faultsIn(err error) faults {
	found := faults{}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, fault := range joined.Unwrap() {
			if bad, ok := errors.AsType[*points.PointError](fault); ok {
				found[bad.Index] = bad
			}
		}
	}
	return found
}

// values returns the entries that are not reserved, by their rows.
func (l *list) values() map[int]*entry {
	byRow := make(map[int]*entry, len(l.entries))
	for i := range l.entries {
		if e := &l.entries[i]; e.isValue() {
			byRow[e.row] = e
		}
	}
	return byRow
}

// dropFormulas leaves each point as it is in its registers.
func (l *list) dropFormulas() {
	for i := range l.entries {
		if e := &l.entries[i]; e.formula != nil {
			e.formula, e.Formula = nil, nil
			e.Min, e.Max = points.Value{}, points.Value{} // which were of the result
		}
	}
}

// linkFormulas finds the rows that each formula needs, and gives it its final text.
func (l *list) linkFormulas() faults {
	found := faults{}
	if !slices.ContainsFunc(l.entries, func(e entry) bool { return e.formula != nil }) {
		return found
	}
	f := finder{list: l, byRow: l.values(), byFoldedName: map[string][]string{}}
	for name := range l.names {
		folded := strings.ToLower(name)
		f.byFoldedName[folded] = append(f.byFoldedName[folded], name)
	}
	for i := range l.entries {
		if e := &l.entries[i]; e.formula != nil {
			if err := f.complete(e); err != nil {
				found[i] = &points.PointError{Index: i, Name: e.Name, Field: string(formulaField), Err: err}
			}
		}
	}
	return found
}

// finder finds the rows that formulas name. Unlike [points.NewMap] it knows the names of bad rows,
// and those that were repeated, so it never takes another row for one of them.
type finder struct {
	*list
	byRow        map[int]*entry
	byFoldedName map[string][]string
}

func (f *finder) complete(e *entry) (err error) {
	for i := range e.formula {
		p := &e.formula[i]
		if p.kind == namePiece && (p.text != p.target || !f.isParam(p.target)) {
			p.row, err = f.rowNamed(p.target)
		}
		switch input := f.byRow[p.row]; {
		case err != nil:
			return err
		case p.row == 0:
		case input == nil:
			return fmt.Errorf("it needs row %d, which is a bad row or holds no value", p.row)
		case p.kind == rowPiece:
			p.text = nameInFormula(input.Name)
		}
	}
	e.Formula, err = points.ParseFormula(e.formula.String(), f.options.Params)
	return err
}

// rowNamed returns 0 for a point of another device.
func (f *finder) rowNamed(name string) (int, error) {
	like := f.byFoldedName[strings.ToLower(name)]
	if f.names[name] != nil {
		like = []string{name}
	}
	switch {
	case len(like) == 1 && !f.names[like[0]].repeated:
		return f.names[like[0]].row, nil
	case len(like) > 0:
		return 0, fmt.Errorf("several rows are named %s; give each a name of its own", quote(name))
	case isOnOtherDevice(name):
		return 0, nil
	}
	return 0, unknownName(name)
}

// unknownName is the fault of a name in a formula that is no row and no parameter.
type unknownName string

func (u unknownName) Error() string {
	return "no point or parameter has the name " + quote(string(u))
}

// offerNames tells the first few problems with an unknown name what it may be a slip for. No more
// are told, since each of them costs a search through all names.
func (l *list) offerNames() {
	const most, longest = 10, 80
	var known []string
	offers := 0
	for i := range l.badRows {
		if l.badRows[i].Unknown == "" || offers == most {
			continue
		}
		if offers == 0 {
			known = slices.AppendSeq(slices.Collect(maps.Keys(l.names)), maps.Keys(l.options.Params))
			known = slices.DeleteFunc(known, func(s string) bool { return len(s) > longest })
			slices.Sort(known)
		}
		l.badRows[i].Known = known
		offers++
	}
}

// rejectWithDependants is reject, also for each formula that needs a rejected row, however indirectly.
func (l *list) rejectWithDependants(found faults) {
	if len(found) == 0 {
		return
	}
	dependants := map[int][]int{} // the indexes of entries, by the row that they need
	for i, e := range l.entries {
		for _, p := range e.formula {
			if p.row != 0 {
				dependants[p.row] = append(dependants[p.row], i)
			}
		}
	}
	for queue := slices.Sorted(maps.Keys(found)); len(queue) > 0; queue = queue[1:] {
		row := l.entries[queue[0]].row
		for _, i := range dependants[row] {
			if found[i] == nil {
				found[i] = fmt.Errorf("its formula needs row %d, which is a bad row", row)
				queue = append(queue, i)
			}
		}
	}
	l.reject(found)
}

// reject turns the entries with a fault into bad rows. A write-only one stays, as reserved.
func (l *list) reject(found faults) {
	kept := l.entries[:0]
	for i, e := range l.entries {
		if found[i] != nil {
			l.badRows = append(l.badRows, l.linkProblem(e.row, found[i]))
			if e.Access != points.WriteOnly || e.HasQuery() {
				continue
			}
			e = entry{Point: points.Point{Address: e.Address, Access: points.Reserved, Length: e.Range().Count}, row: e.row}
		}
		kept = append(kept, e)
	}
	l.entries = kept
}

func (l *list) linkProblem(row int, err error) Problem {
	if bad, ok := errors.AsType[*points.PointError](err); ok && bad.Field == string(formulaField) {
		return l.problem(row, formulaField, bad.Err)
	}
	return l.problem(row, "", err)
}

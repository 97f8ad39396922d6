package mapfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// list turns the rows of a table into points.
type list struct {
	*table
	conventions
	options  Options
	meanings map[spelling]string
	export   export
	fileName string

	shape   shape
	targets map[string]int // what a scale factor can refer to, and the number of its row
	poll    boundsPoll

	computed []sheet.Row // which are not among the table's rows
	known    vocabulary  // the names of all rows, if the list has formulas

	lastHeading string // above the row that is being read

	entries []entry
	names   names

	doubts  []Problem // which only an option can settle
	badRows []Problem
	remarks remarks
}

func newList(t *table, fileName string, o Options) *list {
	e := exportWith(t.header)
	o.Scale, o.Length = cmp.Or(e.scale, o.Scale), cmp.Or(e.length, o.Length)
	return &list{table: t, options: o, meanings: meaningsOf(slices.Concat(e.means, o.Means)), export: e, fileName: fileName, names: names{}}
}

// entry is a point and the row that it came from.
type entry struct {
	points.Point
	row     int
	factor  scaleRegister
	formula draft // nil if it has none
}

func (e entry) isValue() bool { return e.Access != points.Reserved }

func (l *list) read() (*points.Map, []Problem, error) {
	// Each stage relies on the answers to those before it.
	stages := []func(){l.requireColumns, l.surveyColumns, l.survey, l.readRows, l.readComputed}
	if l.queries {
		stages = []func(){l.requireColumns, l.surveyQueries, l.readQueries, l.readComputed}
	}
	for _, stage := range stages {
		stage()
		if l.doubts != nil {
			return nil, nil, &Error{Problems: l.doubts}
		}
	}
	m, err := l.link()
	slices.SortStableFunc(l.badRows, func(a, b Problem) int { return a.Row - b.Row })
	l.offerNames()
	switch {
	case l.badRows != nil && (!l.options.SkipBadRows || !slices.ContainsFunc(l.entries, entry.isValue)):
		return nil, nil, &Error{Problems: l.badRows}
	case err != nil:
		return nil, nil, refusal("%v", err)
	case len(l.entries) == 0 && l.queries:
		return nil, nil, refusal("the list has no rows with a query")
	case len(l.entries) == 0:
		return nil, nil, refusal("the list has no rows with an address")
	}
	l.noteOverlaps()
	return m, l.warnings(), nil
}

func (l *list) readRows() {
	l.indexTargets()
	pairs := l.findPairs()
	for i := 0; i < len(l.rows); i++ {
		r := row{list: l, cells: l.rows[i], pair: pairs[i]}
		if r.pair != nil {
			r.cells = l.joinCells(r.pair)
			i++
		}
		if fault := r.read(); fault != nil {
			l.badRows = append(l.badRows, *fault)
		}
	}
	l.askAboutBounds()
}

func (l *list) warnings() (all []Problem) {
	var unused []string
	for _, c := range l.ignored {
		if c.header != "" || !l.takesRunOver(c) {
			unused = append(unused, c.String())
		}
	}
	if unused != nil {
		all = append(all, Problem{Text: "columns that were not used: " + few(unused)})
	}
	all = append(all, l.remarks.problems()...)
	for _, bad := range l.badRows {
		bad.Text = "skipped: " + bad.Text
		all = append(all, bad)
	}
	return all
}

// noteOverlaps looks for numbers and strings that share a register, which is how a wrong
// type or length shows. Bits of a register that is also listed whole are usual.
func (l *list) noteOverlaps() {
	var whole []*entry
	for i := range l.entries {
		if e := &l.entries[i]; e.Range().Count > 0 && !e.Partial() && e.Access.Readable() {
			whole = append(whole, e)
		}
	}
	slices.SortStableFunc(whole, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Address.Table, b.Address.Table), cmp.Compare(a.Address.Offset, b.Address.Offset))
	})
	for i := 1; i < len(whole); i++ {
		if a, b := whole[i-1], whole[i]; a.Address.Table == b.Address.Table && int(b.Address.Offset) < a.Range().End() {
			l.remarks.add(overlap, fmt.Sprintf("%d and %d", a.row, b.row))
		}
	}
}

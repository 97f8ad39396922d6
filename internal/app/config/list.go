//go:build linux

package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/modbus"
)

// List is the settings that say how to read a register list.
type List struct {
	table   *Table
	options mapfile.Options
	columns []string
	means   []string
	order   *modbus.Order
	wanted  ListKind
}

// ListKind is what the points of a list must have.
type ListKind uint8

// The kinds of list. One with only formulas passes for any but QueryList.
const (
	RegisterList ListKind = iota // addresses, for Modbus
	QueryList                    // queries, for SCPI, AT and plain lines
	AnyList
)

// Want makes Read refuse the other kind of list. By default it wants a RegisterList.
func (l *List) Want(kind ListKind) { l.wanted = kind }

func (k ListKind) check(path string, m *points.Map) error {
	switch {
	case k == RegisterList && m.HasQueries():
		return Invalid("%s has queries, which are for scpi, at and line, and this needs a list of Modbus registers with an address column", path)
	case k == QueryList && !m.HasQueries():
		return Invalid("%s has no queries: scpi, at and line need a list with a query column in place of address", path)
	}
	return nil
}

// ListKeys are the keys of a [List], but for order, which a command may have for another use too.
var ListKeys = []string{
	"addresses", "table", "scale", "bounds", "length", "sign", "pairs", "column", "means", "device-id", "sheet", "encoding", "skip-bad-rows",
	"params",
}

// AddFields adds the settings to a table. If that has an order already, order is where it goes.
func (l *List) AddFields(t *Table, order *modbus.Order) {
	o := &l.options
	l.table = t
	l.order = cmp.Or(order, new(modbus.Order))
	Add(t, &o.Addresses, "addresses", "style", parseWord, "what the list's bare numbers are: wire, one-based, reference (40001) or hex")
	Add(t, &o.Table, "table", "name", parseTable, "the table of rows that name none: holding, input, coil or discrete")
	Add(t, &o.Scale, "scale", "way", parseWord, "what the list's gain or scale factor does to a raw value: multiply, divide or power (of ten)")
	Add(t, &o.Bounds, "bounds", "way", parseWord, "what the min and max of the list's scaled points are: raw, scaled or none")
	Add(t, &o.Length, "length", "unit", parseWord, "what the list's lengths count: registers or bytes")
	Add(t, &o.Sign, "sign", "way", parseWord, "what an unsigned value is whose row allows negatives: signed or unsigned")
	Add(t, &o.Pairs, "pairs", "way", parseWord, "how to read two rows that are named high and low: join, apart or by-name")
	if order == nil {
		Add(t, l.order, "order", "name", modbus.ParseOrder, "the byte order of wide values that state none: abcd, cdab, badc or dcba")
	}
	t.Texts(&l.columns, "column", "which column holds a field, as `field=HEADER` or field=LETTER, or field= for none, or unused=LETTER; repeatable")
	t.Texts(&l.means, "means", "what a cell of the list means, as `field:CELL=MEANING`; repeatable")
	t.Text(&o.DeviceID, "device-id", "the `id` whose rows to keep, in a list of several devices")
	t.Text(&o.Sheet, "sheet", "the `name` of the workbook's sheet")
	t.Text(&o.Encoding, "encoding", "the `name` of the list's encoding (default Unicode)")
	t.Switch(&o.SkipBadRows, "skip-bad-rows", "go on without the rows that cannot be understood")
	Add(t, &o.Params, "params", KindTexts, l.withParam, "a number for the map's formulas, as `name=VALUE`; repeatable")
}

const maxParams = 256

// thousandsOrFraction matches a number such as 1.000 or 2.500, also in a ratio such as 1.000/5.
var thousandsOrFraction = regexp.MustCompile(`(?:^|[^\d])[1-9]\d{0,2}\.\d\d0(?:$|[^\d])`)

// withParam returns the parameters with a further one, given as NAME=VALUE.
func (l *List) withParam(text string) (map[string]points.Value, error) {
	name, number, ok := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !ok {
		return nil, fmt.Errorf("want a name and a number, such as ct=40, not %.40q", text)
	}
	if err := points.CheckParam(name); err != nil {
		return nil, err
	}
	if thousandsOrFraction.MatchString(number) {
		return nil, fmt.Errorf("%.40s: %.40q may have a separator for thousands; write it without the dot, or without the last 0", name, number)
	}
	v, err := points.ParseNumber(number)
	if err != nil {
		return nil, fmt.Errorf("%.40s: %w", name, err)
	}
	params := map[string]points.Value{name: v}
	for other, value := range l.options.Params {
		if strings.EqualFold(other, name) {
			return nil, fmt.Errorf("%.40s is given twice", name)
		}
		params[other] = value
	}
	if len(params) > maxParams {
		return nil, fmt.Errorf("there are more than %d", maxParams)
	}
	return params, nil
}

// KeepRegistersOnly makes Read leave out the formulas, as [mapfile.Options.RegistersOnly] does.
func (l *List) KeepRegistersOnly() { l.options.RegistersOnly = true }

// Serve makes Read take the list for a table that is served, as [mapfile.Options.Served] does.
func (l *List) Serve() { l.options.Served = true }

func parseTable(s string) (*modbus.Table, error) {
	t, err := modbus.ParseTable(s)
	return &t, err
}

// Fingerprint returns a text that is the same for settings which read a list in the same way.
func (l *List) Fingerprint() string {
	o := l.options
	o.Table = nil
	return fmt.Sprintf("%#v %v %v %v %q %q %v", o, l.options.Table, l.table.Given("order"), *l.order, l.columns, l.means, l.wanted)
}

func (l *List) resolve() (mapfile.Options, error) {
	o := l.options
	if l.table.Given("order") {
		o.Order = l.order
	}
	o.Columns = map[string]string{}
	for _, pair := range l.columns {
		switch field, header, ok := strings.Cut(pair, "="); {
		case !ok:
			return o, Invalid("%s %q: want FIELD=HEADER, such as name=Signal", setting.Name("column"), pair)
		case field == "unused":
			o.Unused = append(o.Unused, header)
		default:
			o.Columns[field] = header
		}
	}
	o.Means = make([]mapfile.Meaning, len(l.means))
	for i, text := range l.means {
		if err := o.Means[i].UnmarshalText([]byte(text)); err != nil {
			return o, InvalidValue("means", err)
		}
	}
	return o, nil
}

// Read returns a list's map, or else its faults. Each warning and each fault is one line in
// a front end's spelling. The last fault has the answers to the others, as offer words them.
func (l *List) Read(path string, s advice.Spelling, offer func([]mapfile.Answer) string) (m *points.Map, warnings []string, faults []error) {
	o, err := l.resolve()
	if err != nil {
		return nil, nil, []error{err}
	}
	m, doubts, err := mapfile.Load(path, o)
	for _, p := range doubts {
		warnings = append(warnings, path+": "+s.DescribeProblem(p))
	}
	if err == nil {
		err = l.wanted.check(path, m)
	}
	if err == nil {
		return m, warnings, nil
	}
	refused, ok := errors.AsType[*mapfile.Error](err)
	if !ok {
		return nil, warnings, []error{err}
	}
	for _, fault := range s.DescribeRefusal(path, refused, offer(refused.Answers)) {
		faults = append(faults, invalid{fault})
	}
	return nil, warnings, faults
}

package mapfile

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devsdk/devsdk/points"
)

// canonicalHeader is part of a stored format. A new column may only be added to laterColumns.
const canonicalHeader = "name,address,type,order,multiplier,offset,unit,access,every,values,invalid,min,max,description"

// queryHeader takes its place in a map with queries, and is stored too.
const queryHeader = "name,query,field,set,type,multiplier,offset,unit,access,every,values,invalid,min,max,description"

// laterColumns follow either, each only in a map that has something to put in it.
var laterColumns = []struct {
	header string
	cell   func(*points.Point) string
}{
	{"counter", func(p *points.Point) string {
		if !p.Counter {
			return ""
		}
		return "yes"
	}},
	{"group", func(p *points.Point) string {
		if p.Group.Count == 0 {
			return ""
		}
		return p.Group.String()
	}},
	{"formula", func(p *points.Point) string {
		if p.Formula == nil {
			return ""
		}
		return guard(formulaText(p))
	}},
	{"write-address", func(p *points.Point) string {
		if p.WriteAddress == nil {
			return ""
		}
		return p.WriteAddress.String()
	}},
}

// Write writes a map in the canonical form: CSV in UTF-8, which [Read] turns into the same
// map with no options but the same parameters. Each text becomes one line without control characters, and none
// can be taken for a formula by a spreadsheet.
func Write(w io.Writer, m *points.Map) error {
	header, record := canonicalHeader, registerRecord
	if m.HasQueries() {
		header, record = queryHeader, queryRecord
	}
	records := [][]string{strings.Split(header, ",")}
	for _, p := range m.All() {
		switch {
		case len(p.Landmarks) > 0:
			return fmt.Errorf("point %s can move within its device, which a map file cannot say", quote(p.Name))
		case p.Type == points.MAC && p.Length > p.Type.Registers():
			return fmt.Errorf("point %s is a MAC address in %d registers, which a map file cannot hold", quote(p.Name), p.Length)
		}
		records = append(records, record(p))
	}
	for _, c := range laterColumns {
		cells, used := []string{c.header}, false
		for _, p := range m.All() {
			cells = append(cells, c.cell(p))
			used = used || c.cell(p) != ""
		}
		for i := 0; used && i < len(records); i++ {
			records[i] = append(records[i], cells[i])
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

func nameCell(p *points.Point) string { return textCell(clean(p.Name), !saysReserved(clean(p.Name))) }

func registerRecord(p *points.Point) []string {
	name, description := nameCell(p), guard(clean(p.Description))
	if p.Access == points.Reserved {
		return []string{name, p.Range().String(), "", "", "", "", "", p.Access.String(), "", "", "", "", "", description}
	}
	address, kind, order := p.Address.String()+p.Bits.String(), p.Type.String(), ""
	switch {
	case p.NoAddress && p.Type == points.Bool:
		address = ""
	case p.NoAddress:
		address, kind = "", ""
	case p.Type == points.String:
		kind = fmt.Sprintf("%v[%d]", p.Type, p.Length)
	case (p.Type == points.Uint8 || p.Type == points.Int8) && p.Bits.Count == 1:
		address += fmt.Sprintf("-%d", p.Bits.First) // alone, it would be where the byte begins
	}
	if p.OrderStated && !p.NoAddress {
		order = p.Order.String()
	}
	return append([]string{name, address, kind, order}, commonCells(p)...)
}

func queryRecord(p *points.Point) []string {
	var part, kind string
	if p.Field > 0 {
		part = strconv.Itoa(p.Field)
	}
	if p.Type != points.Float64 {
		kind = p.Type.String()
	}
	return append([]string{nameCell(p), commandCell(p.Query), part, commandCell(p.Set), kind}, commonCells(p)...)
}

// commonCells returns those from the multiplier on, which both headers have.
func commonCells(p *points.Point) []string {
	unit := clean(p.Unit)
	return []string{
		multiplier(p), p.Offset.Exact(), textCell(unit, isPlainUnit(unit)), p.Access.String(), period(p.Every),
		guard(labels(p)), guard(invalids(p)), p.Min.Exact(), p.Max.Exact(), guard(clean(p.Description)),
	}
}

// multiplier returns "0.1", or with a scale factor "10^W_SF" or "0.001*10^W_SF".
func multiplier(p *points.Point) string {
	if p.ScaleFactor == "" {
		return p.Multiplier.Exact()
	}
	return guard(strings.TrimPrefix(p.Multiplier.Exact()+"*"+powerMark+clean(p.ScaleFactor), "*"))
}

// formulaText puts brackets around a formula that would be read as a factor, or as an empty cell.
func formulaText(p *points.Point) string {
	text := clean(p.Formula.String())
	if _, err := points.ParseNumber(text); err == nil && !p.NoAddress || isPlaceholder(text) {
		return "(" + text + ")"
	}
	return text
}

func textCell(s string, plain bool) string {
	if !plain || strings.HasPrefix(s, literal) {
		s = literal + s
	}
	return guard(s)
}

func period(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Second == 0:
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return d.String()
}

// labels returns "0=off;1=on", or a JSON object where that would not read back.
func labels(p *points.Point) string {
	if len(p.Labels) == 0 {
		return ""
	}
	var states []state
	var pairs, members []string
	for _, l := range p.Labels {
		s := state{clean(l.Raw.Exact()), clean(l.Text)}
		states = append(states, s)
		pairs = append(pairs, s.key+"="+s.label)
		members = append(members, jsonString(s.key)+": "+jsonString(s.label))
	}
	plain := strings.Join(pairs, ";")
	if read, _ := splitStates(plain); slices.Equal(read, states) {
		return plain
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func invalids(p *points.Point) string {
	var items []string
	for _, raw := range p.Invalid {
		switch n, _ := raw.Uint64(); {
		case p.Type == points.String:
			items = append(items, jsonString(clean(raw.String())))
		case raw.IsNone():
			items = append(items, "nan")
		case n >= 0x7fff && slices.Contains([]points.Type{points.Uint16, points.Uint32, points.Uint64, points.Hex}, p.Type):
			items = append(items, fmt.Sprintf("%#x", n)) // as manuals do, and a spreadsheet keeps all its digits
		default:
			items = append(items, raw.Exact())
		}
	}
	for _, r := range p.InvalidRanges {
		items = append(items, r.Low.Exact()+rangeMark+r.High.Exact())
	}
	if p.Type == points.String && items != nil {
		return "[" + strings.Join(items, ", ") + "]"
	}
	return strings.Join(items, ";")
}

func jsonString(s string) string { return string(points.TextValue(s).AppendJSON(nil)) }

package mapfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// conventions are what only the list as a whole can tell of how to read a cell.
type conventions struct {
	addresses  Addresses
	hexDigits  bool // in an address with nothing to mark it as hex
	prefixed   bool // some address is like 4x0001
	dottedBits bool // some address is like 100.3, so 100.0 is a bit and not a number with a decimal
	mark       decimalMark
	lengthBits int // in the unit of the length column; 0 if that is unknown
}

func (l *list) survey() {
	l.surveyAddresses()
	l.surveyBits()
	l.surveyOffsets()
	l.surveyMark()
	l.surveyLengths()
	l.surveySizes()
	l.surveyIgnored()
}

func (l *list) surveyAddresses() {
	c := l.column(addressField)
	l.addresses = l.options.Addresses
	l.hexDigits = l.addresses == Hex || c.says("hex") && l.addresses != Reference && (!c.says("dec") || c.says("hexadec"))
	if l.addresses == "" && c.says("1based", "onebased", "base1") {
		l.doubt(Problem{
			Column: c.String(), Text: "by its header 1 is address 0, and otherwise address 1",
			Setting: "addresses", Choices: []string{string(OneBased), string(Reference), string(Wire)},
		})
	}
	seen := l.tallyAddresses()
	if l.addresses == "" && !l.hexDigits {
		l.judgeAddresses(seen)
	}
}

// tally counts the ways in which a list writes the addresses that name no table. It has the
// first example of each.
type tally struct {
	all, references int
	reference       string // 40001
	unmarkedHex     string // 001a
	markedHex       string // 0x0010
	decimal         string // 10, which would be another number in hex
}

var unmarkedHex = regexp.MustCompile(`^\d[0-9a-f]{0,2}[a-f]$|^\d[0-9a-f]?[a-f][0-9a-f]{1,2}$|^[a-f][0-9a-f]{2}\d$`)

func (l *list) tallyAddresses() (t tally) {
	for _, r := range l.rows {
		p, err := splitAddress(strings.ToLower(l.text(r, addressField)))
		if _, ok := tablePrefixes[p.table]; ok {
			l.prefixed = true
		}
		if err != nil || p.table != "" {
			continue
		}
		if unmarkedHex.MatchString(p.first) {
			t.unmarkedHex = cmp.Or(t.unmarkedHex, p.first)
		}
		n, isHex, err := l.parseNumeral(p.first)
		switch {
		case err != nil:
			continue
		case isHex:
			t.markedHex = cmp.Or(t.markedHex, p.first)
		case n > 9:
			t.decimal = cmp.Or(t.decimal, p.first)
		}
		t.all++
		if _, err := modbus.ParseReference(p.first); err == nil {
			t.references, t.reference = t.references+1, cmp.Or(t.reference, p.first)
		} else if !isHex && l.coilReference(r, p.first) != p.first {
			t.all-- // it suits either reading
		}
	}
	return t
}

// judgeAddresses raises a doubt unless the addresses are plainly those on the wire. After
// one, it goes on with the likelier reading, to find the bad rows meanwhile.
func (l *list) judgeAddresses(t tally) {
	p := Problem{Column: l.column(addressField).String(), Setting: "addresses", Choices: []string{string(Reference), string(Wire), string(OneBased)}}
	meant, _ := modbus.ParseReference(t.reference)
	switch {
	case t.unmarkedHex != "", t.markedHex != "" && t.decimal != "":
		p.Text = fmt.Sprintf("%s looks like hex, and then an address such as 0010 is 16 and not 10", quote(cmp.Or(t.unmarkedHex, t.markedHex)))
		p.Choices, l.hexDigits = []string{string(Hex), string(Wire)}, true
	case l.prefixed && strings.HasPrefix(t.markedHex, "0x"):
		p.Text = fmt.Sprintf("beside addresses such as 4x0001, %s may be a coil's reference or a number in hex", quote(t.markedHex))
		p.Choices, l.addresses = []string{string(Reference), string(Wire)}, Reference
	case t.references > 0 && t.references == t.all:
		p.Text = fmt.Sprintf("%s is %v as a reference, and address %s itself in other manuals", t.reference, meant, strings.TrimLeft(t.reference, "0"))
		l.addresses = Reference
	case 2*t.references > t.all:
		p.Text = fmt.Sprintf("%s was taken for that address itself, and not for %v, since %d of the %d addresses cannot be references", t.reference, meant, t.all-t.references, t.all)
		l.warnings = append(l.warnings, p)
		return
	default:
		return
	}
	l.doubt(p)
}

func (l *list) surveyBits() {
	l.dottedBits = slices.ContainsFunc(l.rows, func(r sheet.Row) bool {
		p, _ := splitAddress(strings.ToLower(l.text(r, addressField)))
		return len(p.bitMark) == 1 && p.bits != "0"
	})
}

// surveyOffsets looks for an "offset" column that is the address over again, as it is in
// many manuals, and no term of the value.
func (l *list) surveyOffsets() {
	c := l.column(offsetField)
	if !l.has(offsetField) || c.chosen {
		return
	}
	distances, offsets := map[int]int{}, map[int]bool{}
	for _, r := range l.rows {
		p, err := splitAddress(strings.ToLower(l.text(r, addressField)))
		address, _, err2 := l.parseNumeral(p.first)
		offset, _, err3 := l.parseNumeral(strings.ToLower(l.text(r, offsetField)))
		if err == nil && err2 == nil && err3 == nil && p.table == "" && !offsets[offset] {
			offsets[offset] = true
			distances[address-offset]++
		}
	}
	for _, n := range distances {
		if n > 1 && 2*n >= len(offsets) {
			l.doubt(Problem{
				Column: c.String(), Text: "it rises with the address, so it may be an address and not a number to add to the value",
				Setting: "column", Choices: []string{"offset=", "offset=" + c.letter()},
			})
		}
	}
}

func (l *list) surveyMark() {
	seen := map[decimalMark]bool{}
	for _, r := range l.rows {
		for _, f := range []field{multiplierField, divisorField, offsetField, minField, maxField} {
			seen[markOf(l.text(r, f))] = true
		}
	}
	switch {
	case seen[decimalComma] && !seen[decimalPoint]:
		l.mark = decimalComma
	case seen[decimalComma]:
	case seen[decimalPoint]:
		l.mark = decimalPoint
	case !l.localNumbers:
		l.mark = likelyPoint
	}
}

// surveyLengths finds what the length column counts: from its header, or else from the
// rows whose type has a size, if they all agree.
func (l *list) surveyLengths() {
	if l.lengthBits = unitOfLength(l.column(lengthField).header); l.lengthBits > 0 || !l.has(lengthField) {
		return
	}
	units := map[int]bool{}
	for _, r := range l.rows {
		n, err := strconv.Atoi(l.text(r, lengthField))
		if k, bad := parseKind(l.text(r, typeField)); err == nil && bad == nil && n > 0 && k.sized == byType && k.bits == 0 {
			units[16*k.Registers()/n] = true
		}
	}
	for _, bits := range []int{1, 8, 16} {
		if len(units) == 1 && units[bits] {
			l.lengthBits = bits
		}
	}
}

package mapfile

import (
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
}

var unmarkedHex = regexp.MustCompile(`^\d[0-9a-f]{2}[a-f]$|^\d[0-9a-f]?[a-f][0-9a-f]{1,2}$|^[a-f][0-9a-f]{2}\d$`)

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
	if l.addresses != "" || l.hexDigits {
		return
	}
	var all, references int
	var example, hexExample string
	for _, r := range l.rows {
		s := strings.ToLower(l.text(r, addressField))
		if hexExample == "" && unmarkedHex.MatchString(s) {
			hexExample = s
		}
		p, err := splitAddress(s)
		if _, _, bad := l.parseNumeral(p.first); err != nil || bad != nil || p.table != "" {
			continue
		}
		all++
		if _, err := modbus.ParseReference(p.first); err == nil {
			if references++; example == "" {
				example = p.first
			}
		}
	}
	p := Problem{Column: c.String(), Setting: "addresses", Choices: []string{string(Reference), string(Wire), string(OneBased)}}
	meant, _ := modbus.ParseReference(example)
	switch {
	case hexExample != "":
		p.Text = fmt.Sprintf("%s looks like hex, and then an address such as 0010 is 16 and not 10", quote(hexExample))
		p.Choices = []string{string(Hex), string(Wire)}
		l.doubt(p)
		l.hexDigits = true
	case references > 0 && references == all:
		p.Text = fmt.Sprintf("%s is %v as a reference, and address %s itself in other manuals", example, meant, strings.TrimLeft(example, "0"))
		l.doubt(p)
		l.addresses = Reference // for finding the bad rows meanwhile
	case 2*references > all:
		p.Text = fmt.Sprintf("%s was taken for that address itself, and not for %v, since %d of the %d addresses cannot be references", example, meant, all-references, all)
		l.warnings = append(l.warnings, p)
	}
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

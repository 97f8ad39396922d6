package mapfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/proto/modbus"
)

// This file decides how a list numbers its registers.

var (
	// fromOneHeader is what an address's header has in it, as in "Address (origin-1)".
	fromOneHeader = vocabularyOf("1 one onebased")
	// fromOneTitle is what a title or a note has in it, as word leaves it.
	fromOneTitle = strings.Fields("1based onebased 1basiert origin1 1indexed startat1 startsat1 startingat1 startfrom1 startsfrom1 " +
		"subtract1from subtractonefrom")
)

// saysFromOne reports whether the header or a note says that the addresses count from 1.
func (l *list) saysFromOne() bool {
	return fromOneHeader.occursIn(l.column(addressField).header) || column{header: l.notes}.says(fromOneTitle...)
}

func (l *list) surveyAddresses() {
	c := l.column(addressField)
	l.addresses = l.options.Addresses
	l.hexDigits = l.addresses == Hex || c.says("hex") && l.addresses != Reference && (!c.says("dec") || c.says("hexadec"))
	seen := l.tallyAddresses()
	switch {
	case l.addresses != "":
	case seen.all > 0 && l.saysFromOne():
		p := Problem{
			Column: c.String(), Text: "by its header or a note 1 is address 0, and otherwise address 1",
			Setting: "addresses", Choices: []string{string(OneBased), string(Reference), string(Wire)},
		}
		if seen.references == seen.all {
			p.Choices = prefer(p.Choices, string(Reference))
		}
		l.doubt(p)
	case !l.hexDigits:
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
	inHex           int    // the number that are marked as hex
	nearStart       bool   // some reference is low in its table, where a list of them would begin
	fromZero        bool   // some address is 30000 or 40000, which is one below the first reference
}

// mayHaveLostItsMark reports whether a decimal address may be in hex like the others: they are
// the majority, or it is written as they are.
func (t tally) mayHaveLostItsMark() bool {
	if t.markedHex == "" || t.decimal == "" {
		return false
	}
	hexDigits := strings.Trim(strings.TrimPrefix(t.markedHex, "0x"), "xh$&")
	return 2*t.inHex > t.all || t.decimal[0] == '0' || len(t.decimal) == len(hexDigits)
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
			t.inHex++
		case n > 9:
			t.decimal = cmp.Or(t.decimal, p.first)
		}
		t.all++
		t.fromZero = t.fromZero || n == 30000 || n == 40000
		if meant, err := modbus.ParseReference(p.first); err == nil {
			t.nearStart = t.nearStart || meant.Offset < 200
			l.shortReferences = l.shortReferences || len(p.first) == 5 && p.first[0] >= '3'
			t.references++
			t.reference = cmp.Or(t.reference, p.first)
		} else if !isHex && l.coilReference(r, p.first) != p.first {
			t.all-- // it suits either reading
		}
	}
	return t
}

// judgeAddresses raises a doubt unless the addresses are plainly those on the wire.
func (l *list) judgeAddresses(t tally) {
	p := Problem{Column: l.column(addressField).String(), Setting: "addresses", Choices: []string{string(Reference), string(Wire), string(OneBased)}}
	meant, _ := modbus.ParseReference(t.reference)
	switch {
	case t.unmarkedHex != "", t.mayHaveLostItsMark():
		p.Text = fmt.Sprintf("%s looks like hex, and then an address such as 0010 is 16 and not 10", quote(cmp.Or(t.unmarkedHex, t.markedHex)))
		p.Choices = []string{string(Hex), string(Wire)}
	case l.prefixed && strings.HasPrefix(t.markedHex, "0x"):
		p.Text = fmt.Sprintf("beside addresses such as 4x0001, %s may be a coil's reference or a number in hex", quote(t.markedHex))
		p.Choices = []string{string(Reference), string(Wire)}
	case 2*t.references > t.all, l.shortReferences && t.nearStart && 4*t.references > t.all:
		p.Text = fmt.Sprintf("%s is %v as a reference, and address %s itself in other manuals", t.reference, meant, strings.TrimLeft(t.reference, "0"))
		if !t.nearStart || t.fromZero {
			p.Choices = prefer(p.Choices, string(Wire))
		}
	default:
		return
	}
	l.doubt(p)
}

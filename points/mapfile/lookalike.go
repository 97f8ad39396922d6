package mapfile

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/devsdk/devsdk/proto/modbus"
)

// This file finds columns whose cells say something else than their header does.

var powerOfTen = regexp.MustCompile(`^(?:10{0,6}|0[.,]0*1)$`)

// lookalikes are the fields without which a value is wrong, or a write-only register is read.
var lookalikes = []struct {
	field field
	fits  func(cell string) bool
}{
	{typeField, func(cell string) bool {
		k, err := parseKind(cell)
		return err == nil && k.sized != byDefault
	}},
	{multiplierField, powerOfTen.MatchString},
	{orderField, func(cell string) bool {
		_, err := modbus.ParseOrder(cell)
		return err == nil
	}},
	{accessField, func(cell string) bool {
		_, ok := accessWords[word(cell)]
		return ok
	}},
}

// surveyIgnored looks for a field that the list seems to lack, under a header that is not
// known, as in another language.
func (l *list) surveyIgnored() {
	for _, like := range lookalikes {
		_, decided := l.chosen[like.field]
		if decided || l.has(like.field) || like.field == multiplierField && l.has(divisorField) {
			continue
		}
		for _, c := range l.ignored {
			if example := l.mostly(c, like.fits); example != "" {
				l.doubts = append(l.doubts, Problem{
					Column: c.String(), Text: fmt.Sprintf("its header is not known, but with cells such as %s it may hold the %s", quote(example), like.field),
					Setting: "column", Choices: []string{fmt.Sprint(like.field, "=", c.letter()), fmt.Sprint(like.field, "=")},
				})
				break
			}
		}
	}
}

// mostly returns a cell that fits, if most of those near the top of a column do. A 1 says
// nothing either way.
func (l *list) mostly(c column, fits func(string) bool) (example string) {
	const sample = 200
	lead := 0
	for _, r := range l.rows[:min(sample, len(l.rows))] {
		switch cell := clean(r.Cell(c.index)); {
		case isPlaceholder(cell), cell == "1":
		case fits(cell):
			lead, example = lead+1, cell
		default:
			lead--
		}
	}
	if lead <= 0 {
		return ""
	}
	return example
}

// surveySizes looks for a column "bits" that gives each value's size, and not its place.
func (l *list) surveySizes() {
	c, sizes := l.column(bitField), false
	if !l.has(bitField) || c.chosen {
		return
	}
	for _, r := range l.rows {
		k, err := parseKind(l.text(r, typeField))
		switch n, _ := strconv.Atoi(l.text(r, bitField)); {
		case err != nil || l.text(r, bitField) == "" || n == 1:
		case n == int(k.bits) && n > 0 || n > 0 && n%16 == 0:
			sizes = sizes || n > 8 || c.says("bits")
		default:
			return
		}
	}
	if sizes {
		l.doubt(Problem{
			Column: c.String(), Text: "it may say how many bits a value has, or at which bit it begins",
			Setting: "column", Choices: []string{"length=" + c.letter(), "bit=" + c.letter()},
		})
	}
}

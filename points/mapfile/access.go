package mapfile

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/devsdk/devsdk/points"
)

var (
	accessWords = spellings(map[points.Access]string{
		points.ReadOnly:  "r ro rd read readonly readable",
		points.ReadWrite: "rw wr readwrite writeread readandwrite",
		points.WriteOnly: "w wo write writeonly",
	})
	// answers are for a column that is headed "writable".
	answers = spellings(map[points.Access]string{points.ReadOnly: "no n false 0", points.ReadWrite: "yes y true 1 x"})
)

func (r *row) readAccess() error {
	cell := r.get(accessField)
	access, ok := accessWords[word(cell)]
	if !ok && r.column(accessField).says("writab", "writeab") {
		access, ok = answers[word(cell)]
	}
	if !ok && cell != "" {
		return fmt.Errorf("%s is not r, rw, w or reserved", quote(cell))
	}
	r.point.Access = access
	return nil
}

var timeUnits = strings.NewReplacer("seconds", "s", "second", "s", "sec", "s", "minutes", "m", "minute", "m", "min", "m", "hours", "h", "hour", "h", ",", ".")

func (r *row) readEvery() (err error) {
	cell := r.get(everyField)
	if cell == "" {
		return nil
	}
	if r.point.Every, err = time.ParseDuration(timeUnits.Replace(squeeze(cell))); err != nil {
		return fmt.Errorf("%s is not a time with its unit, such as 500ms, 10s or 1h", quote(cell))
	}
	return nil
}

func (r *row) readMin() (err error) {
	r.point.Min, err = r.bound(r.get(minField))
	return err
}

func (r *row) readMax() (err error) {
	r.point.Max, err = r.bound(r.get(maxField))
	p := &r.point
	if scaled, bounded := !p.Multiplier.IsNone() || !p.Offset.IsNone(), !p.Min.IsNone() || !p.Max.IsNone(); scaled && bounded && p.Access.Writable() {
		r.noteOfMaker(scaledBounds)
	}
	return err
}

// bound reads a number that may have the point's unit after it.
func (r *row) bound(cell string) (points.Value, error) {
	v, err := r.mark.parse(cell)
	if bare, hasUnit := strings.CutSuffix(cell, r.point.Unit); err != nil && hasUnit && bare != "" {
		return r.mark.parse(strings.TrimSpace(bare))
	}
	return v, err
}

var rangeForm = regexp.MustCompile(`^([-+−]? ?[\d.,]+?) ?(?:~|～|–|-|\.\.\.?|…|to) ?([-+−]?\d.*)$`)

func (r *row) readRange() error {
	if cell := r.get(rangeField); cell != "" {
		r.limitTo(cell)
	}
	return nil
}

// limitTo takes a range such as "0~100" as the min and the max, if it can mean only one
// thing. With a multiplier, some makers give the raw range and others the scaled one.
func (r *row) limitTo(cell string) {
	p := &r.point
	if !p.Min.IsNone() || !p.Max.IsNone() || p.Type == points.String {
		return
	}
	if m := rangeForm.FindStringSubmatch(cell); m != nil && p.Multiplier.IsNone() && p.Offset.IsNone() {
		least, err := r.bound(m[1])
		most, err2 := r.bound(m[2])
		switch {
		case err != nil || err2 != nil || least.Rat().Cmp(most.Rat()) > 0:
		case isFloat(p.Type) || least.Rat().IsInt() && most.Rat().IsInt():
			p.Min, p.Max = least, most
			return
		default:
			r.note(finerRange)
		}
	}
	if p.Access.Writable() {
		r.describe("range " + cell)
		r.note(unusedRange)
	}
}

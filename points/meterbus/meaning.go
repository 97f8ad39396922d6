package meterbus

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/proto/mbus"
)

// meaning is what a record's VIF says.
type meaning struct {
	name, unit  string
	description string
	form        form
	role        role
	scale       scale
	corrected   bool  // an extension has changed the scale
	fault       error // the meter's own word that the record has no value
}

const (
	codeMask = 0x7f // the high bit only says that another code follows

	vifTableFB       = 0xfb
	vifTableFD       = 0xfd
	codePlainText    = 0x7c
	codeManufacturer = 0x7f

	maxCustomName = 32 // characters
)

// meaningOf understands a record wholly, or else gives it a raw meaning.
func meaningOf(r *mbus.Record, fixed bool) meaning {
	m, rest, err := quantityOf(r, fixed)
	if err == nil {
		err = m.extend(rest)
	}
	if err == nil && !m.fits(r) {
		err = fmt.Errorf("its data is not in a form that %s can have", m.name)
	}
	if err == nil {
		return m
	}
	raw := meaning{name: "raw_", form: formRaw, role: roleMeasurement, fault: m.fault}
	switch {
	case fixed:
		raw.name += "fixed_"
	case r.Unit != "":
		raw.name += customName(r.Unit) + "_"
	}
	raw.name += hex.EncodeToString(r.VIF)
	raw.description = "Not understood, and so not scaled: " + err.Error()
	if m.form == formSecret {
		raw.form = formSecret
	}
	return raw
}

// quantityOf reads the start of a record's VIF, and returns the extensions that follow.
func quantityOf(r *mbus.Record, fixed bool) (m meaning, rest []byte, err error) {
	table, codes := mainQuantities, r.VIF
	switch {
	case fixed:
		table = fixedQuantities
	case codes[0] == vifTableFB:
		table, codes = quantitiesFB, codes[1:]
	case codes[0] == vifTableFD:
		table, codes = quantitiesFD, codes[1:]
	case codes[0]&codeMask == codePlainText:
		return customMeaning(r.Unit), codes[1:], nil
	case codes[0]&codeMask == codeManufacturer:
		return m, nil, errors.New("only the maker knows what it is")
	}
	code := codes[0] & codeMask
	q := findQuantity(table, code)
	if q == nil {
		return m, nil, errors.New("its code is not known")
	}
	return meaning{name: q.name, unit: q.unit, form: q.form, role: q.role, scale: q.scaleOf(code)}, codes[1:], nil
}

// customMeaning is that of a record which spells out its unit. Meters put captions there too.
func customMeaning(text string) meaning {
	unit := strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return -1
	}, text)
	return meaning{
		name:        "custom_" + customName(text),
		unit:        strings.TrimSpace(unit),
		description: fmt.Sprintf("The meter calls it %q", text),
		form:        formCustom,
		role:        roleMeasurement,
	}
}

// customName returns the letters and digits of a text, or else its bytes in hex. It has no
// underscore, so that no text can pass for a tariff or another part of a name.
func customName(text string) string {
	name := strings.Map(func(c rune) rune {
		if c <= unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
			return unicode.ToLower(c)
		}
		return -1
	}, text)
	if name == "" {
		name = "x" + hex.EncodeToString([]byte(text))
	}
	return name[:min(len(name), maxCustomName)]
}

// scaled reports whether the value is a number that the scale applies to.
func (m *meaning) scaled() bool {
	return m.form == formNumber || m.form == formDuration || m.form == formCustom
}

// fits reports whether a record's data is coded in a way that suits its meaning.
func (m *meaning) fits(r *mbus.Record) bool {
	if r.Coding == mbus.NoData {
		return true
	}
	switch m.form {
	case formNumber, formDuration:
		return r.Coding != mbus.Text
	case formCode, formLabel:
		return r.Coding != mbus.Real && r.Coding != mbus.NegativeBCD
	case formDate:
		return r.Coding == mbus.Integer && isDateSize(len(r.Data))
	case formCustom:
		return isNumber(r) || !m.corrected
	default:
		return true
	}
}

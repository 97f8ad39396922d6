package mbus

import (
	"errors"
	"fmt"
	"slices"
)

// A record is a DIF and its extensions, a VIF and its extensions, and then the data.
const (
	extensionBit  = 0x80 // in each of those fields: an extension follows
	maxExtensions = 10

	difManufacturer     = 0x0f
	difManufacturerMore = 0x1f
	difFiller           = 0x2f

	// These are values of a DIF's low four bits.
	dataVariable = 0x0d
	dataSpecial  = 0x0f

	vifPlainText = 0x7c
)

// dataForm is the coding and the size of a record's data.
type dataForm struct {
	coding Coding
	size   uint8
}

// dataForms is indexed by a DIF's low four bits.
var dataForms = [16]dataForm{
	0x1: {Integer, 1}, 0x2: {Integer, 2}, 0x3: {Integer, 3}, 0x4: {Integer, 4}, 0x6: {Integer, 6}, 0x7: {Integer, 8},
	0x5: {Real, 4},
	0x9: {BCD, 1}, 0xa: {BCD, 2}, 0xb: {BCD, 3}, 0xc: {BCD, 4}, 0xe: {BCD, 6},
}

// parseRecord reads the record at the start of b, which is not empty, and returns what follows.
func parseRecord(b []byte) (r Record, rest []byte, err error) {
	if b[0]&0x0f == dataSpecial {
		return r, nil, fmt.Errorf("its DIF 0x%02X has no meaning in a reply", b[0])
	}
	dif, rest, err := cutField(b, "DIF")
	if err != nil {
		return r, nil, err
	}
	r.setDIF(dif)
	rest, err = r.cutVIF(rest)
	if err != nil {
		return r, nil, err
	}
	form := dataForms[dif[0]&0x0f]
	if dif[0]&0x0f == dataVariable {
		form, rest, err = cutLVAR(rest)
		if err != nil {
			return r, nil, err
		}
	}
	size := int(form.size)
	if len(rest) < size {
		return r, nil, fmt.Errorf("its data has %d of its %d bytes", len(rest), size)
	}
	r.Coding, r.Data = form.coding, rest[:size:size]
	return r, rest[size:], nil
}

// cutField cuts a DIF or a VIF from the start of b, with its extensions.
func cutField(b []byte, name string) (field, rest []byte, err error) {
	for i, c := range b {
		if c&extensionBit == 0 {
			return slices.Clip(b[:i+1]), b[i+1:], nil
		}
		if i == maxExtensions {
			return nil, nil, fmt.Errorf("its %s has more than %d extensions", name, maxExtensions)
		}
	}
	return nil, nil, fmt.Errorf("it ends within its %s", name)
}

// setDIF takes a DIF apart. Each extension adds higher bits to the three numbers.
func (r *Record) setDIF(dif []byte) {
	r.Function = Function(dif[0] >> 4 & 3)
	r.Storage = uint64(dif[0] >> 6 & 1)
	for i, c := range dif[1:] {
		r.Storage |= uint64(c&0x0f) << (1 + 4*i)
		r.Tariff |= uint32(c>>4&3) << (2 * i)
		r.Subunit |= uint16(c>>6&1) << i
	}
}

// cutVIF sets the record's VIF and Unit from the start of b, and returns what follows.
func (r *Record) cutVIF(b []byte) (rest []byte, err error) {
	if len(b) == 0 || b[0]&^extensionBit != vifPlainText {
		r.VIF, rest, err = cutField(b, "VIF")
		return rest, err
	}
	// The standard puts a spelled-out unit after the extensions, but most meters put it before
	// them. Read in the wrong order, a length ends up in the text, where it is not printable.
	unit, rest, ok := cutUnit(b[1:])
	if !ok || !printable(unit) {
		vif, after, _ := cutField(b, "VIF")
		late, after, _ := cutUnit(after)
		if printable(late) {
			r.VIF, r.Unit = vif, readText(late)
			return after, nil
		}
	}
	if !ok {
		return nil, errors.New("it ends within the text of its unit")
	}
	r.Unit = readText(unit)
	r.VIF, _, err = cutField(slices.Concat(b[:1], rest[:min(len(rest), maxExtensions)]), "VIF")
	if err != nil {
		return nil, err
	}
	return rest[len(r.VIF)-1:], nil
}

// cutUnit cuts a length, and so many characters, from the start of b.
func cutUnit(b []byte) (unit, rest []byte, ok bool) {
	if len(b) == 0 || len(b) <= int(b[0]) {
		return nil, nil, false
	}
	end := 1 + int(b[0])
	return b[1:end], b[end:], true
}

// printable reports whether a text has some characters, and no control codes.
func printable(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c&0x7f < ' ' })
}

// cutLVAR reads the byte that gives the form of data of variable length.
func cutLVAR(b []byte) (form dataForm, rest []byte, err error) {
	if len(b) == 0 {
		return form, nil, errors.New("it ends before the length of its data")
	}
	switch n := b[0]; {
	case n <= 0xbf:
		form = dataForm{Text, n}
	case n <= 0xc9:
		form = dataForm{BCD, n - 0xc0}
	case n >= 0xd0 && n <= 0xd9:
		form = dataForm{NegativeBCD, n - 0xd0}
	case n >= 0xe0 && n <= 0xef:
		form = dataForm{Integer, n - 0xe0}
	case n >= 0xf0 && n <= 0xf4:
		form = dataForm{Integer, 4 * (n - 0xec)}
	case n == 0xf5:
		form = dataForm{Integer, 48}
	case n == 0xf6:
		form = dataForm{Integer, 64}
	default:
		return form, nil, fmt.Errorf("the length of its data has the reserved code 0x%02X", n)
	}
	return form, b[1:], nil
}

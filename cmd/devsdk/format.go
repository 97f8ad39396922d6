//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/proto/modbus"
)

// value is something read or written, in the forms that it is printed in.
type value struct {
	text   string
	json   string // unless it is the text as a JSON string
	isText bool
}

// MarshalJSON keeps every digit of a 64-bit number.
func (v value) MarshalJSON() ([]byte, error) {
	if v.json == "" {
		return json.Marshal(v.text)
	}
	return []byte(v.json), nil
}

func (v value) String() string {
	if v.isText {
		return strconv.Quote(v.text)
	}
	return v.text
}

func bitValues(bits []bool) (values []value) {
	for _, on := range bits {
		if on {
			values = append(values, value{text: "1", json: "true"})
		} else {
			values = append(values, value{text: "0", json: "false"})
		}
	}
	return values
}

func parseBit(s string) (bool, error) {
	switch squeeze(s) {
	case "on", "true", "1":
		return true, nil
	case "off", "false", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not on, off, true, false, 1 or 0", s)
}

// format is a value of --as. That of a string has no functions.
type format struct {
	name   string
	width  int // in registers
	decode func([]uint16, modbus.Order) value
	encode func(dst []uint16, s string, o modbus.Order) ([]uint16, error)
}

func (f *format) String() string { return f.name }
func (f *format) isText() bool   { return f.decode == nil }

const formatNames = "uint16, int16, uint32, int32, float32, uint64, int64, float64 or string"

var formats = []*format{
	unsigned[uint16](), signed[int16](), unsigned[uint32](), signed[int32](), floating[float32](),
	unsigned[uint64](), signed[int64](), floating[float64](), {name: "string", width: 1},
}

func parseFormat(s string) (*format, error) {
	name := word(s)
	for _, f := range formats {
		short := f.name[:1] + f.name[len(f.name)-2:] // u16, f32
		if name == f.name || name == short && !f.isText() {
			return f, nil
		}
	}
	return nil, errors.New("want " + formatNames)
}

func numeric[T modbus.Number](parse func(s string, bits int) (T, error), show func(T) value) *format {
	width := modbus.Width[T]()
	return &format{
		name:   fmt.Sprintf("%T", T(0)),
		width:  width,
		decode: func(registers []uint16, o modbus.Order) value { return show(modbus.Value[T](registers, o)) },
		encode: func(dst []uint16, s string, o modbus.Order) ([]uint16, error) {
			v, err := parse(s, 16*width)
			return modbus.AppendValue(dst, v, o), err
		},
	}
}

func exact[T modbus.Number](v T) value {
	text := fmt.Sprint(v)
	return value{text: text, json: text}
}

func unsigned[T uint16 | uint32 | uint64]() *format {
	return numeric(func(s string, bits int) (T, error) {
		digits, base := splitBase(s)
		n, err := strconv.ParseUint(digits, base, bits)
		if err != nil {
			return 0, fmt.Errorf("%q is not a uint%d, a whole number from 0 to %d; --as chooses another type", s, bits, ^T(0))
		}
		return T(n), nil
	}, exact)
}

func signed[T int16 | int32 | int64]() *format {
	return numeric(func(s string, bits int) (T, error) {
		most := int64(math.MaxInt64) >> (64 - bits)
		n, err := parseInt(s, -most-1, most)
		return T(n), err
	}, exact)
}

func floating[T float32 | float64]() *format {
	return numeric(func(s string, bits int) (T, error) {
		f, err := strconv.ParseFloat(strings.TrimSpace(s), bits)
		if err != nil {
			most := map[int]float64{32: math.MaxFloat32, 64: math.MaxFloat64}[bits]
			return 0, fmt.Errorf("%q is not a float%d, a number such as 1.5 within ±%.2g", s, bits, most)
		}
		return T(f), nil
	}, func(v T) value {
		text, err := json.Marshal(v)
		if err != nil { // NaN or an infinity, which JSON has only as strings
			return value{text: fmt.Sprint(v)}
		}
		return value{text: string(text), json: string(text)}
	})
}

// layout says what registers stand for.
type layout struct {
	as    *format
	order modbus.Order
}

func (l *layout) addLayout(cmd *cobra.Command) {
	l.as = formats[0]
	cmd.Flags().Var(parsed[*format]{&l.as, "type", parseFormat}, "as", formatNames)
	cmd.Flags().Var(parsed[modbus.Order]{&l.order, "name", modbus.ParseOrder}, "order",
		"the order of a value's bytes: abcd, cdab, badc or dcba (default abcd)")
}

func (l *layout) values(registers []uint16) (values []value) {
	if l.as.isText() {
		return []value{{text: modbus.Text(registers, l.order), isText: true}}
	}
	for one := range slices.Chunk(registers, l.as.width) {
		values = append(values, l.as.decode(one, l.order))
	}
	return values
}

//go:build linux

package registers

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/points"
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
	v, err := (&points.Point{Type: points.Bool}).Parse(spelling.Squeeze(s))
	return v.Bool(), err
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

const (
	formatNames  = "uint16, int16, uint32, int32, float32, uint64, int64, float64, hex or string"
	widestFormat = 4
)

var formats = []*format{
	unsigned[uint16](), signed[int16](), hexadecimal(), unsigned[uint32](), signed[int32](), floating[float32](),
	unsigned[uint64](), signed[int64](), floating[float64](), {name: "string", width: 1},
}

// everyFormat is --as all.
var everyFormat = &format{name: "all", width: 1}

func parseFormat(s string) (*format, error) {
	if spelling.Word(s) == everyFormat.name {
		return everyFormat, nil
	}
	t, length, err := points.ParseType(s)
	if errors.Is(err, points.ErrAmbiguousType) {
		return nil, err
	}
	for _, f := range formats {
		if err == nil && length == 0 && f.name == t.String() {
			return f, nil
		}
	}
	return nil, errors.New("want " + formatNames)
}

func hexadecimal() *format {
	f := numeric(func(s string, bits int) (uint16, error) {
		n, err := strconv.ParseUint(strings.TrimPrefix(spelling.Squeeze(s), "0x"), 16, bits)
		if err != nil {
			return 0, fmt.Errorf("%q is not a hex number from 0 to ffff", s)
		}
		return uint16(n), nil
	}, func(v uint16) value { return value{text: fmt.Sprintf("0x%04x", v)} })
	f.name = "hex"
	return f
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
		digits, base := config.SplitBase(s)
		n, err := strconv.ParseUint(digits, base, bits)
		if err != nil {
			return 0, fmt.Errorf("%q is not a uint%d, a whole number from 0 to %d; --as chooses another type", s, bits, ^T(0))
		}
		return T(n), nil
	}, exact)
}

func signed[T int16 | int32 | int64]() *format {
	return numeric(func(s string, bits int) (T, error) {
		if digits, base := config.SplitBase(s); base != 10 { // a pattern of bits, so 0xFFFF is -1
			if n, err := strconv.ParseUint(digits, base, bits); err == nil {
				return T(n), nil
			}
		}
		most := int64(math.MaxInt64) >> (64 - bits)
		n, err := config.ParseInt(s, -most-1, most)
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

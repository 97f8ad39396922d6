package mapfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// This file tells what a column may hold, by its header and by its cells.

// valueFields are those without which a value is wrong, or a write-only register is read.
var valueFields = []field{
	typeField, multiplierField, divisorField, formulaField, decimalsField, offsetField,
	signField, orderField, tableField, accessField, bitField, lengthField, scaleRegisterField,
}

// lookalike tells the column of a field by its header or by its cells.
type lookalike struct {
	field field
	stems string // with which a word of its header may begin

	// fits reports whether a cell can be read as the field. Where distinct is set, that is so
	// unlikely by chance that the header does not matter.
	fits     func(cell string, c column) bool
	distinct bool
}

// lookalikes are tried in order.
var lookalikes = []lookalike{
	{signField, "signed unsigned vorzeichen", isSign, true},
	{typeField, "type typ tipo format encod datentyp datatyp", isType, true},
	{tableField, "table func holding", isTable, true},
	{multiplierField, "scal skal escal échel schaal factor faktor facteur fattor gain multipl moltipl mnoż coef koef resol résol risol aufl " +
		"magnif expon lsb коэф множ 系数 倍率 比例 增益 分辨率", isFactor, true},
	{formulaField, "formul formel transform conver calcul umrechn equation", isFormula, true},
	{divisorField, "divis divid teiler", isNumber, false},
	{decimalsField, "dec dezimal precision accuracy dp nachkomma", isDigit, false},
	{orderField, "endian swap byteorder wordorder", isOrder, true},
	{accessField, "writ access", isAccess, true},
	{unitField, "", isScaledUnit, true},
	{offsetField, "offset bias", isNumber, false},
	{bitField, "bit mask", isBit, false},
}

// inertHeaders are of columns that change no value, whatever their cells look like.
var inertHeaders = vocabularyOf("default defaultvalue defaults factorydefault factorysetting initialvalue example isscale " +
	"no nr index page version")

// everydayHeaders are of a field in some lists, and of mere text in others.
var everydayHeaders = vocabularyOf("function area quantity")

func lookalikeOf(f field) lookalike {
	if i := slices.IndexFunc(lookalikes, func(like lookalike) bool { return like.field == f }); i >= 0 {
		return lookalikes[i]
	}
	return lookalike{field: f, fits: func(string, column) bool { return true }}
}

// count returns a cell that fits, and how many do.
func (like lookalike) count(cells []string, c column) (example string, n int) {
	for _, cell := range cells {
		if like.fits(cell, c) {
			example = cmp.Or(example, cell)
			n++
		}
	}
	return example, n
}

// heads reports whether a header suggests the field.
func (like lookalike) heads(c column) bool {
	return slices.ContainsFunc(termsOf(c.header), func(t term) bool {
		return slices.ContainsFunc(strings.Fields(like.stems), func(stem string) bool { return strings.HasPrefix(t.text, stem) })
	})
}

func isSign(cell string, c column) bool {
	_, ok := parseSign(cell, c)
	return ok
}

func isType(cell string, _ column) bool {
	_, err := parseKind(cell)
	return err == nil
}

func isTable(cell string, c column) bool {
	const longest = 40 // a description may mention a coil
	_, err := parseTables(cell, c)
	return err == nil && len(cell) <= longest
}

// isFraction reports whether a cell is a number between 0 and 1.
func isFraction(cell string) bool {
	v, err := decimalPoint.parse(strings.Replace(cell, "0,", "0.", 1))
	return err == nil && !v.IsNone() && v.Rat().Sign() > 0 && v.Rat().Cmp(one.Rat()) < 0
}

func isFactor(cell string, _ column) bool {
	number := strings.TrimLeft(cell, timesMarks+overMarks)
	isExponent := cell == "-1" || cell == "-2" || cell == "-3"
	return isFraction(number) || isExponent || isPowerOfTen(strings.TrimSuffix(number, ".0")) || strings.HasPrefix(cell, powerMark) ||
		formatFactors[word(cell)] != "" || likelyFactors[word(cell)] != ""
}

func isFormula(cell string, _ column) bool {
	_, ok := parseLinear(cell)
	return ok && strings.ContainsAny(cell, digits)
}

func isNumber(cell string, _ column) bool { return plainNumber.MatchString(cell) }

func isDigit(cell string, _ column) bool { return len(cell) == 1 && isDigits(cell) }

func isLength(cell string, _ column) bool { return strings.ContainsAny(cell[:1], digits) }

func isBit(cell string, _ column) bool {
	_, err := points.ParseBits(cell)
	return err == nil
}

func isOrder(cell string, _ column) bool {
	_, err := parseOrder(cell)
	return err == nil || strings.HasPrefix(word(cell), littleEndian) || orderSuffixes[word(cell)] == littleEndian
}

func isAccess(cell string, c column) bool {
	_, ok := parseAccess(cell, c)
	return ok
}

func isScaledUnit(cell string, _ column) bool {
	m := scaledUnit.FindStringSubmatch(cell)
	return m != nil && isPowerOfTen(m[1]) && m[2] != "" && !notAUnit.MatchString(m[2])
}

package points_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/points"
)

func formula(t require.TestingT, text string) *points.Formula {
	f, err := points.ParseFormula(text, map[string]points.Value{"ct": num("40")})
	require.NoError(t, err, text)
	return f
}

func computed(t require.TestingT, name, text string) points.Point {
	return points.Point{Name: name, NoAddress: true, Formula: formula(t, text)}
}

// abc returns a map with the registers a, b and c, and then some points.
func abc(more ...points.Point) []points.Point {
	return append([]points.Point{{Name: "a", Address: holding(0)}, {Name: "b", Address: holding(1)}, {Name: "c", Address: holding(2)}}, more...)
}

// evaluate works out a formula on values for a, b and c.
func evaluate(t require.TestingT, e *points.Evaluator, p points.Point, values ...points.Value) (points.Result, []points.Input) {
	m := newMap(t, abc(p)...)
	var inputs []points.Value
	for _, in := range m.Inputs(3) {
		inputs = append(inputs, values[in.Point])
	}
	return e.Evaluate(m.Point(3), inputs), m.Inputs(3)
}

func TestAFormulaGivesItsValueOrSaysWhyNot(t *testing.T) {
	for text, want := range map[string]string{
		"0.1 + 0.2":                     "0.3",
		"1 / 3 * 3":                     "1",
		"1 / 3":                         "1/3",
		"= A × CT − 1":                  "279",
		"2 + 3 * 4 - 6 / 2 - 1":         "10",
		"- -a - -2":                     "9",
		"0x1e+1":                        "31",
		"1e+2 + .5":                     "100.5",
		"(1e37 + 1) * 1000 - 1e40":      "1000",
		"pow(2, 64) - 1":                "18446744073709551615",
		"pow(10,-2) + pow(-2, 3)":       "-7.99",
		"pow(b, b)":                     "1",
		"MAX(1; a; 3) + min(4, a, 2)":   "9",
		"if(a>0,1,0) + abs(b - a)":      "8",
		"(a = 7) + (a <> 7) + (a ≥ 8)":  "1",
		"if(b == 0, 0, a / b)":          "0",
		"default(a / b, 5)":             "5",
		"default(c, 1) + default(a, c)": "8",

		"a / b":                       "the formula divides by zero",
		"pow(b, -1)":                  "the formula divides by zero",
		"if(a / b, 1, 2)":             "the formula divides by zero",
		"pow(10, 38)":                 "a number in the formula overflows",
		"pow(a, 100000) * 0":          "a number in the formula overflows",
		"pow(a, 1e30)":                "a number in the formula overflows",
		"pow(4, 1 / 2)":               "the exponent of pow must be a whole number, since a root is not exact",
		"c * 0":                       "lacks c",
		"if(1, a, c)":                 "lacks c",
		"default(c, {C}) + a / b":     "lacks C",
		"default(c, 0) + max(a, {C})": "lacks C",
	} {
		r, inputs := evaluate(t, new(points.Evaluator), computed(t, "f", text), num("7"), num("0"), points.Value{})
		got := r.Value.Exact()
		if r.Err != nil {
			got += r.Err.Error()
		}
		for _, k := range r.Missing {
			got += "lacks " + inputs[k].Name
		}
		assert.Equal(t, want, got, text)
	}
}

func TestAPointWithNoAddressHasItsTypeLabelsAndInvalidValues(t *testing.T) {
	p := computed(t, "f", "a")
	p.Labels, p.Invalid = []points.Label{{Raw: num("1"), Text: "on"}}, []points.Value{num("2")}
	at := func(a string) points.Result {
		r, _ := evaluate(t, new(points.Evaluator), p, num(a))
		return r
	}
	require.Equal(t, points.Result{Value: num("1"), Label: "on"}, at("1"))
	require.Equal(t, points.Result{}, at("2"))
	require.Equal(t, points.Result{Value: num("-70000.5")}, at("-70000.5"), "which no uint16 holds")
	p.Type = points.Bool
	require.Equal(t, points.Result{Value: points.BoolValue(true), Label: "on"}, at("1"))
	require.ErrorContains(t, at("5").Err, "neither 0 nor 1")
}

func TestAFormulaThatIsUnclearIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "empty",
		"x * 0,1":                          "decimal point",
		"max(x * 0,1, 0)":                  "comma between digits",
		"if(x > 1,5; 2)":                   "comma between digits",
		"if(x, 0,5, 1)":                    "comma between digits",
		"max(x / 1,000)":                   "leading zero",
		"x ^ 2":                            "pow(a, b)",
		"2x":                               "put * between factors",
		"x * 50%":                          `"%" stands where an operator should`,
		"0 < x < 10":                       "cannot be chained",
		"active power":                     "put braces around",
		"{active power":                    "is not closed",
		"{} + 1":                           "a number or a name",
		"(x + 1":                           "closing bracket",
		"x +":                              "it ends where",
		"sqrt(x)":                          `no function "sqrt"`,
		"pow(x, 0.5)":                      "whole number",
		"if(x, 1)":                         "if(condition, a, b)",
		"abs(x, 1)":                        "abs(a)",
		strings.Repeat("(", 65) + "x":      "nested more than 64",
		strings.Repeat("-", 65) + "x":      "nested more than 64",
		strings.Repeat("x + ", 5000) + "x": "over the limit",
	} {
		_, err := points.ParseFormula(text, nil)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestAMapRefusesAFormulaThatCannotWork(t *testing.T) {
	with := func(change func(*points.Point)) points.Point {
		p := points.Point{Name: "f", Address: holding(9), Formula: formula(t, "x")}
		change(&p)
		return p
	}
	for want, list := range map[string][]points.Point{
		`has the name "d"`:              {computed(t, "f", "a + d")},
		`depends on itself, by way of`:  {computed(t, "f", "default(g, 0)"), computed(t, "g", "h"), computed(t, "h", "f")},
		`depends on itself; write x`:    {computed(t, "f", "F + 1")},
		`both a parameter and a point`:  {computed(t, "CT", "1"), computed(t, "f", "ct")},
		`"ab" is ambiguous`:             {computed(t, "Ab", "1"), computed(t, "aB", "2"), computed(t, "f", "ab")},
		`is a string, and no number`:    {{Name: "s", Type: points.String, Length: 1}, computed(t, "f", "s")},
		`"w" cannot be read`:            {{Name: "w", Access: points.WriteOnly}, computed(t, "f", "w")},
		`x is the value at the point's`: {computed(t, "f", "x")},
		`needs an address or a formula`: {{Name: "f", NoAddress: true}},
		`its access cannot be rw`:       {with(func(p *points.Point) { p.Access = points.ReadWrite })},
		`gives a number, and no hex`:    {with(func(p *points.Point) { p.Type = points.Hex })},
		`must then be a constant`:       {with(func(*points.Point) {}), {Name: "g", ScaleFactor: "f"}},
		`put them in the formula`:       {{Name: "f", NoAddress: true, Formula: formula(t, "a"), Multiplier: num("2")}},
	} {
		_, err := points.NewMap(abc(list...))
		assert.ErrorContains(t, err, want)
	}
}

func TestANameIsOfTheMapBeforeItIsOfAnotherDevice(t *testing.T) {
	m := newMap(t, computed(t, "f", "{km/h} + {grid/power} + { a}}b } + Größe"), computed(t, "km/h", "1"), computed(t, "a}b", "2"), computed(t, "größe", "3"))
	require.Equal(t, []points.Input{{Point: 1, Name: "km/h"}, {Point: -1, Name: "grid/power"}, {Point: 2, Name: "a}b"}, {Point: 3, Name: "Größe"}}, m.Inputs(0))
	require.Equal(t, []int{1, 2, 3, 0}, m.Formulas())
}

func TestWhichFormulasJoinParts(t *testing.T) {
	for text, want := range map[string]points.Joining{
		"a * 65536 + b":              points.JoinsParts,
		"a + b / 10":                 points.JoinsParts,
		"a + mega":                   points.JoinsParts,
		"scaled + b":                 points.JoinsParts,
		"(a * 10 + 1) * ct - b * ct": points.JoinsParts,
		"a * pow(2, 16) + abs(b)":    points.JoinsParts,
		"if(a, -b, b)":               points.JoinsParts,
		"a * pow(10, b)":             points.JoinsParts,
		"{m/hi} + {m/lo}":            points.JoinsEquals,
		"{m/hi} * 10 + {m/lo}":       points.JoinsParts,
		"a + b - c":                  points.JoinsEquals,
		"(a + max(b, 0)) * ct + 5":   points.JoinsEquals,
		"a * b + b * c":              points.JoinsNothing,
		"a / b + c":                  points.JoinsNothing,
		"scaled + mega":              points.JoinsEquals,
		"default(a, 0) + pow(b, 2)":  points.JoinsNothing,
	} {
		m := newMap(t, abc(computed(t, "f", text), computed(t, "scaled", "a * 1000"), points.Point{Name: "mega", Multiplier: num("1000")})...)
		assert.Equal(t, want, m.Joining(3), text)
	}
}

func TestAFingerprintIsTheSameInEveryRelease(t *testing.T) {
	fingerprint := func(text, ct, multiplier string) uint64 {
		f, err := points.ParseFormula(text, map[string]points.Value{"ct": num(ct)})
		require.NoError(t, err)
		return (&points.Point{Formula: f, Multiplier: num(multiplier)}).Fingerprint()
	}
	const stored = uint64(0xad9030074d0cb5d1)
	require.Equal(t, stored, fingerprint("x * ct", "40", "0.1"))
	require.Equal(t, stored, fingerprint("X*CT", "200/5", "1/10"))
	require.NotEqual(t, stored, fingerprint("x * ct", "41", "0.1"))
	require.NotEqual(t, stored, fingerprint("x / ct", "40", "0.1"))
	require.NotEqual(t, stored, fingerprint("x * ct", "40", "1"))
}

func TestAPlanKeepsTheInputsOfAFormulaTogetherWhereItCan(t *testing.T) {
	plan := func(text string, limits points.Limits) string {
		list := abc(points.Point{Name: "d", Address: holding(3)}, points.Point{Name: "far", Address: holding(100)})
		m := newMap(t, append(list, computed(t, "f", text), computed(t, "g", "far"))...)
		var reads []string
		for _, r := range points.NewPlanner(m, points.SerialCost(9600, 10, time.Millisecond), limits).Plan([]int{0, 1, 2, 3, 4, 5, 6}) {
			reads = append(reads, r.String())
		}
		return strings.Join(reads, " ")
	}
	require.Equal(t, "holding:0-3 holding:100", plan("a", points.Limits{MaxGap: points.AnyGap}))
	require.Equal(t, "holding:0-100", plan("d + g", points.Limits{MaxGap: points.AnyGap}))
	require.Equal(t, "holding:0-3 holding:100", plan("d + g", points.Limits{}))
	require.Equal(t, "holding:0-1 holding:2-3 holding:100", plan("a", points.Limits{MaxRead: 2}))
	require.Equal(t, "holding:0 holding:1-2 holding:3 holding:100", plan("b + c", points.Limits{MaxRead: 2}))
}

// expression is a formula, and its value by math/big. That is nil after a division by zero.
type expression struct {
	text  string
	value *big.Rat
}

func drawNumber(t *rapid.T) points.Value {
	digits := rapid.OneOf(rapid.Int64Range(-3, 3), rapid.Int64Range(-70000, 70000), rapid.Int64()).Draw(t, "digits")
	return num(fmt.Sprintf("%de%d/%d", digits, rapid.SampledFrom([]int{0, 0, -1, -3, -6, 2, 18}).Draw(t, "exponent"), rapid.SampledFrom([]int{1, 1, 1, 3, 60}).Draw(t, "divisor")))
}

func truth(holds bool) *big.Rat {
	if holds {
		return big.NewRat(1, 1)
	}
	return new(big.Rat)
}

var references = map[string]func(a, b *big.Rat) *big.Rat{
	"(%s + %s)":   func(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) },
	"(%s - %s)":   func(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) },
	"(%s * %s)":   func(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) },
	"(%s < %s)":   func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) < 0) },
	"(%s <= %s)":  func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) <= 0) },
	"(%s > %s)":   func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) > 0) },
	"(%s >= %s)":  func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) >= 0) },
	"(%s == %s)":  func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) == 0) },
	"(%s != %s)":  func(a, b *big.Rat) *big.Rat { return truth(a.Cmp(b) != 0) },
	"min(%s, %s)": func(a, b *big.Rat) *big.Rat { return slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) },
	"max(%s, %s)": func(a, b *big.Rat) *big.Rat { return slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) },
	"(-abs(%s) * %s)": func(a, b *big.Rat) *big.Rat {
		return new(big.Rat).Neg(new(big.Rat).Mul(new(big.Rat).Abs(a), b))
	},
	"(%s / %s)": quotient,
}

func quotient(a, b *big.Rat) *big.Rat {
	if b.Sign() == 0 {
		return nil
	}
	return new(big.Rat).Quo(a, b)
}

var forms = append(slices.Sorted(maps.Keys(references)), "(%s + %s)", "(%s * %s)", "(%s / %s)", "if", "default", "pow")

func drawExpression(t *rapid.T, inputs []points.Value, depth int) expression {
	if depth == 0 {
		if k := rapid.IntRange(0, 3).Draw(t, "input"); k < 3 {
			return expression{"abc"[k : k+1], inputs[k].Rat()}
		}
		v := drawNumber(t)
		return expression{"(" + v.Exact() + ")", v.Rat()}
	}
	part := func() expression { return drawExpression(t, inputs, rapid.IntRange(0, depth-1).Draw(t, "depth")) }
	a, b := part(), part()
	switch form := rapid.SampledFrom(forms).Draw(t, "form"); {
	case form == "default":
		return expression{fmt.Sprintf("default(%s, %s)", a.text, b.text), cmp.Or(a.value, b.value)}
	case form == "if":
		c := part()
		e := expression{text: fmt.Sprintf("if(%s, %s, %s)", c.text, a.text, b.text)}
		if c.value != nil {
			e.value = []*big.Rat{a.value, b.value, a.value}[1+c.value.Sign()]
		}
		return e
	case form == "pow":
		base, n := drawExpression(t, inputs, 0), rapid.IntRange(-3, 3).Draw(t, "power")
		power := big.NewRat(1, 1)
		for range max(n, -n) {
			power.Mul(power, base.value)
		}
		if n < 0 {
			power = quotient(big.NewRat(1, 1), power)
		}
		return expression{fmt.Sprintf("pow(%s, %d)", base.text, n), power}
	case a.value == nil || b.value == nil:
		return expression{fmt.Sprintf(form, a.text, b.text), nil}
	default:
		return expression{fmt.Sprintf(form, a.text, b.text), references[form](a.value, b.value)}
	}
}

func TestFormulasAgreeWithMathBig(t *testing.T) {
	var e points.Evaluator // which is reused, as a poller's is
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			inputs := []points.Value{drawNumber(t), drawNumber(t), drawNumber(t)}
			want := drawExpression(t, inputs, 3)
			r, _ := evaluate(t, &e, computed(t, "f", want.text), inputs...)
			seen[judge(t, want, r)]++
		}
	})
	for _, kind := range []string{"zero", "overflow", "exact", "rounded"} {
		require.Greater(t, seen[kind], 5, kind)
	}
}

// judge checks a result, and returns its kind.
func judge(t *rapid.T, want expression, r points.Result) string {
	if want.value == nil {
		require.ErrorContains(t, r.Err, "divides by zero", want.text)
		return "zero"
	}
	size := new(big.Rat).Abs(want.value)
	if size.Cmp(num("1e38").Rat()) >= 0 {
		require.ErrorContains(t, r.Err, "overflows", want.text)
		return "overflow"
	}
	require.NoError(t, r.Err, want.text)
	if r.Value.Rat().Cmp(want.value) == 0 {
		return "exact"
	}
	_, err := points.ParseNumber(want.value.String())
	require.Error(t, err, "%s was rounded, but a value could hold it", want.text)
	off := new(big.Rat).Sub(r.Value.Rat(), want.value)
	require.LessOrEqual(t, off.Abs(off).Cmp(size.Mul(size, num("5e-17").Rat())), 0, "%s gave %v", want.text, r.Value)
	require.LessOrEqual(t, off.Cmp(big.NewRat(1, 2)), 0, "%s lost whole digits", want.text)
	return "rounded"
}

func TestEvaluatingAllocatesNothing(t *testing.T) {
	m := newMap(t, abc(computed(t, "f", "if(a > b, max(a / b, c), 1 / 0) * pow(c, -9) / (a * a + b) + default(1 / (a - a), 1)"))...)
	var e points.Evaluator
	var r points.Result
	inputs := []points.Value{num("18446744073709551557.25"), num("-230.12345"), num("1/60")}
	testalloc.None(t, 100, "a formula", func() { r = e.Evaluate(m.Point(3), inputs) })
	require.False(t, r.Value.IsNone())
}

func FuzzFormula(f *testing.F) {
	for _, seed := range []string{"a * 65536 + x", "=if(a>=0x8000; 32768-a; a)", "default({pv/W}, 0) - min(1,2, {b})", "pow(10, -c) × ct", "{a}}", "1e-3/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := points.ParseFormula(text, map[string]points.Value{"ct": num("40")})
		if err != nil {
			return
		}
		m, err := points.NewMap(abc(points.Point{Name: "f", Formula: parsed}))
		if err != nil {
			return
		}
		inputs := []points.Value{num("-2.5"), {}, num("65535")}
		inputs = slices.Repeat(inputs, len(m.Inputs(3)))
		r := new(points.Evaluator).Evaluate(m.Point(3), inputs)
		require.NotEqual(t, r.Value.IsNone(), r.Err == nil && len(r.Missing) == 0)
		again := new(points.Evaluator).Evaluate(&points.Point{Formula: formula(t, parsed.String())}, inputs)
		require.Equal(t, r.Value, again.Value)
	})
}

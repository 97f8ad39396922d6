package mapfile

import (
	"regexp"
	"slices"
	"strings"
)

// This file respells a maker's formula, which is most often JavaScript, for [points.ParseFormula].
// It only replaces words and signs, and leaves the grammar to that parser.

// draft is a formula in pieces. It has no final text until the rows that it refers to have names.
type draft []piece

type piece struct {
	kind pieceKind
	text string // as it is in the formula

	// target is the name of a namePiece, without braces, or the address of a rowPiece as the list writes it.
	target string
	row    int // of a rowPiece, once that is known
}

type pieceKind uint8

const (
	signPiece pieceKind = iota // an operator, a bracket, a space, or whatever is not understood
	numberPiece
	functionPiece
	ownPiece  // x
	namePiece // another point, or a parameter
	rowPiece  // another row, by its address
)

const (
	bracedForm  = `\{(?:[^}]|\}\})*\}`
	indexedForm = `\w+ ?\[ ?['"]?[^\]'"]*['"]? ?\]`
	numberForm  = `0[xX][\pL\pN_]*|[\d.](?:[eE][+-]|[\pL\pN_.])*`
	nameForm    = `[\pL_][\pL\pM\pN_]*`
)

var (
	pieceForm = regexp.MustCompile(bracedForm + `|` + indexedForm + `|` + numberForm + `|(?:(?i:math)\.)?` + nameForm + `(?: ?\()?|[=!]==|[<>=!]=|.`)
	bareName  = regexp.MustCompile(`^` + nameForm + `$`)

	// rawNames stand for the raw value in a maker's formula.
	rawNames = vocabularyOf("x raw reg register")
)

// draftOf divides a formula in the language of maps into pieces.
func draftOf(text string) (d draft) {
	for _, s := range pieceForm.FindAllString(strings.TrimPrefix(text, "="), -1) {
		p := piece{text: s}
		switch {
		case strings.EqualFold(s, "x"):
			p.kind = ownPiece
		case len(s) > 1 && s[0] == '{':
			p.kind = namePiece
			p.target = strings.TrimSpace(strings.ReplaceAll(s[1:len(s)-1], "}}", "}"))
		case len(s) > 1 && strings.HasSuffix(s, "]"):
			_, index, _ := strings.Cut(s, "[")
			p.kind = rowPiece
			p.target = strings.Trim(index, `] '"`)
		case len(s) > 1 && strings.HasSuffix(s, "("):
			p.kind = functionPiece
		case strings.ContainsAny(s[:1], digits+"."):
			p.kind = numberPiece
		case bareName.MatchString(s):
			p.kind = namePiece
			p.target = s
		}
		d = append(d, p)
	}
	return d
}

// nameInFormula returns a point's name as a formula must have it.
func nameInFormula(name string) string { return "{" + strings.ReplaceAll(name, "}", "}}") + "}" }

func (d draft) String() string {
	var text strings.Builder
	for _, p := range d {
		text.WriteString(p.text)
	}
	return text.String()
}

func (d draft) has(kind pieceKind) bool {
	return slices.ContainsFunc(d, func(p piece) bool { return p.kind == kind })
}

// translate reads a maker's formula. A name such as raw stands for x, unless it is taken.
// A number such as 1.000 is refused, since to many it is a thousand.
func translate(text string, isTaken func(name string) bool) (draft, error) {
	d := draftOf(text)
	for i := range d {
		p := &d[i]
		switch lower := squeeze(p.text); {
		case p.kind == numberPiece && plainNumber.MatchString(lower):
			number, err := likelyPoint.plain(lower)
			if err != nil {
				return nil, err
			}
			for len(number) > 1 && number[0] == '0' && isDigits(number[1:2]) {
				number = number[1:]
			}
			p.text = number
		case p.kind == namePiece && rawNames[lower] && !isTaken(p.target):
			*p = piece{kind: ownPiece, text: "x"}
		case p.kind == functionPiece:
			p.text = strings.TrimPrefix(lower, "math.")
		case p.kind == rowPiece && (strings.HasPrefix(lower, "sf[") || d[:i].endsInPowerOfTen()):
			p.text = nameInFormula(p.text)
		case p.kind == rowPiece: // data[1] may be a byte
			p.kind = signPiece
		case lower == "===", lower == "!==":
			p.text = lower[:2]
		}
	}
	return d.withoutScale().withoutChoices(), nil
}

// endsInPowerOfTen reports whether what follows is the exponent in pow(10, n).
func (d draft) endsInPowerOfTen() bool {
	const longest = 6 // pieces, with the spaces
	return strings.HasSuffix(squeeze(d[max(0, len(d)-longest):].String()), "pow(10,")
}

// withoutScale respells scale(n) as (x * (n)), and 10^name as pow(10, name).
func (d draft) withoutScale() (out draft) {
	var closers []string // for each bracket that is open
	for i := 0; i < len(d); i++ {
		switch p := d[i]; {
		case p.text == "scale(":
			out = append(out, draftOf("(x * (")...)
			closers = append(closers, "))")
		case p.kind == functionPiece, p.text == "(":
			out = append(out, p)
			closers = append(closers, ")")
		case p.text == ")" && len(closers) > 0:
			out = append(out, draftOf(closers[len(closers)-1])...)
			closers = closers[:len(closers)-1]
		case p.text == "10" && i+2 < len(d) && d[i+1].text == "^" && d[i+2].kind == namePiece:
			out = append(out, draftOf("pow(10, "+d[i+2].text+")")...)
			i += 2
		default:
			out = append(out, p)
		}
	}
	return out
}

// withoutChoices respells c ? a : b as if(c, a, b).
func (d draft) withoutChoices() draft {
	// operand is one that is being read. It begins with an empty piece, in case it is a condition.
	type operand struct {
		after string // the sign before it
		start int
	}
	var out draft
	var open []operand
	begin := func(after string) {
		open = append(open, operand{after, len(out)})
		out = append(out, piece{})
	}
	// end closes the choices whose last operand ends here, and then the operand around them.
	end := func() (after string) {
		for len(open) > 0 {
			after = open[len(open)-1].after
			open = open[:len(open)-1]
			if after != ":" {
				break
			}
			out = append(out.trimmed(), piece{text: ")"})
		}
		return after
	}
	begin("")
	for _, p := range d {
		switch sign := p.text; {
		case len(open) == 0:
			out = append(out, p)
		case sign == " " && open[len(open)-1].start == len(out)-1:
			out[len(out)-1] = p
			open[len(open)-1].start++
			out = append(out, piece{})
		case p.kind == functionPiece, sign == "(":
			out = append(out, p)
			begin("(")
		case sign == "?":
			out[open[len(open)-1].start] = piece{kind: functionPiece, text: "if("}
			out = append(out.trimmed(), piece{text: ","})
			begin(sign)
		case sign == ":", sign == ",", sign == ";", sign == ")":
			if (end() == "?") != (sign == ":") {
				return d // for the parser to refuse
			}
			if sign == ":" {
				out, p.text = out.trimmed(), ","
			}
			out = append(out, p)
			if sign == ":" {
				begin(sign)
			} else if sign != ")" {
				begin("(")
			}
		default:
			out = append(out, p)
		}
	}
	if end() == "?" {
		return d
	}
	return out
}

// trimmed drops a space at the end.
func (d draft) trimmed() draft {
	if d[len(d)-1].text == " " {
		return d[:len(d)-1]
	}
	return d
}

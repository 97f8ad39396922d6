package mapfile

import "slices"

// The warnings that may apply to many rows. Each is given once, with the rows at its end.
var (
	heading      = &Problem{Text: "rows with no address were taken for headings"}
	renamed      = &Problem{Text: "repeated names were given their address as a suffix"}
	overlap      = &Problem{Text: "some values share a register, so check the types and lengths of rows"}
	reversedText = &Problem{Text: "an order of cdab or dcba reads a string from its last register; check rows"}
	negated      = &Problem{Text: "a negative factor was taken to change the sign, and not as a power of ten, in rows"}
	unusedBounds = &Problem{Text: "bounds that are not understood went to the description, so writes are not held to them in rows"}
	unnamed      = &Problem{Text: "values with no name were named after their address in rows"}
	joinedHalves = &Problem{Text: "high and low halves were joined into one value, beginning in rows"}
	unreadable   = &Problem{Text: "what can be neither read nor written was made reserved in rows"}
	madeReadOnly = &Problem{Text: "a point with a formula cannot be written (to write one, use multiplier and offset instead), so the access became r in rows"}
	hiddenRows   = &Problem{Text: "rows that are hidden in the workbook were read too"}
	struckRows   = &Problem{Text: "rows with struck-out text were read too"}
	defaultOrder = &Problem{
		Text:    "numbers of several registers are read as abcd, and not written, since no order is stated in rows",
		Setting: "order", Choices: []string{"abcd", "cdab"},
	}
)

// remarks gathers where each of those warnings applies.
type remarks []remark

type remark struct {
	about *Problem
	where []string
}

func (all *remarks) add(about *Problem, where string) {
	i := slices.IndexFunc(*all, func(r remark) bool { return r.about == about })
	if i < 0 {
		i = len(*all)
		*all = append(*all, remark{about: about})
	}
	(*all)[i].where = append((*all)[i].where, where)
}

func (all *remarks) problems() (problems []Problem) {
	for _, r := range *all {
		p := *r.about
		p.Text += ": " + few(r.where)
		p.Choices = slices.Clone(p.Choices)
		problems = append(problems, p)
	}
	return problems
}

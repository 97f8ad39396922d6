package advice

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile"
)

// DescribeProblem returns the text of a problem in a register list, with its choices.
func (s Spelling) DescribeProblem(p mapfile.Problem) string {
	var choices []core.Advice
	for _, choice := range p.Choices {
		choices = append(choices, core.Advice{Option: p.Setting, Value: strconv.Quote(choice)})
	}
	p.Setting = ""
	return hideBackquotes(p.String()) + s.suggest(choices) + s.explainUnknown(p)
}

// explainUnknown returns what a name in a formula may have been meant as.
func (s Spelling) explainUnknown(p mapfile.Problem) (text string) {
	const longest = 80
	if nearest := spelling.Nearest(p.Unknown, p.Known); nearest != "" {
		text = hideBackquotes(fmt.Sprintf("; the nearest is %q", nearest))
	}
	if len(p.Unknown) <= longest && points.CheckParam(p.Unknown) == nil {
		text += "; if it is a constant, give `" + s.Assign(s.Name("params"), p.Unknown+"=VALUE") + "`"
	}
	return text
}

// DescribeRefusal returns an error of one line for each reason why a list was refused. The
// questions come after the bad rows, so that they are still on the screen, and the last line
// has the answers.
func (s Spelling) DescribeRefusal(path string, refused *mapfile.Error, answers string) (faults []error) {
	var questions []error
	var others []mapfile.Problem
	badRows := 0
	for _, p := range refused.Problems {
		if p.Setting != "" {
			questions = append(questions, s.fault(path, p, ""))
			continue
		}
		others = append(others, p)
		if p.Row > 0 {
			badRows++
		}
	}
	faults = s.describeOnce(path, others)
	if badRows > 0 {
		skip := ""
		if refused.Opens {
			skip = ", or try `" + s.Assign("skip-bad-rows", "true") + "`"
		}
		faults = append(faults, fmt.Errorf("%s: rows that cannot be understood: %d; mend the list, or explain a cell as in `%s`%s",
			path, badRows, s.Assign("means", "type:U2=uint16"), skip))
	}
	faults = append(faults, questions...)
	const check = "each first choice is only the likeliest, so check them against the manual"
	next := "settle the other faults, and begin with"
	switch {
	case refused.Answers == nil:
		return faults
	case questions == nil:
		return append(faults, fmt.Errorf("to go on without those rows, try `%s`", answers))
	case refused.Opens:
		next = "try"
	}
	last := setting.Of(questions[len(questions)-1]) // so that in a site file this follows it
	return append(faults, setting.Blame(fmt.Errorf("%s; then %s `%s`", check, next, answers), last...))
}

// fault returns a problem as an error about its setting.
func (s Spelling) fault(path string, p mapfile.Problem, more string) error {
	return setting.Blame(fmt.Errorf("%s: %s%s", path, s.DescribeProblem(p), more), setting.Name(cmp.Or(p.Setting, p.Mistaken)))
}

// describeOnce returns an error for each fault, with the further rows that have the same.
func (s Spelling) describeOnce(path string, problems []mapfile.Problem) (faults []error) {
	type fault struct{ column, text string }
	rows := map[fault][]string{}
	for _, p := range problems {
		rows[fault{p.Column, p.Text}] = append(rows[fault{p.Column, p.Text}], strconv.Itoa(p.Row))
	}
	for _, p := range problems {
		switch same := rows[fault{p.Column, p.Text}]; {
		case len(same) == 1:
			faults = append(faults, s.fault(path, p, ""))
		case len(same) > 1:
			faults = append(faults, s.fault(path, p, "; likewise in rows "+strings.Join(same[1:], ", ")))
		}
		delete(rows, fault{p.Column, p.Text})
	}
	return faults
}

// AnswerKeys returns the answers as keys of a device in the site file.
func AnswerKeys(answers []mapfile.Answer) string {
	var keys []string
	values := map[string][]string{}
	for _, a := range answers {
		if values[a.Setting] == nil {
			keys = append(keys, a.Setting)
		}
		values[a.Setting] = append(values[a.Setting], yamlWord(cmp.Or(a.Value, "true")))
	}
	for i, key := range keys {
		value := strings.Join(values[key], ", ")
		if key == "column" || key == "means" {
			value = "[" + value + "]"
		}
		keys[i] = key + ": " + value
	}
	return strings.Join(keys, ", ")
}

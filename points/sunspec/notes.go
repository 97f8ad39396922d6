package sunspec

import (
	"fmt"
	"strings"
)

// notes gathers the names of points by what is to be said of them.
type notes []note

type note struct {
	text  string
	names []string
}

func (n *notes) add(text, name string) {
	for i := range *n {
		if same := &(*n)[i]; same.text == text {
			same.names = append(same.names, name)
			return
		}
	}
	*n = append(*n, note{text, []string{name}})
}

func (n notes) lines() (lines []string) {
	const most = 3
	for _, one := range n {
		names := strings.Join(one.names[:min(most, len(one.names))], ", ")
		if len(one.names) > most {
			names += fmt.Sprintf(" and %d more", len(one.names)-most)
		}
		lines = append(lines, names+": "+one.text)
	}
	return lines
}

package spelling

import "strings"

// Nearest returns the choice that a name is most likely a slip for, or "" if there is none.
func Nearest(name string, choices []string) (nearest string) {
	const longest, shortestStart = 64, 4
	typed := Word(name)
	if len(typed) > longest {
		return ""
	}
	best := 1 + min((len(typed)+2)/5, 2) // one slip from three letters on, and two from eight
	for _, choice := range choices {
		if d := distance(typed, Word(choice)); d < best {
			nearest, best = choice, d
		}
	}
	for _, choice := range choices {
		if nearest == "" && len(typed) >= shortestStart && strings.HasPrefix(Word(choice), typed) {
			nearest = choice
		}
	}
	return nearest
}

// distance counts the bytes that must be added, dropped, changed or swapped to turn a into b.
func distance(a, b string) int {
	beforeLast, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], last[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], beforeLast[j-2]+1)
			}
		}
		beforeLast, last, row = last, row, beforeLast
	}
	return last[len(b)]
}

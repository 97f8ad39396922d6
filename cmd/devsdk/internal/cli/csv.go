//go:build linux

package cli

import (
	"regexp"

	"github.com/devsdk/devsdk/internal/app/report"
)

// CSVTime is the local time with its offset, without which an hour repeats each autumn.
const CSVTime = "2006-01-02 15:04:05.000-07:00"

var (
	// notText matches what a spreadsheet may take for a formula, a number, a date or a truth value.
	notText = regexp.MustCompile(`(?i)^(\PL|(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)`)

	// laterFormula matches a formula for a spreadsheet that splits rows at semicolons.
	laterFormula = regexp.MustCompile(`;([ "]*[-+=@])`)
)

// TextCell keeps text as text in a spreadsheet, by an apostrophe where it needs one.
func TextCell(s string) string {
	s = laterFormula.ReplaceAllString(report.Escape(s), ";'$1")
	if notText.MatchString(s) {
		return "'" + s
	}
	return s
}

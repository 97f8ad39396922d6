// Command apidiff judges the incompatible changes that run.sh has found. It reads them
// from its input, one to a line, and fails unless the changelog's unreleased upgrade
// steps name every one.
package main

import (
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
)

var (
	codeSpan = regexp.MustCompile("`([^`]+)`")

	// plainReceiver turns (*Device).Do into Device.Do.
	plainReceiver = strings.NewReplacer("(*", "", ")", "")
	// typeParameters matches the [T] of a method's generic receiver.
	typeParameters = regexp.MustCompile(`\[[^]]*]`)
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

func run() error {
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return err
	}
	report, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	missing := unnamed(string(report), string(changelog))
	if len(missing) == 0 {
		return nil
	}
	var list strings.Builder
	for _, change := range missing {
		fmt.Fprintf(&list, "\n%s (no step names `%s`)", change, nameOf(change))
	}
	return fmt.Errorf("incompatible changes need a step under Unreleased, Upgrading in CHANGELOG.md:%s", &list)
}

// unnamed returns the lines of the report that no unreleased upgrade step names.
func unnamed(report, changelog string) []string {
	steps := section(section(changelog, "## Unreleased"), "### Upgrading")
	named := map[string]bool{}
	for _, match := range codeSpan.FindAllStringSubmatch(withoutCodeBlocks(steps), -1) {
		named[match[1]] = true
	}
	var missing []string
	for line := range strings.Lines(report) {
		change := strings.TrimSpace(line)
		if !named[nameOf(change)] {
			missing = append(missing, change)
		}
	}
	return missing
}

// section returns the text under a heading, up to the next heading of the same level.
func section(markdown, heading string) string {
	level, _, _ := strings.Cut(heading, " ")
	_, text, _ := strings.Cut(markdown, "\n"+heading+"\n")
	text, _, _ = strings.Cut("\n"+text, "\n"+level+" ")
	return text
}

// withoutCodeBlocks drops fenced examples, whose backticks would pair up with a name's.
func withoutCodeBlocks(markdown string) string {
	var prose strings.Builder
	for i, part := range strings.Split(markdown, "```") {
		if i%2 == 0 {
			prose.WriteString(part)
		}
	}
	return prose.String()
}

// nameOf returns what a line of the report is about, as a user would write it:
// "- ./linux.(*Device).Do: removed" gives linux.Device.Do. A whole package is named by
// its import path.
func nameOf(change string) string {
	subject, _, _ := strings.Cut(strings.TrimPrefix(change, "- "), ": ")
	if importPath, ok := strings.CutPrefix(subject, "package "); ok {
		return importPath
	}
	subject, _, _ = strings.Cut(subject, ", method set of ")
	subject = typeParameters.ReplaceAllString(subject, "")
	return plainReceiver.Replace(path.Base(subject))
}

//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// patterns is a flag's list of names, which may have wildcards. Nil matches any name.
type patterns []string

func (p *patterns) add(list string) error {
	for pattern := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(list), "×", "x"), ",") {
		if _, err := path.Match(pattern, ""); err != nil {
			return err
		}
		*p = append(*p, strings.TrimSpace(pattern))
	}
	return nil
}

func (p *patterns) match(name string) bool {
	return *p == nil || slices.ContainsFunc(*p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // add has checked the pattern
		return matched
	})
}

// check refuses a pattern that matches none of the names.
func (p *patterns) check(what string, names []string) error {
	for _, pattern := range *p {
		if one := (patterns{pattern}); !slices.ContainsFunc(names, one.match) {
			return fmt.Errorf("no %s is named %q: there are %s", what, pattern, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
		}
	}
	return nil
}

// choose returns the sections as the options would have them.
func choose(all []section, o options) (chosen []section, err error) {
	var rows, clients []string
	for _, s := range all {
		rows, clients = append(rows, s.rowNames()...), append(clients, s.clientNames()...)
		if s = s.with(o); len(s.rows) > 0 {
			chosen = append(chosen, s)
		}
	}
	if err = errors.Join(o.rows.check("row", rows), o.clients.check("client", clients)); err == nil && chosen == nil {
		err = errors.New("none of these rows has any of these clients: see -help")
	}
	return chosen, err
}

func (s section) with(o options) section {
	all := s.rows
	s.rows = nil
	for _, r := range all {
		r.rounds, r.clients = cmp.Or(o.rounds, r.rounds), chooseClients(r.clients, o)
		if o.rows.match(r.name) && len(r.clients) > 0 {
			s.rows = append(s.rows, r)
		}
	}
	if o.baseline != "" {
		s.columns = slices.Clone(s.columns)
		for _, m := range s.compared {
			s.columns = append(s.columns, toBaseline(m))
		}
	}
	return s
}

func chooseClients(all []contender, o options) (chosen []contender) {
	for _, c := range all {
		if !o.clients.match(c.name) {
			continue
		}
		if chosen = append(chosen, c); o.baseline != "" && isOurs(c.name) {
			c.name, c.build = baselineOf(c.name), o.baseline
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// isOurs reports whether a client is one of devsdk's, in this build.
func isOurs(client string) bool { return strings.HasPrefix(client, "devsdk") }

func baselineOf(client string) string { return "baseline-" + client }

// Mutate plants named faults one at a time, and succeeds only if each compiles
// and is caught by the assertion meant for it. It builds with an overlay, so the
// tree is never edited. Run it from the module's root:
//
//	go run ./test/mutate [part of a fault's name]
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run() error {
	faults := slices.DeleteFunc(faults, func(f fault) bool { return !strings.Contains(f.name, strings.Join(os.Args[1:], " ")) })
	if len(faults) == 0 {
		return errors.New("no fault has such a name")
	}
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	missed, sound := 0, map[test]bool{}
	for _, f := range faults {
		if !sound[f.test] {
			if out, err := f.test.run(); err != nil {
				return fmt.Errorf("%s fails with no fault planted: %w\n%s", f.test.name, err, out)
			}
			sound[f.test] = true
		}
		if err := f.try(dir); err != nil {
			missed++
			fmt.Printf("MISSED  %s: %v\n", f.name, err)
		} else {
			fmt.Printf("caught  %s: %s: %q\n", f.name, f.test.name, f.message)
		}
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d faults were not caught", missed, len(faults))
	}
	fmt.Printf("all %d faults were caught\n", len(faults))
	return nil
}

func (t test) run(flags ...string) (output string, err error) {
	args := append([]string{"test", "./" + t.pkg, "-vet=off", "-count=1", "-timeout=2m", "-run=^" + t.name + "$/" + t.subtests}, flags...)
	out, err := exec.Command("go", args...).CombinedOutput()
	return string(out), err
}

// try returns nil if f is caught. It keeps its files in dir.
func (f fault) try(dir string) error {
	source, err := f.plant(".")
	if err != nil {
		return err
	}
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {f.file: mutant}})
	if err := errors.Join(err, os.WriteFile(mutant, []byte(source), 0o600), os.WriteFile(overlay, mapping, 0o600)); err != nil {
		return err
	}
	flags := []string{"-overlay=" + overlay}
	if f.test == simulator { // a fault may break several rules, in any order
		flags = append(flags, "-seek="+f.message)
	}
	out, err := f.test.run(flags...)
	return f.verdict(out, err != nil)
}

// plant returns the source of f's file with the fault in it.
func (f fault) plant(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, f.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), f.sound); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once", f.file, f.sound, n)
	}
	return strings.Replace(string(source), f.sound, f.faulty, 1), nil
}

func (f fault) verdict(output string, failed bool) error {
	switch {
	case !failed:
		return fmt.Errorf("%s passes", f.test.name)
	case !strings.Contains(output, "--- FAIL: "+f.test.name+" "), strings.Contains(output, "\npanic: "):
		return fmt.Errorf("it does not build, or it crashes:\n%s", output)
	case !strings.Contains(output, f.message):
		return fmt.Errorf("%s fails, but not with %q:\n%s", f.test.name, f.message, output)
	}
	return nil
}

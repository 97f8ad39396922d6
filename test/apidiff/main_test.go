package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Its backticks are written as apostrophes.
const changelog = `# Changelog

## Unreleased

### Upgrading

1. Replace 'linux.Device.Old' and 'modbus.Client.Old':
   '''go
   dev.New()
   '''
2. 'core.Event.Old', 'core.Queue.Old' and 'example.com/m/old' are gone. So is linux.Bare.

### Changes

- 'linux.Changed' is faster.

## 1.0

### Upgrading

1. 'linux.Earlier' is gone.
`

func TestOnlyAnUnreleasedUpgradeStepAcceptsAChange(t *testing.T) {
	for change, accepted := range map[string]bool{
		"- ./linux.(*Device).Old: removed":                       true,
		"- ./linux.(*Device).Old, method set of *Outer: removed": true,
		"- ./proto/modbus.Client.Old: removed":                   true,
		"- ./core.Event.Old: changed from bool to int":           true,
		"- ./core.(*Queue[T]).Old: removed":                      true,
		"- package example.com/m/old: removed":                   true,

		"- ./linux.Device: removed":             false,
		"- ./linux.(*Device).Ol: removed":       false,
		"- ./linux.(*Device).Older: removed":    false,
		"- ./linux.(*Loop).Old: removed":        false,
		"- ./gateway.(*Device).Old: removed":    false,
		"- ./linux.Bare: removed":               false,
		"- ./linux.Changed: removed":            false,
		"- ./linux.Earlier: removed":            false,
		"- package example.com/m/core: removed": false,
		"a line of an unknown form":             false,
	} {
		missing := unnamed(change+"\n", strings.ReplaceAll(changelog, "'", "`"))
		assert.Equal(t, accepted, len(missing) == 0, change)
	}
}

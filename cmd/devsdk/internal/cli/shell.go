//go:build linux

package cli

// ShellLine returns a command as it would be typed in a shell.
func ShellLine(words ...string) string { return commandLine(words, nil) }

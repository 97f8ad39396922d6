//go:build linux

package cli

import "github.com/devsdk/devsdk/internal/app/config"

// ShellLine returns a command as it would be typed in a shell.
func ShellLine(words ...string) string { return commandLine(words, nil) }

// AsTyped returns the words that gave a flag its value.
func AsTyped(f *config.Field) (words []string) {
	for _, text := range f.Given {
		switch flag := "--" + Flags.Name(f.Key); {
		case f.Kind != config.KindSwitch:
			words = append(words, flag, text)
		case text == "true":
			words = append(words, flag)
		default:
			words = append(words, flag+"="+text)
		}
	}
	return words
}

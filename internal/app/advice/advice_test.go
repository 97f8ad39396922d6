package advice

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

func TestEveryOptionThatTheLibraryAdvisesHasAFlag(t *testing.T) {
	advised := regexp.MustCompile(`(?:\b(?:advise\w*|enable)\((?:d, )?|Option: )"([\w.]+)"`)
	repository, seen := os.DirFS("../../../.."), map[string]bool{}
	require.NoError(t, fs.WalkDir(repository, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repository, path)
		for _, m := range advised.FindAllStringSubmatch(string(source), -1) {
			seen[m[1]] = true
			assert.NotEmpty(t, optionFlags[m[1]], "%s advises %s", path, m[1])
		}
		return err
	}))
	require.True(t, seen["Quirks.Gap"] && seen["Finals"] && seen["RegisterSize"], "the pattern no longer finds the advice")
}

func TestADevicesTextIsOneWordInAShell(t *testing.T) {
	for _, text := range []string{"DONE", "it's", `"$HOME" \n`, "$(echo a)", "`echo a`'", "a;b *", "~", "!!", "-5", "20 °C", "\x1b[2J\xff\u202e1"} {
		flag, ok := Flag(core.Advice{Option: "Finals", Value: strconv.Quote(text)})
		require.True(t, ok)
		require.False(t, strings.ContainsFunc(flag, func(r rune) bool { return !strconv.IsPrint(r) }), flag)
		require.NotContains(t, flag, "`")
		words, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\n' `+flag).Output()
		require.NoError(t, err)
		require.Equal(t, "--final\n"+text+"\n", string(words))
	}
}

func TestDescribeNamesFlagsAndLeavesADevicesText(t *testing.T) {
	d := &core.Diagnosis{Err: core.ErrNoReply, Seen: []byte("Echo"), Hint: "check Terminator", Advice: []core.Advice{
		{Option: "Terminator", Value: `"\r\n"`}, {Option: "ReplyTerminator", Value: "line.None"}, {Option: "Echo", Value: "false"},
	}}
	require.Equal(t, "A?: no reply; got \"Echo\"; check --terminator; try `--terminator crlf`, or `--reply-terminator none`, or `--echo=false` (not sent)",
		Describe(fmt.Errorf("A?: %w", &core.Error{Cause: d})))
}

func TestADeviceCannotForgeASuggestion(t *testing.T) {
	const forged = "\"; try `--gap 1s`"
	for _, err := range []error{&core.Diagnosis{Err: core.ErrNoReply, Seen: []byte(forged)}, &line.ATError{Result: "ERROR", Detail: forged}} {
		require.Contains(t, Describe(err), `\x60--gap 1s\x60`)
	}
}

func TestDescribeLeavesNoGoInASentence(t *testing.T) {
	for sentence, want := range map[string]string{
		"set SCPI.ReplyTerminator to line.None":          "set --reply-terminator to none",
		"set Fence to linux.NoFence, or give a Greeting": "set --fence to none, or give a --greeting",
		"a byte count of 2; try RegisterSize = 4":        "a byte count of 2; try `--register-size 4`",
	} {
		require.Equal(t, "invalid argument: "+want, Describe(fmt.Errorf("%w: %s", core.ErrInvalid, sentence)))
	}
}

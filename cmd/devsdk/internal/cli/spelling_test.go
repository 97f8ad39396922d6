//go:build linux

package cli

import (
	"errors"
	"fmt"
	"io"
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
	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/points/mapfile"
	"github.com/devsdk/devsdk/proto/line"
)

func TestEveryOptionThatTheLibraryAdvisesHasAFlag(t *testing.T) {
	advised := regexp.MustCompile(`(?:\b(?:advise\w*|enable)\((?:d, )?|Option: )"([\w.]+)"`)
	var l Link
	flags := &config.Table{}
	addAny(&l, flags)
	ofWrite := map[string]bool{"Function": true, "WriteMultiple": true} // which are no link's
	repository, seen := os.DirFS("../../../.."), map[string]bool{}
	require.NoError(t, fs.WalkDir(repository, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repository, path)
		for _, m := range advised.FindAllStringSubmatch(string(source), -1) {
			seen[m[1]] = true
			assert.True(t, flags.Field(advice.Key(setting.Name(m[1]))) != nil || ofWrite[m[1]], "%s advises %s", path, m[1])
		}
		return err
	}))
	require.True(t, seen["Quirks.Gap"] && seen["Finals"] && seen["RegisterSize"], "the pattern no longer finds the advice")
}

// typed returns advice as a person would copy it.
func typed(a core.Advice) string {
	return strings.TrimSuffix(strings.TrimPrefix(Flags.Advice(a), "`"), "`")
}

func TestADevicesTextIsOneWordInAShell(t *testing.T) {
	for _, text := range []string{"DONE", "it's", `"$HOME" \n`, "$(echo a)", "`echo a`'", "a;b *", "~", "!!", "-5", "20 °C", "\x1b[2J\xff\u202e1"} {
		flag := typed(core.Advice{Option: "Finals", Value: strconv.Quote(text)})
		require.False(t, strings.ContainsFunc(flag, func(r rune) bool { return !strconv.IsPrint(r) }), flag)
		require.NotContains(t, flag, "`")
		words, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\n' `+flag).Output()
		require.NoError(t, err)
		require.Equal(t, "--final\n"+text+"\n", string(words))
	}
}

func TestDescribeNamesFlagsAndLeavesADevicesText(t *testing.T) {
	d := &core.Diagnosis{Err: core.ErrNoReply, Seen: []byte("Echo"), Hint: "check the cable", Advice: []core.Advice{
		{Option: "Terminator", Value: `"\r\n"`}, {Option: "ReplyTerminator", Value: "line.None"}, {Option: "Echo", Value: "false"},
	}}
	require.Equal(t, "A?: no reply; got \"Echo\"; check the cable; try `--terminator crlf`, or `--reply-terminator none`, or `--echo=false` (not sent)",
		Flags.Describe(fmt.Errorf("A?: %w", &core.Error{Cause: d})))
}

func TestADeviceCannotForgeASuggestion(t *testing.T) {
	const forged = "\"; try `--gap 1s`"
	for _, err := range []error{&core.Diagnosis{Err: core.ErrNoReply, Seen: []byte(forged)}, &line.ATError{Result: "ERROR", Detail: forged}} {
		require.Contains(t, Flags.Describe(err), `\x60--gap 1s\x60`)
	}
}

func TestOneErrorHasEachFrontEndsSpelling(t *testing.T) {
	inner := setting.Errorf("%q is over %s; try %s", "MaxReply --gap `x`", setting.Name("MaxReply"), core.Advice{Option: "Fence", Value: "linux.NoFence"})
	err := fmt.Errorf("a--b Echo: %w", errors.Join(io.EOF, setting.About("Quirks.AnyID", inner)))
	const start, text = "a--b Echo: EOF\n", `"MaxReply --gap \x60x\x60"`
	assert.Equal(t, start+"Quirks.AnyID: \"MaxReply --gap `x`\" is over MaxReply; try Fence = linux.NoFence", err.Error())
	assert.Equal(t, start+"--any-id: "+text+" is over --max-reply; try `--fence none`", Flags.Describe(err))
	assert.Equal(t, start+"any-id: "+text+" is over `max-reply`; try `fence: none`", advice.Keys.Describe(err))
	assert.Equal(t, []setting.Name{"Quirks.AnyID", "MaxReply"}, setting.Of(err))
}

func TestAdviceIsWordedAsKeys(t *testing.T) {
	d := &core.Diagnosis{Err: core.ErrNoReply, Seen: []byte("--gap `--echo`"), Advice: []core.Advice{
		{Option: "ReplyTimeout", Value: "1.5s"}, {Option: "Protocol", Value: "modbus.RTU{}"}, {Option: "Echo", Value: "false"}, {Option: "Finals", Value: `"it's"`},
	}}
	require.Equal(t, "no reply; got \"--gap \\x60--echo\\x60\"; try `timeout: 1.5s`, or `proto: modbus-rtu`, or `echo: false`, or `final: \"it's\"`",
		advice.Keys.Describe(d))
}

func TestAnswersStayTextAsFlagsAndAsKeys(t *testing.T) {
	answers := []mapfile.Answer{{Setting: "sheet", Value: "a `--gap 1s`\x1b"}, {Setting: "means", Value: "type:=uint16"}, {Setting: "skip-bad-rows"}}
	require.Equal(t, `devsdk write --map 'my list.csv' --sheet $'a \140--gap 1s\140\033' --means type:=uint16 --skip-bad-rows -- limit -5`,
		commandLine([]string{"devsdk", "write", "--map", "my list.csv", "--", "limit", "-5"}, answers))
	require.Equal(t, `sheet: "a \x60--gap 1s\x60\x1b", means: ["type:=uint16"], skip-bad-rows: true`, advice.AnswerKeys(answers))
}

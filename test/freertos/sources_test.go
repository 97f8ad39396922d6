//go:build cgo

// Package freertos holds the C code of freertos/ to the Go code, by giving both the
// same input. The link has such a test in linux/internal/link.
package freertos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrtos"
)

func TestEveryCFileIsSeenByTheBuildCache(t *testing.T) {
	for _, pattern := range []string{"include/*", "src/*", "selftest/vectors*"} {
		files, err := filepath.Glob("../../freertos/" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			target, err := os.Readlink("../../internal/testrtos/" + filepath.Base(file))
			require.NoError(t, err, "internal/testrtos needs a symbolic link to %s", file)
			require.Equal(t, file, target)
		}
	}
}

func TestVectorsInC(t *testing.T) {
	if line := testrtos.RunVectors(); line != 0 {
		data, err := os.ReadFile("../../freertos/selftest/vectors_data.h")
		require.NoError(t, err)
		t.Fatalf("vectors_data.h:%d: %s", line, strings.Split(string(data), "\n")[line-1])
	}
}

package spelling

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNearest(t *testing.T) {
	choices := []string{"connect-timeout", "timeout", "map", "gap", "writable", "password-file", "unit"}
	for typed, want := range map[string]string{
		"Time_Outs": "timeout", "tiemout": "timeout", "writeable": "writable", "password": "password-file", "unti": "unit",
		"maps": "map", "id": "", "interval": "", "file": "", "tamaout": "", "": "",
	} {
		require.Equal(t, want, Nearest(typed, choices), typed)
	}
}

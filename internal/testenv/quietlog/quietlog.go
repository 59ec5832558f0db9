// Package quietlog checks that the code under test never uses the global logger.
package quietlog

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"testing"
)

// Main runs the tests and exits. It fails the run if anything reached the global logger.
func Main(m *testing.M) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	code := m.Run()
	if logged.Len() > 0 {
		fmt.Fprintf(os.Stderr, "FAIL: the global logger printed:\n%s", &logged)
		code = 1
	}
	os.Exit(code)
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
)

// A console puts results on standard output, and all else on standard error.
type console struct {
	stdout, stderr io.Writer
	format         format

	mu   sync.Mutex // the server's warnings arrive concurrently
	said map[string]bool
}

// A format is the value of --output.
type format string

const (
	table format = "table"
	// markdown is table, but for a plan.
	markdown format = "markdown"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if name != string(table) && name != string(markdown) && name != "json" && name != "yaml" {
		return errors.New("use table, json or yaml, or markdown for a plan")
	}
	*f = format(name)
	return nil
}

func (c *console) bindOutput(cmd *cobra.Command) {
	cmd.Flags().VarP(&c.format, "output", "o", "output format: table, json or yaml, or markdown for a plan")
}

// print writes data if that was asked for, and otherwise text. The text must be
// escaped already, as the library's is, because it may be in colour.
func (c *console) print(data any, text string) error {
	if c.format != table && c.format != markdown {
		encoded, err := json.MarshalIndent(data, "", "  ")
		if err != nil {
			return err
		}
		text = escape(string(encoded)) + "\n"
	}
	if c.format == "yaml" {
		encoded, err := yaml.JSONToYAML([]byte(text))
		if err != nil {
			return err
		}
		text = escape(string(encoded))
	}
	_, err := io.WriteString(c.stdout, text)
	return err
}

// columns aligns rows of cells, and keeps each cell on its line.
func columns(rows [][]string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(strings.Join(strings.Fields(cell), " "))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	return b.String()
}

// escape disarms whatever a terminal would act on, but for line breaks and
// tabs. It writes JSON's escapes, so a JSON document keeps its meaning.
func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (c *console) terminal() bool {
	file, ok := c.stdout.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (c *console) color() bool { return c.terminal() && os.Getenv("NO_COLOR") == "" }

func (c *console) logf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintln(c.stderr, escape(fmt.Sprintf(format, args...)))
}

// logOnce is for what comes up again in each call or request.
func (c *console) logOnce(line string) {
	c.mu.Lock()
	repeated := c.said[line]
	if c.said == nil {
		c.said = map[string]bool{}
	}
	c.said[line] = true
	c.mu.Unlock()
	if !repeated {
		c.logf("%s", line)
	}
}

func (c *console) warn(warnings ...string) {
	for _, warning := range warnings {
		c.logOnce("warning: " + nameFlags(warning))
	}
}

// observe shows progress as it is made.
func (c *console) observe(_ context.Context, e deploy.Event) {
	verb, ofObject := map[deploy.EventType]string{
		deploy.EventObjectApplied: "applied",
		deploy.EventObjectDeleted: "deleted",
		deploy.EventHookStarted:   "started hook",
		deploy.EventHookSucceeded: "finished hook",
		deploy.EventHookFailed:    "failed hook",
	}[e.Type]
	switch {
	case ofObject:
		c.logf("  %s", strings.TrimSuffix(fmt.Sprintf("%s %s: %s", verb, e.Object, e.Message), ": "))
	case e.Type == deploy.EventWaiting:
		c.logOnce("  waiting: " + cmp.Or(e.Message, string(e.Phase)))
	case e.Type == deploy.EventWarning:
		c.warn(e.Message)
	case e.Type == deploy.EventPlanned, e.Type == deploy.EventRisk, e.Type == deploy.EventAdopted:
		c.logf("%s", e.Message)
	case e.Type == deploy.EventAttemptFailed:
		c.logf("%s failed: %s", e.Action, nameFlags(e.Message))
	}
}

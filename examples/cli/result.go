package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

// A failure is what every JSON result says of the command's error.
type failure struct {
	Error    string           `json:"error,omitempty"`
	Findings []schema.Finding `json:"findings,omitempty"`
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	return failure{Error: nameFlags(err.Error()), Findings: nameFlagsInFindings(schema.FindingsOf(err))}
}

type planOutput struct {
	*safety.Plan
	failure
}

type resultOutput struct {
	deploy.Result
	Approval string `json:"approval,omitempty"`
	failure
}

// conclude prints how an action ended, or its plan for a dry run, and passes on its error.
func (c *console) conclude(result deploy.Result, err error, dryRun bool) error {
	nameFlagsIn(&result)
	c.warn(result.Warnings...)
	plan, out := result.Plan, resultOutput{Result: result, failure: failureOf(err)}
	var text strings.Builder
	if plan != nil {
		out.Approval = plan.Approval
		if dryRun || len(plan.Problems)+len(plan.Holds) > 0 {
			text.WriteString(c.planText(plan))
		} else {
			c.warnOfRetained(plan)
		}
	}
	if errors.Is(err, deploy.ErrHeld) && out.Approval != "" {
		err = fmt.Errorf("%w\nIf that is meant, repeat the command with --approve %s", err, out.Approval)
	}
	if dryRun {
		return errors.Join(err, c.print(planOutput{plan, out.failure}, text.String()))
	}
	c.warn(driftWarnings(result.Drift)...)
	if err == nil {
		text.WriteString(escape(result.Message) + "\n" + notesText(result.Notes))
	}
	return errors.Join(err, c.print(out, text.String()))
}

func notesText(notes string) string {
	if notes = strings.TrimSpace(notes); notes == "" {
		return ""
	}
	return "\nNOTES:\n" + escape(notes) + "\n"
}

func (c *console) planText(plan *safety.Plan) string {
	if c.format == markdown {
		return plan.Markdown()
	}
	return plan.Text(safety.TextOptions{Color: c.color()})
}

// warnOfRetained names all that stays behind. A result has only what this call has retained.
func (c *console) warnOfRetained(plan *safety.Plan) {
	for _, change := range plan.Changes {
		if change.Op == safety.OpRetain {
			c.warn(fmt.Sprintf("%s is retained: %s", change.Object, change.Reason))
		}
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
)

// statusOutput is an agent's report, and more if the release exists.
type statusOutput struct {
	deploy.Report
	Status     deploy.RecordStatus `json:"status,omitempty"`
	Chart      string              `json:"chart,omitempty"`
	AppVersion string              `json:"appVersion,omitempty"`
	Updated    time.Time           `json:"updated,omitzero"`
	Inventory  []deploy.Ref        `json:"inventory,omitempty"`
	Retained   []deploy.Ref        `json:"retained,omitempty"`
	Lock       *deploy.Lock        `json:"lock,omitempty"`
	Notes      string              `json:"notes,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	var showNotes bool
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show a release; with -o json, as a report for bundle --report", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			deployer, err := a.connect()
			if err != nil {
				return err
			}
			report, err := deployer.Report(cmd.Context(), a.id(args[0]), deploy.Result{})
			if err != nil {
				return err
			}
			status, err := deployer.Get(cmd.Context(), a.id(args[0]))
			if errors.Is(err, deploy.ErrNotFound) && a.format != table {
				return a.print(statusOutput{Report: report}, "") // a hub needs one for the first install too
			} else if err != nil {
				return err
			}
			rev := revisionOf(status.Record)
			out := statusOutput{
				Report: report, Status: rev.Status, Chart: rev.Chart, AppVersion: rev.AppVersion, Updated: rev.Updated,
				Inventory: status.Inventory, Retained: status.Retained, Lock: status.Lock,
			}
			text := statusText(rev, status)
			if showNotes {
				out.Notes = status.Record.Notes
				text += "NOTES:\n" + escape(out.Notes) + "\n"
			}
			return a.print(out, text)
		},
	}
	a.bindOutput(cmd)
	cmd.Flags().BoolVar(&showNotes, "show-notes", false, "show the chart's notes, which may hold secrets")
	return cmd
}

func statusText(rev revision, status *deploy.Status) string {
	var rows [][]string
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label + ": " + value})
		}
	}
	add("NAME", rev.Name)
	add("LAST DEPLOYED", rev.Updated.Format(time.RFC3339))
	add("NAMESPACE", rev.Namespace)
	add("STATUS", string(rev.Status))
	add("REVISION", strconv.Itoa(rev.Revision))
	add("CHART", rev.Chart)
	add("APP VERSION", rev.AppVersion)
	add("PHASE", string(status.Phase))
	add("FAILURE", nameFlags(status.Failure))
	if lock := status.Lock; lock != nil {
		add("LOCKED", fmt.Sprintf("by %s until %s", cmp.Or(lock.Holder, "an unnamed writer"), lock.Expires.Format(time.RFC3339)))
	}
	add("OBJECTS", strconv.Itoa(len(status.Inventory)))
	for _, ref := range status.Retained {
		add("RETAINED", ref.String())
	}
	return columns(rows)
}

// A revision is what can be shown of a record, under the names that Helm gives it.
type revision struct {
	Name        string              `json:"name"`
	Namespace   string              `json:"namespace"`
	Revision    int                 `json:"revision"`
	Updated     time.Time           `json:"updated"`
	Status      deploy.RecordStatus `json:"status"`
	Chart       string              `json:"chart"`
	AppVersion  string              `json:"app_version"`
	Description string              `json:"description"`
}

func revisionOf(r *deploy.Record) revision {
	return revision{
		Name: r.Location.Name, Namespace: r.Namespace, Revision: r.Number, Updated: r.LastDeployed, Status: r.Status,
		Chart: r.Chart.Name + "-" + r.Chart.Version, AppVersion: r.Chart.AppVersion, Description: r.Description,
	}
}

func (c *console) printRecords(records []*deploy.Record) error {
	revisions := []revision{}
	rows := [][]string{{"NAME", "NAMESPACE", "REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION", "DESCRIPTION"}}
	for _, record := range records {
		r := revisionOf(record)
		revisions = append(revisions, r)
		rows = append(rows, []string{
			r.Name, r.Namespace, strconv.Itoa(r.Revision), r.Updated.Format(time.RFC3339),
			string(r.Status), r.Chart, cmp.Or(r.AppVersion, "-"), r.Description,
		})
	}
	return c.print(revisions, columns(rows))
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history NAME", Short: "List a release's revisions", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			deployer, err := a.connect()
			if err != nil {
				return err
			}
			records, err := deployer.History(cmd.Context(), a.id(args[0]), deploy.HistoryOptions{})
			if len(records) == 0 {
				return err
			}
			return errors.Join(err, a.printRecords(records))
		},
	}
	a.bindOutput(cmd)
	return cmd
}

func (a *app) listCommand() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use: "list", Short: "List releases, whatever their status", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			deployer, err := a.connect()
			if err != nil {
				return err
			}
			namespace := ""
			if !everywhere {
				namespace = a.id("").Namespace
			}
			records, err := deployer.List(cmd.Context(), deploy.ListOptions{Namespace: namespace})
			if err != nil && len(records) == 0 {
				return err
			}
			return errors.Join(err, a.printRecords(records))
		},
	}
	a.bindOutput(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the releases of every namespace")
	return cmd
}

package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

// stepFlags say how one action is carried out.
type stepFlags struct {
	wait, waitForJobs, noHooks, skipCRDs        bool
	rollbackOnFailure, atomic, cleanUpOnFailure bool
	failFast                                    bool
	historyMax                                  int
	recordLabels                                map[string]string
	description, approval                       string
}

func (s *stepFlags) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&s.wait, "wait", true, "wait until the objects are ready, or gone")
	f.BoolVar(&s.noHooks, "no-hooks", false, "run no hooks")
	f.StringVar(&s.description, "description", "", "description of the revision")
	f.StringVar(&s.approval, "approve", "", "token that lets a held plan through")
}

// bindRevision adds the flags of an action that makes a revision.
func (s *stepFlags) bindRevision(cmd *cobra.Command) {
	s.bind(cmd)
	f := cmd.Flags()
	f.BoolVar(&s.waitForJobs, "wait-for-jobs", true, "when waiting, wait for Jobs to complete too")
	f.BoolVar(&s.failFast, "fail-fast", false, "fail as soon as a pod has a fault that waiting will not cure")
	f.IntVar(&s.historyMax, "history-max", 10, "revisions to keep; 0 keeps all")
	f.StringToStringVarP(&s.recordLabels, "labels", "l", nil, "labels for the revision's record; the value null removes one")
}

// setSteps changes only what a flag was given for, so that a bundle's settings stand otherwise.
func (c *connection) setSteps(cmd *cobra.Command, s *stepFlags, steps *safety.Steps) *safety.Steps {
	given := cmd.Flags().Changed
	steps.MaxAttempts = 1 // whoever runs the command decides whether to try again
	steps.Description = cmp.Or(s.description, steps.Description)
	if given("timeout") {
		steps.Timeout.Duration = c.timeout
	}
	if given("wait") {
		steps.NoWait = !s.wait
	}
	if given("wait-for-jobs") {
		steps.NoWaitForJobs = !s.waitForJobs
	}
	if given("fail-fast") {
		steps.FailFast = s.failFast
	}
	if given("no-hooks") {
		steps.NoHooks = s.noHooks
	}
	if given("history-max") {
		steps.MaxHistory = cmp.Or(s.historyMax, -1)
	}
	if given("labels") {
		steps.Labels = s.recordLabels
	}
	if s.skipCRDs {
		steps.CRDs = safety.CRDsSkip
	}
	if s.rollbackOnFailure || s.atomic {
		steps.OnFailure = safety.FailureRollback
	} else if s.cleanUpOnFailure {
		steps.OnFailure = safety.FailureCleanUp
	}
	return steps
}

// releaseFlags are the settings of a release, which are stored with it.
type releaseFlags struct {
	stepFlags
	holdRisks                                                string
	keepGenerated                                            bool
	exclusions                                               exclusions
	createNamespace, takeOwnership, forceRender, upgradeCRDs bool
	dropUnknownFields                                        bool
	deletions                                                keys
	recreate                                                 []string
}

func (r *releaseFlags) bind(cmd *cobra.Command) {
	r.bindRevision(cmd)
	r.exclusions.bind(cmd)
	r.deletions.bind(cmd)
	f := cmd.Flags()
	f.BoolVar(&r.createNamespace, "create-namespace", false, "create the release's namespace if it is missing")
	f.BoolVar(&r.takeOwnership, "take-ownership", false, "adopt objects that belong to another release or to none")
	f.BoolVar(&r.forceRender, "force-render", false, "make a new revision even if the input is the same")
	f.BoolVar(&r.rollbackOnFailure, "rollback-on-failure", false, "undo a failed upgrade or install")
	f.BoolVar(&r.atomic, "atomic", false, "the same as --rollback-on-failure")
	f.BoolVar(&r.cleanUpOnFailure, "cleanup-on-fail", false, "delete what a failed revision created")
	f.BoolVar(&r.skipCRDs, "skip-crds", false, "leave out the crds/ folders")
	f.BoolVar(&r.upgradeCRDs, "upgrade-crds", false, "update the CRDs of the crds/ folders, besides creating the missing ones")
	f.BoolVar(&r.dropUnknownFields, "disable-openapi-validation", true, "leave out fields that the API lacks, instead of refusing them")
	f.StringSliceVar(&r.recreate, "recreate", nil, "kind to delete and create again when an immutable field changes (repeatable)")
	f.StringVar(&r.holdRisks, "hold-risks", "", "which risks hold a plan: Unasked (the default), All or None")
	f.BoolVar(&r.keepGenerated, "keep-generated", false, "keep the live value of a password or key that the chart generates in every render")
	cmd.MarkFlagsMutuallyExclusive("skip-crds", "upgrade-crds")
}

func (c *connection) setRelease(cmd *cobra.Command, r *releaseFlags, release *deploy.Release) {
	p := &release.Policy
	for _, steps := range []*safety.Steps{&p.Default, p.Install, p.Upgrade, p.Rollback} {
		if steps == nil {
			continue
		}
		if c.setSteps(cmd, &r.stepFlags, steps); r.upgradeCRDs {
			steps.CRDs = safety.CRDsUpgrade
		}
	}
	p.CreateNamespace = p.CreateNamespace || r.createNamespace
	p.TakeOwnership = p.TakeOwnership || r.takeOwnership
	p.RefuseUnknownFields = p.RefuseUnknownFields || !r.dropUnknownFields
	p.HoldRisks, p.KeepGenerated = cmp.Or(safety.RiskMode(r.holdRisks), p.HoldRisks), p.KeepGenerated || r.keepGenerated
	p.Recreate, p.Delete = append(p.Recreate, r.recreate...), append(p.Delete, r.deletions...)
	release.Exclusions = append(release.Exclusions, r.exclusions...)
	release.Approval = cmp.Or(r.approval, release.Approval)
	if r.forceRender {
		release.RenderToken = rand.Text()
	}
}

// exclusions is the value of --exclude.
type exclusions []drift.Exclusion

func (e *exclusions) bind(cmd *cobra.Command) {
	cmd.Flags().Var(e, "exclude", "field that keeps its live value: Kind:/pointer or Kind/name:/pointer (repeatable)")
}

func (e *exclusions) String() string { return "" }
func (e *exclusions) Type() string   { return "exclusion" }

func (e *exclusions) Set(text string) error {
	target, path, ok := strings.Cut(text, ":/")
	kind, name, named := strings.Cut(target, "/")
	if !ok || kind == "" || path == "" || named && name == "" {
		return errors.New("write it as Kind:/pointer, such as Deployment:/spec/replicas")
	}
	exclusion := drift.Exclusion{Target: drift.Target{Kind: glob(kind), Name: glob(name)}, Paths: []string{"/" + path}}
	*e = append(*e, exclusion)
	_, err := drift.Compile([]drift.Exclusion{exclusion})
	return err
}

// glob returns the regular expression for a name in which only * is special.
func glob(name string) string { return strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*") }

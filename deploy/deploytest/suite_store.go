package deploytest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// StoreOptions give [TestStore] the facts that it cannot learn through [deploy.Store].
type StoreOptions struct {
	// Namespace returns a namespace that holds no release. If it is nil, the suite
	// generates names.
	Namespace func(t *testing.T) string
	// MaxSize is a number of bytes, of text that does not compress, above which
	// neither a record nor a state fits. Zero skips the test of ErrTooLarge.
	MaxSize int
	// Corrupt makes the release's records and state undecodable, leaving them
	// in place. Nil skips the test of ErrUnreadable.
	Corrupt func(t *testing.T, at deploy.Location)
}

// TestStore checks that store meets the contract of [deploy.Store], down to the
// class of each error. It does not delete what it stores.
func TestStore(t *testing.T, store deploy.Store, opts StoreOptions) {
	if opts.Namespace == nil {
		opts.Namespace = func(*testing.T) string { return "deploytest-" + strings.ToLower(rand.Text()[:10]) }
	}
	for _, test := range []struct {
		name string
		run  func(*storeSuite)
	}{
		{"RecordContent", testRecordContent},
		{"RecordConditions", testRecordConditions},
		{"DeleteRecord", testDeleteRecord},
		{"Revisions", testRevisions},
		{"State", testState},
		{"DryRun", testStoreDryRun},
		{"Rivals", testRivals},
		{"TooLarge", testTooLarge},
		{"Unreadable", testUnreadable},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(&storeSuite{checker{t}, store, opts, t.Context(), deploy.Location{Namespace: opts.Namespace(t), Name: "web"}})
		})
	}
}

type storeSuite struct {
	checker
	deploy.Store
	opts StoreOptions
	ctx  context.Context
	at   deploy.Location
}

var forReal, dryRun = deploy.PutOptions{}, deploy.PutOptions{DryRun: true}

func newRecord(at deploy.Location, number int) *deploy.Record {
	moment := time.Date(2025, time.January, 2, 3, 4, 5, 0, time.UTC)
	return &deploy.Record{
		Revision:  deploy.Revision{Location: at, Number: number, Status: deploy.StatusDeployed},
		Namespace: "elsewhere", Description: "Upgrade complete", Labels: map[string]string{"team": "shop"},
		FirstDeployed: moment, LastDeployed: moment.Add(time.Hour),
		Chart: bundle.Chart{
			Name: "web", Version: "1.2.3", AppVersion: "4.5", Defaults: map[string]any{"replicas": 1.0},
			Metadata: json.RawMessage(`{"apiVersion":"v2","appVersion":"4.5","name":"web","version":"1.2.3"}`),
		},
		Values:   map[string]any{"image": map[string]any{"tag": "4.5"}, "ratio": 0.5, "debug": nil, "hosts": []any{"münchen.example"}},
		Manifest: "---\n# Source: web/templates/a.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n",
		Notes:    "Visit <https://web.example>.\n",
		Hooks: []deploy.RecordHook{{
			Hook: bundle.Hook{
				Document: bundle.Document{Template: "web/templates/job.yaml", YAML: "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate"},
				Kind:     "Job", Name: "migrate", Events: []bundle.HookEvent{bundle.PreInstall, bundle.PreUpgrade}, Weight: -5,
				DeletePolicies: []bundle.HookPolicy{bundle.HookSucceeded}, LogPolicies: []bundle.HookPolicy{bundle.HookFailed},
			},
			LastRun: deploy.HookRun{Phase: deploy.HookSucceeded, Started: moment, Completed: moment.Add(time.Minute)},
		}},
	}
}

// put stores a record and returns it with its new revision.
func (s *storeSuite) put(record *deploy.Record) *deploy.Record {
	s.t.Helper()
	revision, err := s.PutRecord(s.ctx, record, forReal)
	s.ok(err)
	stored := *record
	stored.Revision = revision
	return &stored
}

// holds checks the stored record. It compares JSON, in which neither the order
// of keys nor the Go type of a number matters.
func (s *storeSuite) holds(want *deploy.Record) {
	s.t.Helper()
	got, err := s.Record(s.ctx, want.Location, want.Number)
	s.ok(err)
	canonical := func(record *deploy.Record) string {
		var value any
		data, err := json.Marshal(wholeRecord(record))
		s.ok(errors.Join(err, json.Unmarshal(data, &value)))
		data, err = json.Marshal(value)
		s.ok(err)
		return string(data)
	}
	s.equal("the stored record", canonical(got), canonical(want))
}

// wholeRecord returns every field, which a record's own JSON form does not have.
func wholeRecord(record *deploy.Record) map[string]any {
	fields := map[string]any{}
	for field, value := range reflect.ValueOf(*record).Fields() {
		fields[field.Name] = value.Interface()
	}
	var hooks []any
	for _, hook := range record.Hooks {
		hooks = append(hooks, hook.Hook, hook.LastRun)
	}
	fields["Hooks"] = hooks
	return fields
}

func (s *storeSuite) revisions(at deploy.Location) []deploy.Revision {
	s.t.Helper()
	revisions, err := s.Revisions(s.ctx, at)
	s.ok(err)
	return revisions
}

func (s *storeSuite) putState(data, resourceVersion string) string {
	s.t.Helper()
	next, err := s.PutState(s.ctx, s.at, deploy.Blob{Data: []byte(data), ResourceVersion: resourceVersion}, forReal)
	s.ok(err)
	return next
}

func (s *storeSuite) stateIs(at deploy.Location, data, resourceVersion string) {
	s.t.Helper()
	state, err := s.State(s.ctx, at)
	s.ok(err)
	s.equal("the state and its version", []string{string(state.Data), state.ResourceVersion}, []string{data, resourceVersion})
}

// failsAsGone allows both classes that fit a condition on something deleted.
func (s *storeSuite) failsAsGone(what string, err error) {
	s.t.Helper()
	if !apierrors.IsConflict(err) {
		s.fails(what, err, "NotFound")
	}
}

func testRecordContent(s *storeSuite) {
	s.fails("reading what is absent", errorOf(s.Record(s.ctx, s.at, 1)), "NotFound")
	record := newRecord(s.at, 1)
	created := s.put(record)
	s.expect(created.UID != "" && created.ResourceVersion != "", "a UID and a resourceVersion")
	s.equal("the argument", record, newRecord(s.at, 1))
	s.equal("the revision", []any{created.Location, created.Number, created.Status}, []any{s.at, 1, deploy.StatusDeployed})
	s.holds(created)

	changed := *created
	changed.Status, changed.Description, changed.Deleted = deploy.StatusUninstalled, "Gone", created.LastDeployed.Add(time.Hour)
	changed.Labels, changed.Values, changed.Notes = map[string]string{"other": "label"}, map[string]any{"only": "this"}, ""
	changed.Hooks = []deploy.RecordHook{{Hook: created.Hooks[0].Hook}}
	updated := s.put(&changed)
	s.expect(updated.UID == created.UID && updated.ResourceVersion != created.ResourceVersion, "the same UID and a new resourceVersion")
	s.holds(updated)
	s.equal("revisions", s.revisions(s.at), []deploy.Revision{updated.Revision})
}

func testRecordConditions(s *storeSuite) {
	stale := s.put(newRecord(s.at, 1))
	s.fails("creating it again", errorOf(s.PutRecord(s.ctx, newRecord(s.at, 1), forReal)), "AlreadyExists")
	stale.Status = deploy.StatusFailed
	current := s.put(stale)
	s.fails("a stale update", errorOf(s.PutRecord(s.ctx, stale, forReal)), "Conflict")
	s.holds(current)

	s.ok(s.DeleteRecord(s.ctx, current.Revision))
	s.failsAsGone("updating what was deleted", errorOf(s.PutRecord(s.ctx, current, forReal)))
	successor := s.put(newRecord(s.at, 1))
	s.expect(successor.UID != current.UID, "a new UID for a new record of the same number")
	s.fails("updating its predecessor", errorOf(s.PutRecord(s.ctx, current, forReal)), "Conflict")
	s.holds(successor)
}

func testDeleteRecord(s *storeSuite) {
	stale, neighbour := s.put(newRecord(s.at, 1)), s.put(newRecord(s.at, 2))
	stale.Status = deploy.StatusSuperseded
	current := s.put(stale)
	impostor := current.Revision
	impostor.UID = otherUID
	s.fails("a stale resourceVersion", s.DeleteRecord(s.ctx, stale.Revision), "Conflict")
	s.fails("another UID", s.DeleteRecord(s.ctx, impostor), "Conflict")
	s.fails("no condition", s.DeleteRecord(s.ctx, newRecord(s.at, 1).Revision), "Conflict")
	s.holds(current)

	s.ok(s.DeleteRecord(s.ctx, current.Revision))
	s.fails("reading what was deleted", errorOf(s.Record(s.ctx, s.at, 1)), "NotFound")
	s.fails("deleting it again", s.DeleteRecord(s.ctx, current.Revision), "NotFound")
	s.equal("revisions", s.revisions(s.at), []deploy.Revision{neighbour.Revision})
}

func testRevisions(s *storeSuite) {
	s.equal("the number of revisions of an absent release", len(s.revisions(s.at)), 0)
	put := func(namespace, name string, number int) deploy.Revision {
		return s.put(newRecord(deploy.Location{Namespace: namespace, Name: name}, number)).Revision
	}
	here, there := s.at.Namespace, s.opts.Namespace(s.t)
	web10, web2, dotted, api, cache := put(here, "web", 10), put(here, "web", 2), put(here, "web.v2", 1), put(here, "api", 3), put(there, "cache", 1)
	s.putState("no revision", "")

	s.equal("one release", s.revisions(s.at), []deploy.Revision{web2, web10})
	s.equal("one namespace", s.revisions(deploy.Location{Namespace: here}), []deploy.Revision{api, web2, web10, dotted})
	everywhere := slices.DeleteFunc(s.revisions(deploy.Location{}), func(r deploy.Revision) bool {
		return r.Location.Namespace != here && r.Location.Namespace != there
	})
	s.equal("every namespace", everywhere, []deploy.Revision{api, cache, web2, web10, dotted})
	revisions, _ := s.Revisions(s.ctx, deploy.Location{Namespace: here, Name: "web,name"})
	s.equal("the number of revisions of a name that is selector syntax", len(revisions), 0)
}

func testState(s *storeSuite) {
	put := func(resourceVersion string) error {
		return errorOf(s.PutState(s.ctx, s.at, deploy.Blob{Data: []byte("refused"), ResourceVersion: resourceVersion}, forReal))
	}
	s.stateIs(s.at, "", "")
	first := s.putState("\x00\xff binary", "")
	s.stateIs(s.at, "\x00\xff binary", first)
	s.stateIs(deploy.Location{Namespace: s.at.Namespace, Name: "other"}, "", "")
	s.stateIs(deploy.Location{Namespace: s.opts.Namespace(s.t), Name: s.at.Name}, "", "")

	second := s.putState("", first)
	s.expect(first != "" && second != "" && first != second, "a new resourceVersion for each state")
	s.fails("creating it again", put(""), "AlreadyExists")
	s.fails("a stale update", put(first), "Conflict")
	s.fails("a stale deletion", s.DeleteState(s.ctx, s.at, first), "Conflict")
	s.fails("an unconditional deletion", s.DeleteState(s.ctx, s.at, ""), "Conflict")
	s.ok(s.DeleteRecord(s.ctx, s.put(newRecord(s.at, 1)).Revision))
	s.stateIs(s.at, "", second)

	s.ok(s.DeleteState(s.ctx, s.at, second))
	s.fails("deleting it again", s.DeleteState(s.ctx, s.at, second), "NotFound")
	s.failsAsGone("updating what was deleted", put(second))
	s.stateIs(s.at, "", "")
	s.putState("successor", "")
	s.fails("updating its predecessor", put(first), "Conflict")
}

func testStoreDryRun(s *storeSuite) {
	s.ok(errorOf(s.PutRecord(s.ctx, newRecord(s.at, 1), dryRun)))
	s.ok(errorOf(s.PutState(s.ctx, s.at, deploy.Blob{Data: []byte("dry")}, dryRun)))
	s.equal("the number of revisions", len(s.revisions(s.at)), 0)
	s.stateIs(s.at, "", "")

	record, version := s.put(newRecord(s.at, 1)), s.putState("real", "")
	changed := *record
	changed.Status = deploy.StatusFailed
	s.ok(errorOf(s.PutRecord(s.ctx, &changed, dryRun)))
	s.ok(errorOf(s.PutState(s.ctx, s.at, deploy.Blob{Data: []byte("dry"), ResourceVersion: version}, dryRun)))
	s.fails("a dry creation of what exists", errorOf(s.PutRecord(s.ctx, newRecord(s.at, 1), dryRun)), "AlreadyExists")
	s.holds(record)
	s.stateIs(s.at, "real", version)
}

// testRivals checks what a release's lock rests on.
func testRivals(s *storeSuite) {
	version := ""
	for _, loss := range []string{"AlreadyExists", "Conflict"} {
		classes, versions := make([]string, 8), make([]string, 8)
		var rivals sync.WaitGroup
		for i := range classes {
			rivals.Go(func() {
				next, err := s.PutState(s.ctx, s.at, deploy.Blob{Data: fmt.Append(nil, loss, i), ResourceVersion: version}, forReal)
				classes[i], versions[i] = classOf(err), next
			})
		}
		rivals.Wait()
		winner := max(slices.Index(classes, "no error"), 0)
		version = versions[winner]
		s.stateIs(s.at, fmt.Sprint(loss, winner), version)
		slices.Sort(classes)
		s.equal("outcomes", classes, append(slices.Repeat([]string{loss}, len(classes)-1), "no error"))
	}
}

func testTooLarge(s *storeSuite) {
	if s.opts.MaxSize == 0 {
		s.t.Skip("StoreOptions.MaxSize is not set")
	}
	noise := make([]byte, s.opts.MaxSize+1)
	_, _ = rand.Read(noise) // never fails
	record := newRecord(s.at, 1)
	record.Manifest += "# " + base64.StdEncoding.EncodeToString(noise)
	for _, opts := range []deploy.PutOptions{dryRun, forReal} {
		s.expect(errors.Is(errorOf(s.PutRecord(s.ctx, record, opts)), deploy.ErrTooLarge), "ErrTooLarge for a record")
		s.expect(errors.Is(errorOf(s.PutState(s.ctx, s.at, deploy.Blob{Data: noise}, opts)), deploy.ErrTooLarge), "ErrTooLarge for a state")
	}
	s.equal("the number of revisions", len(s.revisions(s.at)), 0)
	s.stateIs(s.at, "", "")

	record.Location.Namespace += "-absent"
	s.expect(errors.Is(errorOf(s.PutRecord(s.ctx, record, dryRun)), deploy.ErrTooLarge), "ErrTooLarge before the namespace exists")
}

func testUnreadable(s *storeSuite) {
	if s.opts.Corrupt == nil {
		s.t.Skip("StoreOptions.Corrupt is not set")
	}
	s.put(newRecord(s.at, 1))
	s.putState("readable", "")
	s.opts.Corrupt(s.t, s.at)
	for what, err := range map[string]error{"record": errorOf(s.Record(s.ctx, s.at, 1)), "state": errorOf(s.State(s.ctx, s.at))} {
		s.expect(errors.Is(err, deploy.ErrUnreadable) && !apierrors.IsNotFound(err), fmt.Sprintf("ErrUnreadable for the %s, not %v", what, err))
	}
	s.equal("the number of revisions", len(s.revisions(s.at)), 1)
}

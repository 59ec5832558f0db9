package simulation

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
)

var (
	location = deploy.Location{Namespace: namespace, Name: id.Name}
	stateKey = bundle.Key{Kind: "Secret", Namespace: namespace, Name: "safehelm.state.v1." + id.Name}
)

// recordNumber returns the revision whose record has a key, or 0.
func recordNumber(key bundle.Key) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(key.Name, "sh.helm.release.v1."+id.Name+".v"))
	return number
}

// A model is what the requests, the writes and Helm's records say of a release.
// It looks inside the Deployer's state only in [world.tendLocked].
type model struct {
	// live is the cluster after the last write.
	live map[bundle.Key]*unstructured.Unstructured
	// revisions are those since the release last had none, even if trimmed.
	revisions []revision
	// good is the latest that was deployed, or 0.
	good         int
	uninstalling bool
	// named are the protected objects that the uninstall may delete, besides the policy's.
	named []bundle.Key
	// stored are the settings of the writer, the call that last wrote the state.
	stored settings
	writer *call
	// writes counts those of every Deployer.
	writes int
	// sequences are those of the hub's bundles.
	sequences sequences

	parts map[string]facts
	// recorded are the latest operation's hooks whose success has been stored.
	recorded map[string]bool
	// runs counts the times that each Job or Pod hook has been created.
	runs map[string]int
}

type revision struct {
	input
	number int
	status deploy.RecordStatus
	// late marks a record that nothing acts on, and the next revision marks as failed.
	late bool
	// byHelm is set if Helm created it. Until helmBusyUntil, Helm may still be at work on it.
	byHelm        bool
	helmBusyUntil time.Time
	// resumable is set if a Deployer created it from its input, and still has the state of that.
	resumable bool
	// These say what the settings have allowed it, at any time.
	mayRecreate, mayCleanUp, maySkipWaiting bool
}

// facts are what is known of one part's object.
type facts struct {
	// createdIn is the revision in which a Deployer created it.
	createdIn int
	// keep is the policy of the last revision that had it.
	keep bool
	// deployed is set once a good revision has had it.
	deployed bool
	// letGo excuses it for outlasting its revisions: it was reported as retained, or abandoned.
	letGo bool
	// awaitsPruning is set while it is retained for no reason but that a workload uses it.
	awaitsPruning bool
	// overdue is set once its pruning has passed the gate, and been reported as stuck.
	overdue bool
	// pruned is set from its pruning until a good revision has it again. A rollback
	// may undo its return without a token.
	pruned bool
	// stray is set once a stalled writer has written it, which nothing records.
	stray bool
	// leftByHelm is set if it has outlasted an upgrade or uninstall by Helm.
	leftByHelm bool
}

func newModel(live map[bundle.Key]*unstructured.Unstructured) model {
	return model{live: live, parts: map[string]facts{}, recorded: map[string]bool{}, runs: map[string]int{}}
}

func (m model) clone() model {
	m.revisions, m.parts, m.recorded, m.runs = slices.Clone(m.revisions), maps.Clone(m.parts), maps.Clone(m.recorded), maps.Clone(m.runs)
	return m
}

// revision returns the zero revision, which has no part, if there is none of that number.
func (m *model) revision(number int) *revision {
	for i := range slices.Backward(m.revisions) {
		if m.revisions[i].number == number {
			return &m.revisions[i]
		}
	}
	return &revision{}
}

func (m *model) latest() *revision {
	if len(m.revisions) == 0 {
		return &revision{}
	}
	return &m.revisions[len(m.revisions)-1]
}

func (m *model) note(part string, change func(*facts)) {
	f := m.parts[part]
	change(&f)
	m.parts[part] = f
}

func (m *model) begin(number int, in input) {
	m.revisions = append(m.revisions, revision{input: in, number: number, mayRecreate: len(m.stored.Recreate) > 0})
	m.uninstalling, m.named = false, nil
	m.allow()
	clear(m.recorded)
	for _, part := range in.Parts {
		m.note(part, func(f *facts) {
			f.keep, f.letGo, f.awaitsPruning, f.overdue, f.leftByHelm = in.Keep && part == "a", false, false, false, false
		})
	}
}

// lateRecord notes one that a stalled writer has created in the place of a trimmed one.
func (m *model) lateRecord(number int, in input) {
	m.revisions = slices.DeleteFunc(m.revisions, func(r revision) bool { return r.number == number })
	m.revisions = slices.Insert(m.revisions, 0, revision{input: in, number: number, late: true})
}

func (m *model) allow() {
	latest, steps := m.latest(), m.stored.Default
	latest.mayCleanUp = latest.mayCleanUp || steps.OnFailure != ""
	latest.maySkipWaiting = latest.maySkipWaiting || steps.NoWait
}

func (m *model) confirm() {
	m.good, m.latest().status = m.latest().number, deploy.StatusDeployed
	for _, part := range m.latest().Parts {
		m.note(part, func(f *facts) { f.deployed, f.pruned = true, false })
	}
}

// observe judges all that one write has changed, garbage collection included.
func (w *world) observe(c *call, made deploytest.Call) {
	before, after := w.live, w.cluster.Snapshot()
	var changed []bundle.Key
	for key, obj := range after {
		if before[key] != obj {
			changed = append(changed, key)
		}
	}
	for key := range before {
		if after[key] == nil {
			changed = append(changed, key)
		}
	}
	slices.SortFunc(changed, bundle.Key.Compare)
	w.writes++
	c.sent = append(c.sent, made)
	if len(changed) == 0 {
		w.logf("%s (no effect)", made)
	} else {
		w.logf("%s %s", made, text(after[made.Ref.Key], "metadata", "labels", "status"))
	}
	w.live = after
	c.inFlight = c.inFlight || c.behindHelm
	// A call that Helm has overtaken finds that out only once it has the lock.
	if len(changed) > 0 && !c.inFlight && (made.Ref.Key != stateKey || !c.overtaken) {
		w.checkHelmIsIdle()
	}
	for _, key := range changed {
		switch old, obj := before[key], after[key]; {
		case key == stateKey:
			w.stateWritten(c, obj)
		case c.behindHelm && recordNumber(key) > 0:
			w.recordWrittenBehindHelm(recordNumber(key), obj)
		case w.writer != c && !c.inFlight && (made.Verb != deploytest.Update || key != c.updating):
			w.fail(oneWriter, "%s was written without the lock", key)
		case recordNumber(key) > 0:
			w.recordWritten(c, recordNumber(key), old, obj)
		case present(old) && !present(obj):
			w.checkDeletion(c, key, old)
			w.checkUnused(c, key, &model{live: before})
		case present(obj):
			w.objectWritten(c, key, old, obj)
		}
	}
	c.inFlight = false
	c.movedOn = c.movedOn || c.behindHelm && (made.Verb == deploytest.Apply || made.Verb == deploytest.Create)
}

func (w *world) stateWritten(c *call, state *unstructured.Unstructured) {
	if c.locked && w.writer != c {
		w.fail(oneWriter, "it wrote over the state of the writer that took its lock")
	}
	taking := !c.locked
	w.writer, c.locked = c, true
	switch {
	case state == nil:
		// A record that is left may still have the sequence, unless Helm has written it.
		w.stored, w.sequences.taken = settings{}, 0
		clear(w.recorded)
		w.forgetInventory()
		w.latest().resumable = false
		// An uninstall that no record shows yet goes with the state.
		if latest := w.latest(); w.uninstalling && latest.status == deploy.StatusDeployed {
			w.uninstalling, w.good = false, latest.number
		}
		return
	case !taking:
	case c.tend, c.review != nil && c.verb == reconcile:
		w.tendLocked(c)
	case c.verb == reconcile:
		w.stored = c.settings
	case c.verb == test:
		clear(w.recorded)
	case c.verb == uninstall:
		w.named = slices.Concat(w.named, c.delete)
		w.uninstalling, w.good = true, 0
	case c.verb == abandon:
		w.forgetInventory()
		for _, part := range objectParts {
			w.note(part, func(f *facts) { f.letGo = f.letGo || !c.history || w.uninstalling || !w.latest().has(part) })
		}
	}
	if taking && c.delivery != nil {
		w.bundleLocked(c)
	}
	w.allow()
	w.noteProtection()
	for _, hook := range c.succeeded {
		w.recorded[hook] = true
	}
	c.succeeded = nil
}

func (w *world) recordWritten(c *call, number int, old, record *unstructured.Unstructured) {
	status := deploy.RecordStatus(text(record, "metadata", "labels", "status"))
	switch {
	case record == nil:
		if number == w.good && c.verb != abandon {
			w.fail(goodRecordStays, "revision %d was deleted", number)
		} else if number == w.good {
			w.good = 0
		}
		if number == w.latest().number {
			w.revisions, w.good = nil, 0
			for _, part := range objectParts {
				w.note(part, func(f *facts) { f.deployed = false })
			}
		}
		return
	case old == nil:
		in := c.input
		if status == deploy.StatusPendingRollback {
			in = inputIn(w.record(number))
		} else if c.began = true; !c.inFlight {
			w.checkNeeded(c, number)
			w.checkIntent(c)
		}
		if c.inFlight && number < w.latest().number {
			w.lateRecord(number, in)
			break
		}
		w.checkApproval(c, in)
		w.begin(number, in)
		w.latest().resumable = status != deploy.StatusPendingRollback && !c.inFlight
	case status == deploy.StatusDeployed && number == w.latest().number && !w.uninstalling:
		w.checkRolledOut("marked as deployed", false)
		w.confirm()
	case number == w.good && status != deploy.StatusDeployed:
		w.fail(goodRecordStays, "revision %d was marked %s", number, status)
	}
	w.revision(number).status = status
	if status == deploy.StatusFailed {
		c.markedFailed = append(c.markedFailed, number)
	}
}

func (w *world) objectWritten(c *call, key bundle.Key, old, obj *unstructured.Unstructured) {
	if part := partOf(key); part != "" {
		w.checkUpdate(c, part, old, obj)
		w.note(part, func(f *facts) {
			// What appears during a call and leaves no field behind cannot be told from a creation.
			if f.stray = f.stray || c.inFlight; old == nil || c.overtaken && squatter(old) && len(obj.GetManagedFields()) == 1 {
				f.createdIn = w.latest().number
			}
		})
	} else if old == nil && annotation(obj, "helm.sh/hook") != "" && (key.Kind == "Job" || key.Kind == "Pod") {
		w.runs[hookName(key.Name)]++
		if w.latest().has("secret") {
			w.cluster.SetLogs(deploy.RefOf(obj), "logging in with "+w.latest().password())
		} else {
			w.cluster.SetLogs(deploy.RefOf(obj), "logging in")
		}
	}
}

// noteWarnings tells the model which objects a result reports as stuck.
func (w *world) noteWarnings(warnings []string) {
	for _, warning := range warnings {
		for part, ref := range objects {
			if strings.HasPrefix(warning, ref.String()+" cannot be removed") {
				w.note(part, func(f *facts) { f.overdue = true })
			}
		}
	}
}

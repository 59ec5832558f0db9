package deploy

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/diagnosis"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// maxDiagnosed bounds the objects whose pods one call looks at.
	maxDiagnosed = 10
	// maxCause leaves room in a message for several causes and a log.
	maxCause = 512
	// A cause is looked for again after half the time that its object has been
	// unready, within these bounds. The first seconds of a phase need no explanation.
	diagnoseSoonest = 2 * time.Second
	diagnoseLatest  = time.Minute
)

// An explanation is the cause of an object not being ready, with no secret in its text.
type explanation struct {
	// Cause has no pointers to objects, since it is kept between calls.
	diagnosis.Cause
	log string

	uid        types.UID
	generation int64
	// since is when the object was first diagnosed, and found when it last was.
	since, found time.Time
}

// explanations has the explanation of each unready object of a release.
type explanations map[bundle.Key]explanation

// A diagnoser reads the pods, claims and events that say why objects are not
// ready. It asks the cluster and never the cache, which would have to hold every
// pod. Causes only add detail to a message, so a failed read is ignored.
type diagnoser struct {
	logs *logReader
	// recallSecrets adds the release's earlier Secrets to those that are redacted, since an old log can hold them.
	recallSecrets func(context.Context) error
	// state is only read.
	state *state.State
	memo  *memo
	now   func() time.Time

	// earlier has the causes from the previous call. kept has those that this call has
	// used, which replace them in the memo. fresh lists the objects that this call has
	// diagnosed itself.
	earlier, kept explanations
	fresh         []bundle.Key
}

func newDiagnoser(d *Deployer, id ID, s *state.State, memo *memo, secrets *secrets) *diagnoser {
	view := newView(newCatalog(d), d.cluster, oneByOne(d.cluster), secrets)
	logs, _ := d.cluster.(LogReader)
	recall := func(ctx context.Context) error {
		m := &manifests{history: newHistory(d.store, id.location())}
		if err := m.history.load(ctx); err != nil {
			return err
		}
		objects, err := m.renderedSince(ctx, min(s.Good, s.Op.Revision-1), func(doc bundle.Document) bool { return strings.Contains(doc.YAML, "Secret") })
		secrets.add(objects...)
		return err
	}
	return &diagnoser{
		logs: &logReader{cluster: logs, view: view, secrets: secrets}, recallSecrets: recall,
		state: s, memo: memo, now: d.now, earlier: memo.explanations, kept: explanations{},
	}
}

// recent returns the causes of some objects, and reuses those that this process
// found recently.
func (d *diagnoser) recent(ctx context.Context, objects []*unstructured.Unstructured) explanations {
	now := d.now()
	if op := &d.state.Op; !op.Phase.AtRest() && now.Sub(op.Since) < diagnoseSoonest {
		objects = slices.DeleteFunc(slices.Clone(objects), func(live *unstructured.Unstructured) bool {
			return live == nil || !slices.Contains(d.fresh, bundle.KeyOf(live))
		})
	}
	return d.find(ctx, objects, func(c explanation) bool {
		return now.Sub(c.found) < min(max(c.found.Sub(c.since)/2, diagnoseSoonest), diagnoseLatest)
	})
}

// current returns the causes of some objects, and reuses none from an earlier call.
func (d *diagnoser) current(ctx context.Context, objects []*unstructured.Unstructured) explanations {
	return d.find(ctx, objects, func(explanation) bool { return false })
}

// find diagnoses each object, unless this call has already, or its previous explanation stands.
func (d *diagnoser) find(ctx context.Context, objects []*unstructured.Unstructured, stands func(explanation) bool) explanations {
	found := explanations{}
	for _, live := range objects {
		if !diagnosis.Possible(live) || len(found) == maxDiagnosed {
			continue
		}
		key, now := bundle.KeyOf(live), d.now()
		c, known := d.previous(live)
		if !known {
			c = explanation{uid: live.GetUID(), generation: live.GetGeneration(), since: now}
		}
		if reuse := known && (slices.Contains(d.fresh, key) || stands(c)); !reuse {
			c.Cause, c.log = d.quote(ctx, d.diagnose(ctx, live))
			c.found, d.fresh = now, append(d.fresh, key)
		}
		found[key], d.kept[key] = c, c
	}
	if ctx.Err() == nil {
		d.memo.explanations = d.kept
	}
	return found
}

// previous returns the latest explanation of an object, unless it has since been
// replaced or its spec has changed.
func (d *diagnoser) previous(live *unstructured.Unstructured) (_ explanation, known bool) {
	key := bundle.KeyOf(live)
	c, known := d.kept[key]
	if !known {
		c, known = d.earlier[key]
	}
	return c, known && c.uid == live.GetUID() && c.generation == live.GetGeneration()
}

func (d *diagnoser) diagnose(ctx context.Context, live *unstructured.Unstructured) diagnosis.Cause {
	v := d.logs.view
	if v.served == nil && v.discover(ctx) != nil {
		return diagnosis.Cause{}
	}
	list := func(group, kind string, query Query) []*unstructured.Unstructured {
		query.Kind, query.Namespace = schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, live.GetNamespace()
		objects, _ := v.reader.List(ctx, query)
		return objects
	}
	var pods, replicaSets []*unstructured.Unstructured
	if labels, ok := diagnosis.PodLabels(live); ok {
		pods = list("", "Pod", Query{Labels: labels})
		if live.GetKind() == "Deployment" {
			replicaSets = list("apps", "ReplicaSet", Query{Labels: labels})
		}
	}
	c := diagnosis.Of(live, pods, replicaSets)
	for _, ref := range c.Claims() {
		claim, _ := v.readOne(ctx, ref)
		c = c.WithClaim(claim)
	}
	if c.Events != nil {
		c = c.WithEvents(list("", "Event", Query{Fields: map[string]string{"involvedObject.uid": string(c.Events.GetUID())}}))
	}
	return c
}

// quote redacts a cause. It adds the container's output and log only if it could
// read every Secret that they may contain.
func (d *diagnoser) quote(ctx context.Context, c diagnosis.Cause) (_ diagnosis.Cause, log string) {
	if (c.Output != "" || c.Log.Container != "") && d.logs.readSecretsOf(ctx, c.Pod) && d.recallSecrets(ctx) == nil {
		if c.Output != "" {
			c.Message += ": " + c.Output
		}
		if c.Log.Container != "" {
			log = d.logs.end(ctx, c.Pod, c.Log)
		}
	}
	clean := func(text string) string {
		return printable.Clip(strings.Join(strings.Fields(d.logs.secrets.redact(text)), " "), maxCause)
	}
	return diagnosis.Cause{Reason: clean(c.Reason), Message: clean(c.Message), Class: c.Class, At: c.At}, log
}

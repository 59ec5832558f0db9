package deploy

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Store keeps releases. Package helmstore keeps them as Helm does, and
// package deploytest has the suite that any Store must pass.
//
// Every write is conditional. If the condition fails, or the record is absent, the
// error is a Conflict, AlreadyExists or NotFound of package
// k8s.io/apimachinery/pkg/api/errors. Stored data that cannot be decoded gives
// [ErrUnreadable], and data that does not fit gives [ErrTooLarge].
type Store interface {
	RecordStore
	StateStore
}

// Errors that a [Store] returns, wrapped.
var (
	// ErrUnreadable marks something stored that exists and cannot be decoded.
	ErrUnreadable = errkind.ErrUnreadable
	// ErrTooLarge marks a record or state that exceeds the store's limit.
	ErrTooLarge = errkind.ErrTooLarge
)

// A RecordStore keeps the revisions of releases.
type RecordStore interface {
	// Revisions lists revisions without their content, by release name and
	// then by number. With an empty name it lists those of every release, and
	// with an empty namespace those of every namespace.
	Revisions(ctx context.Context, at Location) ([]Revision, error)
	Record(ctx context.Context, at Location, number int) (*Record, error)
	// PutRecord creates the record if its ResourceVersion is empty. Otherwise it
	// updates it on that condition, and keeps whatever the stored record holds that
	// Record has no field for, such as the templates that Helm stores. A dry run
	// leaves room for a record to grow by its description and hook results, and checks
	// the size before it asks the cluster.
	PutRecord(ctx context.Context, record *Record, opts PutOptions) (Revision, error)
	// DeleteRecord deletes a revision, on condition of its UID and ResourceVersion.
	DeleteRecord(ctx context.Context, revision Revision) error
}

// A StateStore keeps one opaque value for each release, where Helm will
// neither read nor erase it.
type StateStore interface {
	// State returns the zero Blob if there is none.
	State(ctx context.Context, at Location) (Blob, error)
	// PutState creates the state if its ResourceVersion is empty, or updates
	// it on that condition, and returns the new ResourceVersion.
	PutState(ctx context.Context, at Location, state Blob, opts PutOptions) (string, error)
	DeleteState(ctx context.Context, at Location, resourceVersion string) error
}

// A CachingStore is a [Store] that can read through [Options.Cache].
type CachingStore interface {
	// WithReader returns the same store, reading through r.
	WithReader(r Reader) Store
}

// PutOptions are the options of a write to a [Store].
type PutOptions struct {
	DryRun bool
}

// A Location is where a release is stored.
type Location struct {
	// Namespace holds the records. It need not be the release's namespace.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// A Blob is a stored value and its version.
type Blob struct {
	Data            []byte
	ResourceVersion string
}

// A RecordStatus is Helm's status of a revision.
type RecordStatus string

// Helm's statuses.
const (
	StatusDeployed        RecordStatus = "deployed"
	StatusSuperseded      RecordStatus = "superseded"
	StatusFailed          RecordStatus = "failed"
	StatusUninstalling    RecordStatus = "uninstalling"
	StatusUninstalled     RecordStatus = "uninstalled"
	StatusPendingInstall  RecordStatus = "pending-install"
	StatusPendingUpgrade  RecordStatus = "pending-upgrade"
	StatusPendingRollback RecordStatus = "pending-rollback"
)

// A Revision is the metadata of a [Record], which a store can list without decoding it.
type Revision struct {
	Location Location     `json:"location"`
	Number   int          `json:"number"`
	Status   RecordStatus `json:"status"`
	// UID and ResourceVersion are set by the store.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
}

// A Record is one revision of a release, with all that Helm keeps of it. Its
// fields hold secrets. Packages fmt and slog therefore print only a summary, and
// its JSON form leaves out every field that can hold one, so a [Store] needs an
// encoding of its own.
type Record struct {
	Revision
	// Namespace is the namespace that the release is deployed to.
	Namespace string `json:"namespace"`
	// Description can hold secrets, because Helm writes errors into it.
	Description string `json:"-"`
	// Labels are the caller's labels, without those that a store adds for itself.
	Labels        map[string]string `json:"labels,omitempty"`
	FirstDeployed time.Time         `json:"firstDeployed,omitzero"`
	LastDeployed  time.Time         `json:"lastDeployed,omitzero"`
	Deleted       time.Time         `json:"deleted,omitzero"`
	// ApplyMethod is "ssa" or "csa" in a record of Helm 4, and empty in one of Helm 3.
	ApplyMethod string `json:"applyMethod,omitempty"`
	// RollbackRevision is the revision that a rollback restored. Helm 3 does not store it.
	RollbackRevision int `json:"rollbackRevision,omitempty"`

	// Chart has the default values, and no Digest: Helm does not store one.
	Chart  bundle.Chart   `json:"-"`
	Values map[string]any `json:"-"`
	// Manifest is text, as [bundle.ParseManifest] reads it.
	Manifest string       `json:"-"`
	Hooks    []RecordHook `json:"-"`
	Notes    string       `json:"-"`
}

// Format implements [fmt.Formatter].
func (r Record) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "revision %d of %s/%s (%s)", r.Number, r.Location.Namespace, r.Location.Name, r.Status)
}

// LogValue implements [slog.LogValuer].
func (r Record) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("name", r.Location.Name), slog.String("namespace", r.Namespace),
		slog.Int("revision", r.Number), slog.String("status", string(r.Status)),
		slog.String("chart", r.Chart.Name), slog.String("chartVersion", r.Chart.Version),
	)
}

// A RecordHook is a hook and its latest run. The hook's text can hold secrets,
// so packages fmt and slog print a summary, and JSON has only the run.
type RecordHook struct {
	bundle.Hook `json:"-"`
	LastRun     HookRun `json:"lastRun,omitzero"`
}

// LogValue implements [slog.LogValuer].
func (h RecordHook) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("kind", h.Kind), slog.String("name", h.Name),
		slog.String("template", h.Template), slog.String("phase", string(h.LastRun.Phase)),
	)
}

// A HookRun is one run of a hook. The zero value is a hook that has not run.
type HookRun struct {
	Phase     HookPhase `json:"phase,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"completed,omitzero"`
}

// A HookPhase is Helm's outcome of a hook.
type HookPhase string

// Helm's hook phases.
const (
	HookRunning   HookPhase = "Running"
	HookSucceeded HookPhase = "Succeeded"
	HookFailed    HookPhase = "Failed"
)

package helmstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/deploy"
)

const (
	recordPrefix = "sh.helm.release.v1."
	recordType   = "helm.sh/release.v1"
	recordOwner  = "helm"
	recordKey    = "release"
)

func isHelmLabel(key, _ string) bool {
	switch key {
	case "name", "owner", "status", "version", "createdAt", "modifiedAt":
		return true
	}
	return false
}

func (s *Store) recordRef(at deploy.Location, number int) (deploy.Ref, error) {
	return s.driver.ref(at, recordPrefix+at.Name+".v"+strconv.Itoa(number))
}

// revisionOf reads a record's metadata. It returns false for an object that
// only has a record's labels, such as a backup copy under another name.
func revisionOf(obj *unstructured.Unstructured) (deploy.Revision, bool) {
	rest, ok := strings.CutPrefix(obj.GetName(), recordPrefix)
	at := strings.LastIndex(rest, ".v")
	if !ok || at < 1 {
		return deploy.Revision{}, false
	}
	number, err := strconv.Atoi(rest[at+2:])
	status, _, _ := unstructured.NestedString(obj.Object, "metadata", "labels", "status")
	return deploy.Revision{
		Location:        deploy.Location{Namespace: obj.GetNamespace(), Name: rest[:at]},
		Number:          number,
		Status:          deploy.RecordStatus(status),
		UID:             obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(),
	}, err == nil && strconv.Itoa(number) == rest[at+2:]
}

// Revisions implements [deploy.RecordStore], with one list of metadata. If a named
// release has no records, it also looks where Helm's other driver would keep them.
// Finding the release there gives [deploy.ErrInvalid], which prevents a second
// install.
func (s *Store) Revisions(ctx context.Context, at deploy.Location) ([]deploy.Revision, error) {
	revisions, err := s.driver.revisions(ctx, s.reader, at)
	if err != nil || len(revisions) > 0 || at.Name == "" {
		return revisions, err
	}
	// The cache need not hold the other kind, and the caller need not have rights to it.
	other := s.driver.other()
	switch elsewhere, err := other.revisions(ctx, s.cluster, at); {
	case len(elsewhere) > 0:
		return nil, fmt.Errorf("%w: the release is stored in %ss, not %ss: use %s", deploy.ErrInvalid, other, s.driver, other.usage())
	case err != nil && !apierrors.IsForbidden(err):
		return nil, err
	}
	return nil, nil
}

func (d driver) revisions(ctx context.Context, reader deploy.Reader, at deploy.Location) ([]deploy.Revision, error) {
	labels := map[string]string{"owner": recordOwner}
	if at.Name != "" {
		labels["name"] = at.Name
	}
	objects, err := reader.List(ctx, deploy.Query{
		Kind:      schema.GroupVersionKind{Version: "v1", Kind: string(d)},
		Namespace: at.Namespace, Labels: labels, MetadataOnly: true,
	})
	if err != nil {
		return nil, err
	}
	var revisions []deploy.Revision
	for _, obj := range objects {
		if r, ok := revisionOf(obj); ok && (at.Name == "" || at.Name == r.Location.Name) {
			revisions = append(revisions, r)
		}
	}
	slices.SortFunc(revisions, func(a, b deploy.Revision) int {
		return cmp.Or(
			cmp.Compare(a.Location.Name, b.Location.Name),
			cmp.Compare(a.Location.Namespace, b.Location.Namespace),
			cmp.Compare(a.Number, b.Number))
	})
	return revisions, nil
}

// Record implements [deploy.RecordStore]. If the status label and the content
// disagree, the label wins, as in Revisions.
func (s *Store) Record(ctx context.Context, at deploy.Location, number int) (*deploy.Record, error) {
	ref, err := s.recordRef(at, number)
	if err != nil {
		return nil, err
	}
	obj, err := s.reader.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	document, err := s.driver.document(obj)
	if err != nil {
		return nil, unreadable(ref, err)
	}
	record, err := decode(document)
	if err != nil {
		return nil, unreadable(ref, err)
	}
	if record.Location.Name != at.Name || record.Number != number {
		return nil, unreadable(ref, errors.New("it holds another release or revision than its name says"))
	}
	revision, _ := revisionOf(obj)
	revision.Status = cmp.Or(revision.Status, record.Status)
	record.Revision = revision
	labels := obj.GetLabels()
	if maps.DeleteFunc(labels, isHelmLabel); len(labels) > 0 {
		record.Labels = labels
	}
	return record, nil
}

// PutRecord implements [deploy.RecordStore]. The limit is 1 MiB, compressed and
// in base64. A dry run leaves room for a description of 4 KiB.
func (s *Store) PutRecord(ctx context.Context, record *deploy.Record, opts deploy.PutOptions) (deploy.Revision, error) {
	ref, err := s.recordRef(record.Location, record.Number)
	if err != nil {
		return deploy.Revision{}, err
	}
	obj, err := s.recordObject(ctx, ref, record, opts)
	if err != nil {
		return deploy.Revision{}, err
	}
	if obj, err = s.put(ctx, obj, opts); err != nil {
		return deploy.Revision{}, err
	}
	revision, _ := revisionOf(obj)
	return revision, nil
}

// recordObject returns the object to write for record.
func (s *Store) recordObject(ctx context.Context, ref deploy.Ref, record *deploy.Record, opts deploy.PutOptions) (*unstructured.Unstructured, error) {
	labels, err := labelsOf(record)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", record, err)
	}
	document, err := encode(record)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", record, err)
	}
	obj, stamp := newObject(ref, recordType), "createdAt"
	if record.ResourceVersion != "" {
		if opts.DryRun {
			if _, err := s.driver.fit(record, document, opts); err != nil {
				return nil, err
			}
		}
		if obj, document, err = s.overStored(ctx, ref, record.Revision, document); err != nil {
			return nil, err
		}
		if created, ok := obj.GetLabels()["createdAt"]; ok {
			labels["createdAt"] = created
		}
		stamp = "modifiedAt"
	}
	data, err := s.driver.fit(record, document, opts)
	if err != nil {
		return nil, err
	}
	labels[stamp] = strconv.FormatInt(time.Now().Unix(), 10)
	obj.SetLabels(labels)
	s.driver.setData(obj, recordKey, data)
	return obj, nil
}

// overStored returns a copy of the stored object, and document completed with
// what only the stored one holds.
func (s *Store) overStored(ctx context.Context, ref deploy.Ref, revision deploy.Revision, document []byte) (*unstructured.Unstructured, []byte, error) {
	obj, err := s.cluster.Get(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	if obj.GetResourceVersion() != revision.ResourceVersion || revision.UID != "" && obj.GetUID() != revision.UID {
		return nil, nil, conflict(ref)
	}
	stored, err := s.driver.document(obj)
	if err != nil {
		return nil, nil, unreadable(ref, err)
	}
	if document, err = overlay(stored, document, modelled()); err != nil {
		return nil, nil, unreadable(ref, errNotRelease)
	}
	return obj.DeepCopy(), document, nil
}

func labelsOf(record *deploy.Record) (map[string]string, error) {
	if record.Number < 1 || record.Status == "" {
		return nil, errors.New("a record needs a status and a number of 1 or more")
	}
	labels := map[string]string{
		"name":    record.Location.Name,
		"owner":   recordOwner,
		"status":  string(record.Status),
		"version": strconv.Itoa(record.Number),
	}
	for _, key := range slices.Sorted(maps.Keys(record.Labels)) {
		if isHelmLabel(key, "") {
			return nil, fmt.Errorf("the label %q is reserved by Helm", key)
		}
		labels[key] = record.Labels[key]
	}
	return labels, metavalidation.ValidateLabels(labels, field.NewPath("labels")).ToAggregate()
}

// DeleteRecord implements [deploy.RecordStore].
func (s *Store) DeleteRecord(ctx context.Context, revision deploy.Revision) error {
	ref, err := s.recordRef(revision.Location, revision.Number)
	if err != nil {
		return err
	}
	return s.delete(ctx, ref, deploy.DeleteOptions{UID: revision.UID, ResourceVersion: revision.ResourceVersion})
}

package helmstore

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy"
)

const (
	statePrefix = "safehelm.state.v1."
	stateType   = "safehelm/state.v1"
	stateOwner  = "safehelm"
	stateKey    = "state"
)

// State implements [deploy.StateStore].
func (s *Store) State(ctx context.Context, at deploy.Location) (deploy.Blob, error) {
	ref, err := s.driver.ref(at, statePrefix+at.Name)
	if err != nil {
		return deploy.Blob{}, err
	}
	obj, err := s.reader.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		return deploy.Blob{}, nil
	} else if err != nil {
		return deploy.Blob{}, err
	}
	data, err := s.driver.data(obj, stateKey)
	if err != nil {
		return deploy.Blob{}, unreadable(ref, err)
	}
	return deploy.Blob{Data: data, ResourceVersion: obj.GetResourceVersion()}, nil
}

// PutState implements [deploy.StateStore]. The limit is 1 MiB.
func (s *Store) PutState(ctx context.Context, at deploy.Location, state deploy.Blob, opts deploy.PutOptions) (string, error) {
	ref, err := s.driver.ref(at, statePrefix+at.Name)
	if err != nil {
		return "", err
	}
	if len(state.Data) > maxSize {
		return "", fmt.Errorf("the state of %s/%s is %w: it takes %s, and a %s holds %s",
			at.Namespace, at.Name, deploy.ErrTooLarge, kibibytes(len(state.Data)), s.driver, kibibytes(maxSize))
	}
	obj := newObject(ref, stateType)
	obj.SetLabels(map[string]string{"owner": stateOwner, "name": at.Name})
	obj.SetResourceVersion(state.ResourceVersion)
	s.driver.setData(obj, stateKey, state.Data)
	if obj, err = s.put(ctx, obj, opts); err != nil {
		return "", err
	}
	return obj.GetResourceVersion(), nil
}

// DeleteState implements [deploy.StateStore].
func (s *Store) DeleteState(ctx context.Context, at deploy.Location, resourceVersion string) error {
	ref, err := s.driver.ref(at, statePrefix+at.Name)
	if err != nil {
		return err
	}
	return s.delete(ctx, ref, deploy.DeleteOptions{ResourceVersion: resourceVersion})
}

package kubelet

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// control calls sync for each object of a resource when it changes, and again
// after every resync. It outlasts a restart of the API server.
func control[T metav1.Object](ctx context.Context, client *rest.RESTClient, resource string, sync func(context.Context, T) error) {
	for {
		// A watch with no resourceVersion starts with every object that exists.
		if w, err := client.Get().Resource(resource).Param("watch", "true").Watch(ctx); err == nil {
			follow(w, func(obj T) { _ = sync(ctx, obj) }) // the next resync tries again
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(resync):
		}
	}
}

func follow[T metav1.Object](w watch.Interface, sync func(T)) {
	defer w.Stop()
	objects := map[types.UID]T{}
	for due := time.After(resync); ; {
		select {
		case event := <-w.ResultChan():
			obj, ok := event.Object.(T)
			switch {
			case !ok:
				return
			case event.Type == watch.Deleted:
				delete(objects, obj.GetUID())
			default:
				objects[obj.GetUID()] = obj
				sync(obj)
			}
		case <-due:
			for _, obj := range objects {
				sync(obj)
			}
			// A ticker would starve the events on a busy machine, where this takes longer than its period.
			due = time.After(resync)
		}
	}
}

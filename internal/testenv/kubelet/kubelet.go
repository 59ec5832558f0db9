// Package kubelet stands in for a cluster's one node, its scheduler and its
// volume provisioner. It runs no container: it writes the status that each
// image's [podstatus.Behavior] calls for, and the real controllers do the rest.
package kubelet

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/internal/podstatus"
)

// ByTag is the default rule: the tags "hang", "crash" and "missing" do as they
// say, and any other image works.
func ByTag(image string) podstatus.Behavior {
	tag := image[strings.LastIndex(image, ":")+1:]
	return map[string]podstatus.Behavior{"hang": podstatus.Hangs, "crash": podstatus.Crashes, "missing": podstatus.Missing}[tag]
}

const (
	nodeName = "node"
	// resync is how soon a pod notices a new rule, Secret or volume, and how
	// soon a request that failed is made again.
	resync = time.Second
)

var nodeLabels = map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}

// A Kubelet runs until it is stopped. It is safe for concurrent use.
type Kubelet struct {
	client *rest.RESTClient
	server *httptest.Server
	cancel context.CancelFunc
	done   sync.WaitGroup

	mu    sync.Mutex
	rules map[string]func(image string) podstatus.Behavior // by namespace
	logs  map[imageIn]string
}

type imageIn struct{ namespace, image string }

// Start registers the node, and serves its logs on loopback.
func Start(ctx context.Context, config *rest.Config) (*Kubelet, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, scheme.Codecs.WithoutConversion()
	config.UserAgent = "kubelet"
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	k := &Kubelet{client: client, rules: map[string]func(string) podstatus.Behavior{}, logs: map[imageIn]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	k.server = httptest.NewTLSServer(mux)
	if err := k.register(ctx); err != nil {
		k.server.Close()
		return nil, fmt.Errorf("registering the node: %w", err)
	}
	ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	k.done.Go(func() {
		control(ctx, client, "pods", func(ctx context.Context, pod *corev1.Pod) error {
			_, err := k.Sync(ctx, pod)
			return err
		})
	})
	k.done.Go(func() { control(ctx, client, "persistentvolumeclaims", k.provision) })
	return k, nil
}

// Stop returns once the kubelet makes no more requests.
func (k *Kubelet) Stop() {
	k.cancel()
	k.done.Wait()
	k.server.Close()
}

// SetRule replaces [ByTag] in a namespace, for its running pods too.
func (k *Kubelet) SetRule(namespace string, rule func(image string) podstatus.Behavior) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rules[namespace] = rule
}

// SetLog sets what the containers of an image have written in a namespace.
func (k *Kubelet) SetLog(namespace, image, text string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logs[imageIn{namespace, image}] = text
}

func (k *Kubelet) rule(namespace string) func(string) podstatus.Behavior {
	k.mu.Lock()
	defer k.mu.Unlock()
	if rule := k.rules[namespace]; rule != nil {
		return rule
	}
	return ByTag
}

func (k *Kubelet) register(ctx context.Context) error {
	port := k.server.Listener.Addr().(*net.TCPAddr).Port
	return k.client.Post().Resource("nodes").Body(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: nodeLabels},
		Status: corev1.NodeStatus{
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
		},
	}).Do(ctx).Error()
}

// serveLog answers the API server, which forwards a pod's log subresource here.
func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	var pod corev1.Pod
	if err := k.get(r.Context(), "pods", r.PathValue("namespace"), r.PathValue("pod"), &pod); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(c corev1.ContainerStatus) bool { return c.Name == r.PathValue("container") && podstatus.HasRun(c) })
	if i < 0 {
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", r.PathValue("container"), pod.Name), http.StatusBadRequest)
		return
	}
	if r.FormValue("previous") == "true" && statuses[i].RestartCount == 0 {
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", statuses[i].Name, pod.Name), http.StatusBadRequest)
		return
	}
	k.mu.Lock()
	lines := slices.Collect(strings.Lines(k.logs[imageIn{pod.Namespace, statuses[i].Image}]))
	k.mu.Unlock()
	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		lines = lines[max(len(lines)-tail, 0):]
	}
	_, _ = w.Write([]byte(strings.Join(lines, "")))
}

func (k *Kubelet) get(ctx context.Context, resource, namespace, name string, into runtime.Object) error {
	return k.client.Get().Namespace(namespace).Resource(resource).Name(name).Do(ctx).Into(into)
}

package deploy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

const storeTemplate = `
{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {password: {{ .Values.password | default (randAlphaNum 16) | quote }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: {{ .Values.service.type }}, selector: {app: {{ .Values.app }} }, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: {{ .Values.image }}, envFrom: [{secretRef: {name: {{ .Values.existingSecret }} }}]}]
      {{- if .Values.persistence.enabled }}
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      {{- end }}`

const (
	storeDefaults = `{password: "", image: v1, app: web, existingSecret: auth, service: {type: ClusterIP}, persistence: {enabled: false}}`

	withPassword = "password: the-real-one\n"
	withStorage  = "persistence: {enabled: true}\n"
	withAddress  = "service: {type: LoadBalancer}\n"
	production   = withPassword + withStorage + withAddress
)

func (w *world) valued(f files, text string) deploy.Release {
	w.Helper()
	return by(safety.Steps{NoWait: true}, w.releaseOf(render.Source(w.chart(f), values.YAML("prod.yaml", []byte(text)))))
}

// store returns a release with a password, a Service and a volume.
func (w *world) store(text string) deploy.Release {
	w.Helper()
	return w.valued(templates(storeTemplate).and("values.yaml", storeDefaults), text)
}

// risks returns a plan's as "storage Deployment/web", with "asked" or "held" after it.
func risks(plan *safety.Plan) (lines []string) {
	for _, r := range plan.Risks {
		line := fmt.Sprintf("%s %s/%s", r.Kind, r.Object.Kind, r.Object.Name)
		if r.Asked {
			line += " asked"
		}
		if r.Held {
			line += " held"
		}
		lines = append(lines, line)
	}
	return lines
}

func (w *world) held(release deploy.Release) *safety.Plan {
	w.Helper()
	return w.refuse(release, deploy.ErrHeld).Plan
}

func TestEmptiedValuesAreHeld(t *testing.T) {
	everywhere(t, func(w *world) {
		require.Empty(w, w.deploy(w.store(production)).Plan.Risks)
		emptied := w.store("")
		plan := w.held(emptied)
		require.Equal(w, []string{"storage Deployment/web held", "credential Secret/auth held", "address Service/web held"}, risks(plan))
		assert.Contains(w, plan.String(), w.expand("risk (storage): Deployment NS/web stops mounting claim data\n"+
			"  because /persistence/enabled is no longer set; it was true in revision 1\n"))
		encoded, err := json.Marshal(plan)
		require.NoError(w, err)
		assert.NotContains(w, string(encoded)+plan.String(), "the-real-one")

		planned, err := w.Plan(w.ctx, emptied)
		require.ErrorIs(w, err, deploy.ErrHeld)
		assert.Equal(w, plan.Risks, planned.Risks)

		emptied.Approval = planned.Approval
		w.deploy(emptied)
		assert.Equal(w, "ClusterIP", w.field("Service/web", "spec.type"))
	})
}

func TestHarmThatIsAskedForPasses(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.store(production))
		w.events = nil
		plan := w.deploy(w.store("image: v2\npassword: another\npersistence: {enabled: false}\nservice:\n  type: ClusterIP\n")).Plan
		require.Equal(w, []string{"storage Deployment/web asked", "credential Secret/auth asked", "address Service/web asked"}, risks(plan))
		assert.Equal(w, []safety.Cause{{
			Path: "/service/type", Source: "prod.yaml", Line: 5,
			Message: "/service/type (prod.yaml:5) is now ClusterIP; it was LoadBalancer in revision 1",
		}}, plan.Risks[2].Causes)

		write := slices.IndexFunc(w.events, func(e deploy.Event) bool { return e.Type == deploy.EventObjectApplied })
		w.events = w.events[:write]
		assert.Equal(w, 2, w.count(deploy.EventRisk, "web"), "they are told before the first write")
	})
}

func TestMisspeltPassword(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(withPassword))
	plan := w.held(w.store("\npasword: the-real-one"))
	assert.Equal(t, []string{"credential Secret/auth held"}, risks(plan))
	assert.Contains(t, plan.Holds, "it looks like a mistake: /pasword (prod.yaml:2) is new, and nothing reads it")
	assert.NotContains(t, plan.String(), "the-real-one")
}

func TestScaleDownThatDeletesClaims(t *testing.T) {
	everywhere(t, func(w *world) {
		f := templates(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: {{ .Values.replicas }}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: v1}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`,
		).and("values.yaml", "replicas: 1")
		w.deploy(w.valued(f, "replicas: 3"))
		assert.Equal(w, []string{"storage StatefulSet/db held"}, risks(w.held(w.valued(f, "replica: 3"))))
		assert.Equal(w, []string{"storage StatefulSet/db asked"}, risks(w.deploy(w.valued(f, "replicas: 2")).Plan))
	})
}

func mounting(name string) string {
	return with(deployment("web", "v1"), "spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: "+name+"}}]}}}")
}

func TestChartRenamesAClaim(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(claim("data", "1Gi"), mounting("data")))
	next := w.releaseOf(render.Source(w.chart(templates(claim("main", "1Gi"), mounting("main")).and("Chart.yaml", "{apiVersion: v2, name: web, version: 2.0.0}"))))
	plan := w.held(next)
	assert.Equal(t, []safety.Cause{{Message: "the chart is now web-2.0.0; it was web-1.0.0 in revision 1"}}, plan.Risks[0].Causes)

	accepted := safety.AcceptedRisk{Kind: safety.RiskStorage, Object: bundle.Key{Kind: "Deployment", Name: "web"}}
	w.deploy(under(safety.Policy{Approvals: []safety.StandingApproval{{ChartDigest: plan.ChartDigest, Risks: []safety.AcceptedRisk{accepted}}}}, next))
}

func TestLesserRisksAreListed(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(withPassword))
	assert.Equal(t, []string{"route Service/web"}, risks(w.deploy(w.store(withPassword+"app: wbe")).Plan))
	assert.Equal(t, []string{"reference Deployment/web asked"}, risks(w.deploy(w.store(withPassword+"existingSecret: absent")).Plan))
	w.create(secret("present", "{}"))
	assert.Equal(t, []string{"credential Deployment/web asked"}, risks(w.deploy(w.store(withPassword+"existingSecret: present")).Plan))
}

func TestCRDDropsAField(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(fields string) deploy.Release {
			return w.release(crd("NS.example", "{type: object, properties: {size: {type: string}, "+fields+"}}", "v1"))
		}
		w.deploy(version("backup: {type: string}, unused: {type: string}"))
		w.until(func(d *deploy.Discovery) bool {
			return slices.Contains(d.APIVersions, w.expand("NS.example/v1/Widget"))
		})
		w.create(widget("v1", "users", "{size: big, backup: nightly}"))
		assert.Empty(w, w.deploy(version("backup: {type: string}")).Plan.Risks)
		assert.Contains(w, w.held(version("")).Holds[0], w.expand("drops the field /spec/backup, which Widget NS/users holds"))
	})
}

func TestHoldsThatNeedNoRisk(t *testing.T) {
	const services = "{{- range .Values.names }}\napiVersion: v1\nkind: Service\nmetadata:\n  name: {{ . }}\nspec:\n  ports: [{port: 80}]\n{{- end }}"
	app := func(name string) files {
		return templates(deployment("web", name), services).and("Chart.yaml", "{apiVersion: v2, version: 1.0.0, name: "+name+"}").and("values.yaml", "names: [shop]")
	}
	w := inMemory(t)
	w.deploy(w.valued(app("billing"), ""))
	for want, release := range map[string]deploy.Release{
		"it would replace chart billing with blog": w.valued(app("blog"), ""),
		"still encrypted, at /note (prod.yaml:1)":  w.valued(app("billing"), "note: 'ENC[AES256_GCM,data:AA,iv:BB,tag:CC,type:str]'"),
		"the chart prints Service shop and loses":  w.valued(app("billing"), "names: [shop, admin]"),
	} {
		release.Policy.HoldRisks = safety.HoldNone
		assert.Contains(t, fmt.Sprint(w.held(release).Holds), want)
	}
}

func TestGeneratedValues(t *testing.T) {
	everywhere(t, func(w *world) {
		password := func() any { return w.field("Secret/auth", "data.password") }
		w.deploy(w.store(""))
		first := password()
		plan := w.deploy(w.store("image: v2")).Plan
		require.Equal(w, []string{"credential Secret/auth"}, risks(plan))
		assert.True(w, plan.Risks[0].Generated)
		assert.NotEqual(w, first, password())
		assert.Equal(w, []string{"credential Secret/auth held"}, risks(w.held(w.store("imgae: v3"))))

		second, keeping := password(), w.store("image: v3")
		keeping.Policy.KeepGenerated = true
		assert.Empty(w, w.deploy(keeping).Plan.Risks)
		assert.Equal(w, second, password())
		assert.Empty(w, w.drifted(w.reconcile(keeping)), "the record has the value that was kept")

		keeping.Source = w.store(withPassword).Source
		w.deploy(keeping)
		assert.NotEqual(w, second, password(), "a value that the user gives is not generated")
	})
}

func TestRiskModes(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(production))
	asked := w.store(withPassword + withStorage + "service: {type: ClusterIP}")
	asked.Policy.HoldRisks = safety.HoldAll
	assert.Equal(t, []string{"address Service/web asked held"}, risks(w.held(asked)))
	emptied := w.store("")
	emptied.Policy.HoldRisks = safety.HoldNone
	assert.Len(t, w.deploy(emptied).Plan.Risks, 3)
}

func TestWhatAnExclusionKeepsIsNoRisk(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(production))
	next := w.store(withStorage + withAddress)
	next.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Secret"}, Paths: []string{"/data/password"}}}
	assert.Empty(t, w.deploy(next).Plan.Risks)
}

func TestGoingBackListsItsRisks(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(withPassword))
	w.deploy(w.store(withPassword + withAddress))
	result, err := w.rollback(deploy.RollbackOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"address Service/web"}, risks(result.Plan))

	w.setOutcomes(outcomes{"broken": failing})
	w.fail(by(safety.Steps{MaxAttempts: 1}, w.store(withPassword+withAddress+"image: broken")))
	assert.Equal(t, []string{"address Service/web"}, risks(w.deploy(w.store(withPassword)).Plan), "the values of the last good revision")
}

func TestAnAgentJudgesRisksWithNoChart(t *testing.T) {
	w, sequence := inMemory(t), int64(0)
	receive := func(release deploy.Release) (deploy.Result, error) {
		sequence++
		sealed, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Report: new(w.report(deploy.Result{})), Sequence: sequence})
		require.NoError(t, err)
		return w.Receive(w.ctx, w.id, sealed)
	}
	_, err := receive(w.store(production))
	require.NoError(t, err)

	result, err := receive(w.store(withPassword + withAddress))
	require.ErrorIs(t, err, deploy.ErrHeld)
	assert.Equal(t, "/persistence/enabled", result.Plan.Risks[0].Causes[0].Path)
	report, err := w.Report(w.ctx, w.id, result)
	require.NoError(t, err)
	assert.Equal(t, result.Plan.Risks, report.Risks)

	off := withPassword + withAddress + "persistence: {enabled: false}"
	_, err = receive(w.valued(templates(storeTemplate+"\n# edited").and("values.yaml", storeDefaults), off))
	require.ErrorIs(t, err, deploy.ErrHeld, "the chart has changed too, though not its version")
	result, err = receive(w.store(off))
	require.NoError(t, err)
	assert.Equal(t, []string{"storage Deployment/web asked"}, risks(result.Plan))
}

func TestPlainObjectsAskAsValuesDo(t *testing.T) {
	w := inMemory(t)
	release := func(docs ...string) deploy.Release {
		objects, err := bundle.Document{YAML: strings.Join(docs, "---\n")}.Objects()
		require.NoError(t, err)
		sealed, err := bundle.FromObjects(w.id.Name, w.ns, objects...)
		require.NoError(t, err)
		return w.releaseOf(sealed)
	}
	w.deploy(release(secret("auth", "{password: first}"), mounting("data")))
	plan := w.deploy(release(secret("auth", "{password: second}"), mounting("other"))).Plan
	assert.Subset(t, risks(plan), []string{"storage Deployment/web asked", "credential Secret/auth asked"})
	assert.Equal(t, []string{"storage Deployment/web held"}, risks(w.held(release(secret("auth", "{password: second}"), deployment("web", "v1")))))
}

// countingTracer counts the renders that look for causes.
type countingTracer struct {
	bundle.Tracer
	renders *int
}

func (c countingTracer) RenderWith(ctx context.Context, env bundle.Environment, values map[string]any) (bundle.Manifest, error) {
	*c.renders++
	return c.Tracer.RenderWith(ctx, env, values)
}

func TestOnlyARiskCostsARender(t *testing.T) {
	w := inMemory(t)
	rendersFor := func(text string) (renders int) {
		release := w.store(text)
		source := release.Source
		release.Source = bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
			input, err := source.Prepare(ctx, req)
			input.Tracer = countingTracer{input.Tracer, &renders}
			return input, err
		})
		w.deploy(release)
		return renders
	}
	assert.Zero(t, rendersFor(production)+rendersFor(production)+rendersFor(production+"image: v2"))
	assert.Positive(t, rendersFor(withPassword+withStorage+"service: {type: ClusterIP}"))
}

func TestCallersRiskRule(t *testing.T) {
	w := inMemory(t)
	w.create(widgets("v1"))
	w.restart(deploy.Options{RiskRules: map[schema.GroupKind]safety.RiskRule{
		{Group: "shop.example", Kind: "Widget"}: func(live, planned *unstructured.Unstructured) []safety.Risk {
			if planned != nil {
				return nil
			}
			return []safety.Risk{{Kind: safety.RiskStorage, Message: "database " + live.GetName() + " is dropped"}}
		},
	}})
	f := templates(configMap("a", "1"), "{{ if .Values.db.enabled }}\n"+widget("v1", "orders", "{}")+"{{ end }}").and("values.yaml", "db: {enabled: false}")
	w.deploy(w.valued(f, "db: {enabled: true}"))
	assert.Contains(t, w.held(w.valued(f, "")).Holds, "database orders is dropped")
	assert.Equal(t, []string{"storage Widget/orders asked"}, risks(w.deploy(w.valued(f, "db: {enabled: false}")).Plan))
}

func TestWhatIsDroppedWhileItsAPIIsDownIsReviewed(t *testing.T) {
	w := inMemory(t)
	w.create(widgets("v1"))
	f := templates(configMap("a", "1"), "{{ if .Values.db.enabled }}\n"+widget("v1", "orders", "{storage: {size: 1Gi}}")+"{{ end }}").and("values.yaml", "db: {enabled: false}")
	w.deploy(w.valued(f, "db: {enabled: true}"))
	w.memory.SetAvailable("shop.example", false)
	plan := w.held(w.valued(f, ""))
	assert.Equal(t, []string{"unknown Widget/orders"}, changes(plan))
	assert.Equal(t, []string{"storage Widget/orders held"}, risks(plan))

	plan, err := w.Plan(w.ctx, w.valued(f, "db: {enabled: false}"))
	require.NoError(t, err)
	assert.Equal(t, []string{"storage Widget/orders asked"}, risks(plan))
}

func TestStorageThatNoRenderHasHidesNoRequest(t *testing.T) {
	w := inMemory(t)
	w.create(widgets("v1"))
	f := templates(configMap("a", "1"), "{{ if .Values.db.enabled }}\n"+widget("v1", "orders", "{a: b}")+"{{ end }}").and("values.yaml", "db: {enabled: false}")
	w.deploy(w.valued(f, "db: {enabled: true}"))
	w.edit("Widget.shop.example/orders", "operator", "{spec: {storage: {size: 1Gi}}}")
	assert.Equal(t, []string{"storage Widget/orders asked"}, risks(w.deploy(w.valued(f, "db: {enabled: false}")).Plan))
}

func TestWhatAProviderWritesOnAServiceHidesNoRequest(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.store(production))
	w.edit("Service/web", "cloud", "{metadata: {annotations: {cloud.example/load-balancer-id: lb-1}}, spec: {loadBalancerIP: 192.0.2.1}}")
	plan := w.deploy(w.store(withPassword + withStorage + "service: {type: ClusterIP}")).Plan
	assert.Equal(t, []string{"address Service/web asked"}, risks(plan))
}

func TestAGuardSeesObjectsAndCanDeny(t *testing.T) {
	w := inMemory(t)
	var seen string
	w.restart(deploy.Options{Guards: []deploy.Guard{func(_ context.Context, plan *safety.Plan) (string, error) {
		encoded, err := json.Marshal(plan.Objects)
		seen = string(encoded)
		if slices.ContainsFunc(plan.Objects, func(obj *unstructured.Unstructured) bool { return imageOf(obj) == "latest" }) {
			return "", fmt.Errorf("%w: an image has no version", deploy.ErrDenied)
		}
		return "", err
	}}})
	release := func(image string) deploy.Release {
		return w.release(secret("s", "{password: the-real-one}"), configMap("copy", "pg://u:the-real-one@db"), deployment("web", image), hook("post-install", job("migrate", "v1")))
	}
	plan := w.refuse(release("latest"), deploy.ErrDenied).Plan
	assert.Equal(t, []safety.Problem{{Message: "denied: an image has no version", Reason: safety.ProblemDenied}}, plan.Problems)
	assert.Empty(t, plan.Approval)
	assert.Contains(t, seen, "pg://u:(redacted)@db")
	assert.Contains(t, seen, "migrate")
	assert.NotContains(t, seen, "dGhlLXJlYWwtb25l")
	assert.Nil(t, w.deploy(release("v1")).Plan.Objects)
}

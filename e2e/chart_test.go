//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

const (
	chart          = "../deploy/helm/fleetfold"
	chartNamespace = "restricted"
)

// A release is the chart, installed on the hub. The hub has no nodes, so the test runs its pods' commands.
type release struct {
	*rig
	admin string
}

func install(t *testing.T, values ...string) *release {
	t.Helper()
	testhub.Program(t, "helm", "kubernetes-helm")
	r := &release{rig: newRig(t)}
	r.admin = r.hub.Kubeconfig(t, "")
	r.hub.Put(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+chartNamespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	testhub.Output(t, r.helm("install", "audit", chart, "--set", strings.Join(append(values, "nats.url=nats://"+r.natsAt), ",")))
	uninstall := r.helm("uninstall", "audit")
	t.Cleanup(func() { testhub.Output(t, uninstall) })
	return r
}

func (r *release) helm(args ...string) *exec.Cmd {
	return helm(r.t, append(args, "--kubeconfig", r.admin, "--namespace", chartNamespace)...)
}

func helm(t *testing.T, args ...string) *exec.Cmd {
	command := exec.Command(testhub.Program(t, "helm", "kubernetes-helm"), args...) //nolint:noctx // It also runs in clean-ups.
	command.Env = []string{"HOME=" + t.TempDir()}
	return command
}

// A podSpec has the fields that the tests read. The rest stays as it came.
type podSpec struct {
	ServiceAccountName           string `json:"serviceAccountName"`
	AutomountServiceAccountToken *bool  `json:"automountServiceAccountToken"`
	Containers                   []struct {
		Args         []string   `json:"args"`
		Env          []variable `json:"env"`
		VolumeMounts []struct {
			MountPath string `json:"mountPath"`
		} `json:"volumeMounts"`
		StartupProbe   probe `json:"startupProbe"`
		LivenessProbe  probe `json:"livenessProbe"`
		ReadinessProbe probe `json:"readinessProbe"`
	} `json:"containers"`
	Volumes []struct {
		Projected struct {
			Sources []struct {
				Secret struct {
					Items []struct {
						Path string `json:"path"`
					} `json:"items"`
				} `json:"secret"`
			} `json:"sources"`
		} `json:"projected"`
	} `json:"volumes"`
	whole map[string]any
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type probe struct {
	HTTPGet struct {
		Path string `json:"path"`
	} `json:"httpGet"`
}

func (r *release) pod(component string) (spec podSpec) {
	manifest := r.hub.Kubectl(r.t, "", "get", "deployment", "audit-"+component, "--namespace", chartNamespace, "-o", "jsonpath={.spec.template.spec}")
	logtest.Check(r.t, errors.Join(yaml.Unmarshal([]byte(manifest), &spec), yaml.Unmarshal([]byte(manifest), &spec.whole)))
	return spec
}

// admit asks the API server whether it would create a pod. Pod Security judges pods, and only warns of Deployments.
func (r *release) admit(spec podSpec) (output string, admitted bool) {
	pod := map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "trial"}, "spec": spec.whole}
	command := exec.CommandContext(r.t.Context(), testhub.Program(r.t, "kubectl", "kubernetes-client"), "--kubeconfig", r.admin,
		"--cache-dir", r.t.TempDir(), "--namespace", chartNamespace, "create", "--dry-run=server", "--validate=false", "-f", "-")
	command.Stdin = bytes.NewReader(logtest.Must(yaml.Marshal(pod))(r.t))
	said, err := command.CombinedOutput()
	return string(said), err == nil
}

// run starts a component with its pod's arguments, variables and service account, and waits for its probes.
func (r *release) run(component string) *testhub.Process {
	r.t.Helper()
	pod := r.pod(component)
	container, address := pod.Containers[0], fmt.Sprintf("127.0.0.1:%d", testhub.FreePorts(r.t, 1)[0])
	command := exec.CommandContext(r.t.Context(), binary(r.t), append(container.Args, "--listen="+address)...)
	command.Env = []string{"HOME=" + r.t.TempDir()}
	for _, v := range container.Env {
		command.Env = append(command.Env, v.Name+"="+v.Value)
	}
	if *pod.AutomountServiceAccountToken {
		command.Env = append(command.Env, "KUBECONFIG="+r.hub.Kubeconfig(r.t, r.account(pod)))
	}
	process := testhub.Run(r.t, command)
	r.t.Cleanup(process.Kill)
	for _, probe := range []probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		request := logtest.Must(http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+address+probe.HTTPGet.Path, nil))(r.t)
		r.await(component+" answers "+probe.HTTPGet.Path, func() bool {
			process.MustRun(r.t)
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
	return process
}

func (r *release) account(pod podSpec) string {
	return "system:serviceaccount:" + chartNamespace + ":" + pod.ServiceAccountName
}

// verbs returns what the API server lets the bridge do, beyond what it lets any service account.
func (r *release) verbs() []string {
	rights := func(account string) []string {
		return strings.Split(r.hub.Kubectl(r.t, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": "default"}}`,
			"create", "-f", "-", "--validate=false", "--as", account, "-o", `jsonpath={range .status.resourceRules[*]}{.verbs[*]}:{.resources[*]}{"\n"}{end}`), "\n")
	}
	var verbs []string
	anyone := rights(r.account(podSpec{ServiceAccountName: "default"}))
	for _, right := range rights(r.account(r.pod("bridge"))) {
		if granted, resources, _ := strings.Cut(right, ":"); resources == "*" {
			verbs = append(verbs, granted+" everything")
		} else if !slices.Contains(anyone, right) {
			verbs = append(verbs, granted)
		}
	}
	slices.Sort(verbs)
	return slices.Compact(verbs)
}

func TestChartObserves(t *testing.T) {
	r := install(t, "web.replicas=1", "web.behindProxy=true", "nats.maxStreamBytes=1Gi")
	want(t, "the bridge's rights", r.verbs(), []string{"list watch"})
	r.hub.Put(t, append(rollout("shop", 2), policy("tls", ""))...)
	r.worker()
	r.run("worker")
	r.run("web")
	bridge := r.run("bridge")
	r.awaitState(placementKey("shop"), "Available")
	r.awaitState(policyKey("tls"), "Unknown")
	for _, coverage := range bodies[events.Coverage](r.rig, 0) {
		for _, kind := range coverage.Kinds {
			if kind.State == events.Forbidden {
				t.Errorf("%s: %s", kind.Kind, kind.Reason)
			}
		}
	}
	bridge.Interrupt(t)
}

func TestChartEnforcesAndRecordsResources(t *testing.T) {
	r := install(t, "bridge.enforce=true", "bridge.recordResources=true")
	want(t, "the bridge's rights", r.verbs(), []string{"delete", "list watch", "list watch everything", "patch"})
	r.hub.Put(t, append(rollout("shop", 2), budget("shop", 1))...)
	r.worker()
	r.run("bridge")
	r.awaitCoverage("ConfigMap", events.Watching, 0)
	r.hub.Put(t, eviction("shop", 0))
	want(t, "the answer", r.awaitAnswer(bindingName("shop", 0)), executed)
	want(t, "the evicted bindings", r.evicted("shop", 2), []string{bindingName("shop", 0)})
}

func TestChartSealsAndNotifies(t *testing.T) {
	r := install(t, "archive.to=s3://audit/fleet", "archive.keep=2Gi", "archive.envSecret=bucket", "worker.notifySecret=receivers", "web.replicas=1", "web.behindProxy=true")
	for _, component := range []string{"bridge", "worker", "web"} {
		pod := r.pod(component)
		seals := slices.Contains(pod.Containers[0].Args, "--archive-to=s3://audit/fleet") && slices.Contains(pod.Containers[0].Args, "--keep=2Gi")
		notifies := slices.Contains(pod.Containers[0].Args, "--notify=/etc/fleetfold-notify/notify.yaml")
		want(t, "whether "+component+" notifies", notifies, component == "worker")
		want(t, "whether "+component+" has the receivers' secrets", strings.Contains(fmt.Sprint(pod.whole), "secretName:receivers"), notifies)
		want(t, "whether "+component+" seals", seals, component == "worker")
		want(t, "whether "+component+" has the bucket's credentials", strings.Contains(fmt.Sprint(pod.whole), "name:bucket"), component != "bridge")
	}
}

func TestChartPodsAreRestricted(t *testing.T) {
	r := install(t, "web.replicas=1", "web.tokenSecret=page", "nats.credentialsSecret=user", "nats.caSecret=tls", "nats.certificateSecret=tls",
		"image.pullSecrets={registry}", "nodeSelector.pool=system", "tolerations[0].operator=Exists", "podAnnotations.team=platform",
		"bridge.audit.tokenSecret=audit", "bridge.audit.certificateSecret=audit-tls")
	want(t, "what the audit Service leads to", r.hub.Kubectl(t, "", "get", "service", "audit-audit", "--namespace", chartNamespace,
		"-o", `jsonpath={.spec.selector.app\.kubernetes\.io/component} {.spec.ports[0].targetPort}`), "bridge audit")
	for _, component := range []string{"bridge", "worker", "web"} {
		pod := r.pod(component)
		if output, admitted := r.admit(pod); !admitted {
			t.Errorf("%s: %s", component, output)
		}
		want(t, "whether "+component+" has the hub's credentials", *pod.AutomountServiceAccountToken, component == "bridge")
		container := pod.Containers[0]
		want(t, "whether "+component+" takes audit events", slices.Contains(container.Args, "--audit-listen=:8443"), component == "bridge")
		want(t, "the files of "+component, len(pod.Volumes[1].Projected.Sources), 4)
		for _, source := range pod.Volumes[1].Projected.Sources {
			file := "=" + container.VolumeMounts[1].MountPath + "/" + source.Secret.Items[0].Path
			if !slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasSuffix(arg, file) }) {
				t.Errorf("no argument of %s ends in %s", component, file)
			}
		}
	}
	lax := r.pod("bridge")
	delete(lax.whole, "securityContext")
	if output, admitted := r.admit(lax); admitted || !strings.Contains(output, "PodSecurity") {
		t.Errorf("the namespace does not enforce the profile: %s", output)
	}
}

func TestChartTakesAnyReleaseNameAndPodSettings(t *testing.T) {
	r := install(t, "enabled=false", "web.replicas=1")
	want(t, "what a chart that is switched off installs", strings.TrimSpace(testhub.Output(t, r.helm("get", "manifest", "audit"))), "")

	testhub.Output(t, r.helm("install", "1.audit", chart, "--set", "nats.url=nats://n,web.replicas=1,web.behindProxy=true,"+
		`podLabels.team=platform,podLabels.app\.kubernetes\.io/name=other,extraEnv[0].name=TZ,extraEnv[0].value=UTC,`+
		"affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=zone"))
	uninstall := r.helm("uninstall", "1.audit")
	t.Cleanup(func() { testhub.Output(t, uninstall) })
	get := func(kind, name, path string) string {
		return r.hub.Kubectl(t, "", "get", kind, name, "--namespace", chartNamespace, "-o", "jsonpath="+path)
	}
	want(t, "whose pods the Service selects", get("service", "r1-audit-web", `{.spec.selector.app\.kubernetes\.io/instance}`), "1.audit")
	want(t, "a pod's settings", get("deployment", "1.audit-worker", `{range .spec.template}{.metadata.labels.team} {.metadata.labels.app\.kubernetes\.io/name} `+
		`{.spec.containers[0].env[1].value} {.spec.affinity..topologyKey}{end}`), "platform fleetfold UTC zone")
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, cause := range map[string]string{ //nolint:gosec // The password is there to be refused.
		"hub=prod":                                     "nats.url",
		"nats.url=nats://n,nats.urlSecret=url":         "nats.url",
		"nats.url=nats://user:password@n":              "url",
		"nats.url=nats://n,hub=Prod":                   "hub",
		"nats.url=nats://n,bridge.enforced=true":       "enforced",
		"nats.url=nats://n,bridge.enforce=please":      "enforce",
		"nats.url=nats://n,archive.to=/folder":         "archive",
		"nats.url=nats://n,bridge.audit.tokenSecret=a": "certificateSecret",
		"nats.url=nats://n,web.replicas=1":             "web.tokenSecret",
	} {
		output, err := helm(t, "template", chart, "--set", values).CombinedOutput()
		if err == nil || !strings.Contains(string(output), cause) {
			t.Errorf("with %s, helm does not complain of %s:\n%s", values, cause, output)
		}
	}
}

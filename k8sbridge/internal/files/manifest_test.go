package files

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
)

func TestSanitise(t *testing.T) {
	const revised = `{metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}}`
	for _, test := range []struct {
		name, object, want string
		rules              events.RuleSet
	}{
		{
			name: "what the hub assigned goes",
			object: `{status: {a: 1}, spec: {status: b}, metadata: {name: a, uid: u, resourceVersion: "1", generation: 2, selfLink: /a,
				creationTimestamp: t, deletionTimestamp: t, deletionGracePeriodSeconds: 0, managedFields: [{}], ownerReferences: [{}],
				finalizers: [f], labels: {}, annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}}`,
			want: `{spec: {status: b}, metadata: {name: a, deletionGracePeriodSeconds: 0, finalizers: [f], labels: {}}}`,
		},
		{name: "KubeFleet drops the revision", rules: events.KubeFleet03, object: revised, want: `{metadata: {}}`},
		{name: "Fleet keeps the revision", rules: events.Fleet014, object: revised, want: revised},
		{
			name: "a Service loses its addresses and node ports",
			object: `{apiVersion: v1, kind: Service, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], healthCheckNodePort: 1,
				ports: [{port: 80, nodePort: 30080}, odd]}}`,
			want: `{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}, odd]}}`,
		},
		{name: "a headless Service stays headless", object: `{apiVersion: v1, kind: Service, spec: {clusterIP: None, clusterIPs: [None]}}`},
		{name: "clusterIPs alone stay", object: `{apiVersion: v1, kind: Service, spec: {clusterIPs: [10.0.0.1]}}`},
		{name: "a Service of another group is not special", object: `{apiVersion: example.com/v1, kind: Service, spec: {clusterIP: 10.0.0.1}}`},
		{
			name: "a Job loses its generated selector",
			object: `{apiVersion: batch/v1, kind: Job, metadata: {labels: {controller-uid: u}}, spec: {
				selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}},
				template: {metadata: {creationTimestamp: null, labels: {controller-uid: u, app: a}}}}}`,
			want: `{apiVersion: batch/v1, kind: Job, metadata: {labels: {controller-uid: u}}, spec: {
				selector: {matchLabels: {}}, template: {metadata: {labels: {app: a}}}}}`,
		},
		{name: "a manual selector stays", object: `{apiVersion: batch/v1, kind: Job, spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}}}`},
		{name: "fields of the wrong type stay", object: `{apiVersion: batch/v1, kind: Job, metadata: 1, spec: {manualSelector: {}, selector: [], template: x}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			parse := func(text string) (object map[string]any) {
				if err := yaml.Unmarshal([]byte(text), &object); err != nil {
					t.Fatal(err)
				}
				return object
			}
			if test.want == "" {
				test.want = test.object
			}
			object := parse(test.object)
			if got, want := sanitise(object, test.rules), parse(test.want); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
			if !reflect.DeepEqual(object, parse(test.object)) {
				t.Errorf("the argument became %v", object)
			}
		})
	}
}

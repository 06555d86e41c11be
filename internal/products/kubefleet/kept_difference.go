package kubefleet

import (
	"regexp"
	"strings"
)

const (
	// podSpec is where a Pod, a workload and a CronJob have theirs.
	podSpec   = `(/spec/jobTemplate)?(/spec/template)?/spec`
	container = podSpec + `/(containers|initContainers)/\d+`
)

// harmlessPaths are the places in a propagated resource whose drifts and diffs keep their values.
// Any kind may wrap a Secret, so the resource's kind plays no part, and each path is matched whole.
var harmlessPaths = []string{
	`/metadata/labels/[^/]+`,
	`/spec/template/metadata/labels/[^/]+`,
	`/spec/(replicas|minReplicas|maxReplicas|minAvailable|maxUnavailable|parallelism|completions)`,
	`/spec/(paused|suspend|minReadySeconds|progressDeadlineSeconds|revisionHistoryLimit)`,
	`/spec/(strategy|updateStrategy)/(type|rollingUpdate/(maxSurge|maxUnavailable|partition))`,
	`/spec/(type|storageClassName|ingressClassName|resources/requests/storage)`,
	`/spec/ports/\d+/(port|targetPort|nodePort|protocol)`,
	podSpec + `/(serviceAccountName|priorityClassName|restartPolicy|terminationGracePeriodSeconds|hostNetwork)`,
	container + `/(image|imagePullPolicy|ports/\d+/containerPort)`,
	container + `/resources/(limits|requests)/(cpu|memory|ephemeral-storage)`,
	container + `/securityContext/(privileged|allowPrivilegeEscalation|readOnlyRootFilesystem|runAsNonRoot|runAsUser)`,
}

var (
	harmlessPath = regexp.MustCompile(`^(` + strings.Join(harmlessPaths, "|") + `)$`)
	// oneWord fits a number, a quantity, a label and an image. It does not fit a printed mapping or
	// list, which a custom kind may have at any path.
	oneWord = regexp.MustCompile(`^[\w./:@+%-]*$`)
)

// mayKeepValues reports whether a drift or a diff is known to show no secret. It also lets through a
// value that is no string, which makes its binding malformed, so that none of the binding is kept.
func mayKeepValues(difference map[string]any) bool {
	words := true
	for _, field := range [...]string{"valueInHub", "valueInMember"} {
		text, isText := difference[field].(string)
		if !isText && difference[field] != nil {
			return true
		}
		words = words && oneWord.MatchString(text)
	}
	path, _ := difference["path"].(string)
	return words && harmlessPath.MatchString(path)
}

package k8sbridge

import "github.com/fleetfold/fleetfold/k8sbridge/internal/files"

type (
	// ReadOptions say how files are read.
	ReadOptions = files.ReadOptions
	// Input is the checked and trimmed content of some files. Its Import method appends it to a log,
	// Evaluate and EvaluateWith turn it into facts in memory, and Objects gives its manifests.
	Input = files.Input
	// An InputError says what is wrong with a file, and where.
	InputError = files.InputError
	// ImportOptions say how input joins a log.
	ImportOptions = files.ImportOptions
	// ImportResult says what an import did.
	ImportResult = files.ImportResult
	// EvaluateOptions give the settings, the time at which the log ends, and whether the listing holds every kind.
	EvaluateOptions = files.EvaluateOptions
	// An Evaluation is what evaluating an input finds beyond its facts: its [Omissions], and the
	// payloads from which AddManifests gives each resource selection in a result its sanitised manifests.
	Evaluation = files.Evaluation
	// Omissions are what an answer from files does not take into account: unseen kinds, other kinds and skipped files.
	Omissions = files.Omissions
	// PassedOver describes the input's objects of one kind that no rule reads.
	PassedOver = files.PassedOver
)

// ReadFiles reads manifests, kubectl dumps and watch recordings, from files or folders of them. It
// returns an [*InputError] for the first thing that is not valid. A file in a folder that does not
// hold Kubernetes objects is skipped, with a warning.
func ReadFiles(paths []string, options ReadOptions) (*Input, error) {
	return files.ReadFiles(paths, options)
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/signer"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay/archive"
)

// auditFlags give the checkpoints that an auditor has kept, and the keys that may have signed them.
type auditFlags struct {
	keySources, paths []string

	keys  []signed.PublicKey
	kept  checkpointChecks
	audit *signed.Audit
}

func (f *auditFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.keySources, "key", nil, "a `public key` that may have signed, or a file of them; may be repeated")
	cmd.Flags().StringArrayVar(&f.paths, "checkpoint", nil, "a signed checkpoint `file` kept from earlier, or a folder of them; may be repeated")
}

// load reads the keys and the checkpoints.
func (f *auditFlags) load() (err error) {
	if f.keys, err = signed.PublicKeys(f.keySources); err != nil {
		return err
	}
	for _, path := range f.paths {
		files, err := checkpointFiles(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			text, err := signed.ReadFile(file)
			if err == nil {
				err = f.keep(file, text)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func checkpointFiles(path string) (files []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == signer.Extension {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no file that ends in %s: name one hub's folder", path, signer.Extension)
	}
	return files, err
}

// keep adds a checkpoint. A bad signature is a finding, and no error.
func (f *auditFlags) keep(name, text string) error {
	checkpoint, err := signed.Open(text, f.keys)
	switch {
	case err == nil:
		f.kept = append(f.kept, checkpointCheck{
			File: name, Origin: fmt.Sprint(checkpoint.Origin), Fact: checkpoint.Fact(), Signers: checkpoint.Signers, checkpoint: checkpoint,
		})
	case errors.Is(err, signed.ErrNotSigned):
		f.kept = append(f.kept, checkpointCheck{File: name, Problem: err.Error()})
	default:
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// follow has a verification show the log to the audit.
func (f *auditFlags) follow(options *archive.VerifyOptions) {
	if len(f.kept) == 0 {
		return
	}
	var checkpoints []signed.Checkpoint
	for _, kept := range f.kept {
		checkpoints = append(checkpoints, kept.checkpoint)
	}
	f.audit = signed.NewAudit(checkpoints...)
	options.Base, options.Fact = f.audit.Base, f.audit.Fact
}

// conclude judges each checkpoint, once the verification has ended.
func (f *auditFlags) conclude(report archive.Report) checkpointChecks {
	for i := range f.kept {
		check := &f.kept[i]
		if report.Fault != nil {
			check.Problem = cmp.Or(check.Problem, "the log does not verify")
		}
		if check.Problem != "" {
			continue
		}
		if err := f.audit.Check(check.checkpoint); err != nil {
			check.Problem = err.Error()
		} else {
			check.Proved = true
		}
	}
	return f.kept
}

// A checkpointCheck says whether a log is proved to extend a checkpoint.
type checkpointCheck struct {
	File    string   `json:"file"`
	Proved  bool     `json:"proved"`
	Origin  string   `json:"origin,omitempty"`
	Fact    uint64   `json:"fact,omitzero"`
	Signers []string `json:"signers,omitempty"`
	Problem string   `json:"problem,omitempty"`

	checkpoint signed.Checkpoint
}

type checkpointChecks []checkpointCheck

func (c checkpointChecks) fault() error {
	if i := slices.IndexFunc(c, func(check checkpointCheck) bool { return !check.Proved }); i >= 0 {
		return fmt.Errorf("the log is not proved to extend the checkpoint %s: %s", c[i].File, c[i].Problem)
	}
	return nil
}

// newest returns the proved checkpoint that vouches for most, and how many are proved.
func (c checkpointChecks) newest() (newest checkpointCheck, proved int) {
	for _, check := range c {
		if check.Proved {
			proved++
		}
		if check.Proved && check.Fact > newest.Fact {
			newest = check
		}
	}
	return newest, proved
}

// unsignedBase reports whether the checkpoints all precede the fact that commits a pruned log to its base.
func (c checkpointChecks) unsignedBase(report archive.Report) bool {
	newest, proved := c.newest()
	return proved > 0 && report.Pruned != nil && newest.Fact < report.Pruned.Fact
}

func (c checkpointChecks) describe(say noter, report archive.Report) {
	newest, proved := c.newest()
	if proved > 0 {
		say("The log extends the checkpoint %s, signed by %s: it is unchanged up to fact %d of %d.",
			newest.File, strings.Join(newest.Signers, " and "), newest.Fact, report.Head.Sequence)
	}
	if proved > 1 {
		say("Other checkpoints that it extends: %d.", proved-1)
	}
	if origin := newest.checkpoint.Origin; origin.Fork != "" {
		say("The checkpoint is of a restored or repaired copy, %s. Only a checkpoint of the original shows what the two share.", origin)
	}
	if c.unsignedBase(report) {
		say("Not vouched for: the base, which fact %d brought in. Check a later checkpoint too.", report.Pruned.Fact)
	}
	for _, check := range c {
		if !check.Proved {
			say("Not proved to extend %s: %s.", check.File, check.Problem)
		}
	}
}

// Dist builds the release archives and their checksums. "make dist" runs it from the repository's root.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	version := flag.String("version", "", "the release's `name`, such as v1.2.3")
	out := flag.String("out", "dist", "the `folder` to write to")
	flag.Parse()
	if err := release(context.Background(), *version, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// versionPattern keeps a version fit for a file's name and for the linker's command line.
var versionPattern = regexp.MustCompile(`^\w[\w.+-]*$`)

func release(ctx context.Context, version, out string, platforms []string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("%q is not a version: give one such as v1.2.3", version)
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		name, archive, err := build(ctx, version, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := publish(filepath.Join(out, name), archive); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return publish(filepath.Join(out, "SHA256SUMS"), sums)
}

func build(ctx context.Context, version, platform string) (name string, archive []byte, err error) {
	system, architecture, ok := strings.Cut(platform, "/")
	if !ok {
		return "", nil, fmt.Errorf("write a platform as OS/ARCH, such as %q", "linux/amd64")
	}
	program, extension, pack := "fleetfold", ".tar.gz", packTar
	if system == "windows" {
		program, extension, pack = "fleetfold.exe", ".zip", packZip
	}
	scratch, err := os.MkdirTemp("", "fleetfold-dist-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(scratch)
	program = filepath.Join(scratch, program)

	compile := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", program, "./cmd/fleetfold")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	compile.Stderr = os.Stderr
	if err := compile.Run(); err != nil {
		return "", nil, err
	}
	folder := strings.Join([]string{"fleetfold", version, system, architecture}, "_")
	members := []member{{source: program, mode: 0o755}, {source: "LICENSE", mode: 0o644}}
	for i, m := range members {
		members[i].name = folder + "/" + filepath.Base(m.source)
		if members[i].content, err = os.ReadFile(m.source); err != nil {
			return "", nil, err
		}
	}
	archive, err = pack(members)
	return folder + extension, archive, err
}

func publish(path string, content []byte) error {
	fmt.Println(path)
	return os.WriteFile(path, content, 0o644) //nolint:gosec // A release is public.
}

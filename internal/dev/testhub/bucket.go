//go:build unix

package testhub

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// BucketName is that of a [Bucket].
const BucketName = "audit"

// A Bucket is one in a real S3-compatible server on loopback, which runs until the test ends.
type Bucket struct {
	Client *minio.Client
	// Secret is the key that goes with the environment.
	Secret       string
	dir, address string
	server       *Process
}

const bucketUser = "fleetfold"

// StartBucket makes one with an object lock, as an auditor would want.
func StartBucket(t testing.TB) *Bucket {
	t.Helper()
	b := &Bucket{Secret: rand.Text(), dir: t.TempDir(), address: fmt.Sprint("127.0.0.1:", FreePorts(t, 1)[0])}
	b.Client = logtest.Must(minio.New(b.address, &minio.Options{Creds: credentials.NewStaticV4(bucketUser, b.Secret, ""), MaxRetries: 1}))(t)
	b.Start(t)
	t.Cleanup(b.Kill)
	logtest.Check(t, b.Client.MakeBucket(t.Context(), BucketName, minio.MakeBucketOptions{ObjectLocking: true}))
	return b
}

// Start brings the server back after [Bucket.Kill].
func (b *Bucket) Start(t testing.TB) {
	t.Helper()
	command := exec.Command(Program(t, "minio", "minio-server"), "server", "--quiet", "--address", b.address, b.dir+"/data") //nolint:noctx // Kill ends it.
	command.Env = []string{"HOME=" + b.dir, "MINIO_ROOT_USER=" + bucketUser, "MINIO_ROOT_PASSWORD=" + b.Secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	b.server = Run(t, command)
	logtest.Eventually(t, "the S3 server answers", func() bool {
		b.server.MustRun(t)
		_, err := b.Client.ListBuckets(t.Context())
		return err == nil
	})
}

// Kill ends the server as kill -9 does.
func (b *Bucket) Kill() { b.server.Kill() }

// Env returns the variables that lead a command to this server, and to no other source of credentials.
func (b *Bucket) Env() []string {
	return []string{"AWS_ENDPOINT_URL=http://" + b.address, "AWS_ACCESS_KEY_ID=" + bucketUser, "AWS_SECRET_ACCESS_KEY=" + b.Secret}
}

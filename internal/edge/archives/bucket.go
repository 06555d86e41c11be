package archives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	scheme = "s3://"
	// A server that has stopped answering must show as a fault, and not hold a question or a seal for good.
	readTimeout, putTimeout = time.Minute, 30 * time.Minute
	attempts                = 3
)

// A bucket's place is recorded in the log. So it names neither the server nor any credentials, which come from
// the variables that AWS's own tools read, and no log can send a reader elsewhere.
type bucket struct {
	client       minio.Core
	name, prefix string
}

func openBucket(address string) (*bucket, error) {
	name, prefix, _ := strings.Cut(address, "/")
	b := &bucket{name: name, prefix: strings.Trim(prefix, "/")}
	if strings.ContainsAny(name, "@:") || strings.ContainsAny(address, "?#") {
		return nil, errors.New("give only s3://BUCKET/PREFIX, the server in AWS_ENDPOINT_URL, and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, err
	}
	if b.prefix != "" && !fs.ValidPath(b.prefix) {
		return nil, fmt.Errorf("the prefix %q has an empty part, or one of dots", b.prefix)
	}
	server, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.User != nil || strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be https://HOST or http://HOST, with or without a port")
	}
	b.client.Client, err = minio.New(server.Host, &minio.Options{
		Secure: server.Scheme == "https", Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: attempts,
		Creds: credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{}}),
	})
	return b, err
}

func (b *bucket) Place() string { return scheme + path.Join(b.name, b.prefix) }

func (b *bucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	// A bucket with an object lock takes nothing without a checksum.
	_, err := b.client.Client.PutObject(ctx, b.name, path.Join(b.prefix, name), content, content.Size(), minio.PutObjectOptions{SendContentMd5: true})
	return err
}

func (b *bucket) ReadAt(ctx context.Context, name string, part []byte, offset int64) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(part))-1); err != nil {
		return err
	}
	body, object, _, err := b.client.GetObject(ctx, b.name, path.Join(b.prefix, name), options)
	switch code := minio.ToErrorResponse(err).Code; {
	case code == minio.NoSuchKey:
		return fs.ErrNotExist
	case code == minio.InvalidRange:
		return io.ErrUnexpectedEOF
	case err != nil:
		return err
	}
	defer body.Close()
	if 0 <= object.Size && object.Size < int64(len(part)) {
		return io.ErrUnexpectedEOF
	}
	if _, err := io.ReadFull(body, part); err != nil {
		// This is the connection's fault, and must not pass for the file's.
		return errors.New("the transfer broke off: " + err.Error())
	}
	return nil
}

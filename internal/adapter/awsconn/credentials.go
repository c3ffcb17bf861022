package awsconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// watchedCredentials remembers the credentials in use, since AWS quotes the
// session token back when a signature does not match.
type watchedCredentials struct {
	provider aws.CredentialsProvider
	last     atomic.Pointer[aws.Credentials]
}

// A credentialError means that no credentials could be loaded.
type credentialError struct{ cause error }

func (e credentialError) Error() string { return fmt.Sprintf("no AWS credentials (%v)", e.cause) }
func (e credentialError) Unwrap() error { return e.cause }

func (w *watchedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := w.provider.Retrieve(ctx)
	if err == nil {
		w.last.Store(&credentials)
		return credentials, nil
	}
	// The SDK would quote the whole output, keys and all.
	if _, fromProcess := errors.AsType[*processcreds.ProviderError](err); fromProcess && strings.Contains(err.Error(), "parse failed") {
		err = errors.New("the profile's credential_process did not print valid JSON")
	}
	return aws.Credentials{}, credentialError{err}
}

func (w *watchedCredentials) secrets() []string {
	last := w.last.Load()
	if last == nil {
		return nil
	}
	var secrets []string
	for _, value := range []string{last.SessionToken, last.SecretAccessKey, last.AccessKeyID} {
		// Hiding an emulator's "x" or "test" would only garble the message.
		const shortestRealKey = 8
		if len(value) >= shortestRealKey {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

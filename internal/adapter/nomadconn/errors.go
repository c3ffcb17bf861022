package nomadconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/setting/secret"
)

// A Refusal is a reply other than 200.
type Refusal struct {
	Status int
	// Message is the start of the reply, on one line and with no secret.
	Message string
	advice  string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("Nomad answered %d (%s)%s", r.Status, r.Message, r.advice)
}

// HasStatus reports whether err is a Refusal with the given HTTP status.
func HasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Status == status
}

func explain(err error, to endpoint, token string) error {
	if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		message := strings.Join(strings.Fields(secret.ScrubText(reply.Body(), token, to.password)), " ")
		if message == "" {
			message = http.StatusText(reply.StatusCode())
		}
		return &Refusal{reply.StatusCode(), fmt.Sprintf("%.200s", message), adviceFor(reply.StatusCode(), token)}
	}

	failed, unanswered := errors.AsType[*url.Error](err)
	if unanswered {
		err = failed.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		err = fmt.Errorf("no answer in time from Nomad at %s: %w", to.address, err)
	case untrusted:
		err = fmt.Errorf("cannot trust Nomad at %s: %w: check tls.ca_file and tls.server_name", to.address, err)
	case unanswered:
		err = fmt.Errorf("cannot reach Nomad at %s: %w: check address or NOMAD_ADDR, and that the agent is running", to.address, err)
	default:
		err = fmt.Errorf("cannot read the reply from %s: %w: check that this is Nomad's HTTP address", to.address, err)
	}
	return secret.Scrub(err, token, to.password)
}

func adviceFor(status int, token string) string {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case denied && token == "":
		return ": set token, token_file or NOMAD_TOKEN"
	case denied:
		return ": check that the token is current and has the policy in docs/targets/nomad.md"
	case status == http.StatusTooManyRequests:
		return ": this host has too many connections to the agent; see its limits.http_max_conns_per_client"
	case status/100 == 3:
		return ": redirects are not followed, so set address to the agent itself"
	default:
		return ""
	}
}

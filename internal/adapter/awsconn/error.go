package awsconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	maxCauseRunes = 400
	// leftOut is what the SDK puts for a code or message that the reply lacks.
	leftOut = "UnknownError"
	// codeForbidden stands for CloudWatch's refusal of one metric, inside a successful reply.
	codeForbidden = "MetricForbidden"
)

// An Error is a failed call. Its text holds no secret and no request id,
// so the same failure reads the same each time.
type Error struct {
	// Code is AWS's name for the failure, or "" if AWS gave none.
	Code string

	status int
	text   string
	cause  error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// Code returns AWS's name for the failure in err, if there is one.
func Code(err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return ""
}

// Throttled reports whether err means that calls are coming too fast.
func Throttled(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	_, listed := retry.DefaultThrottleErrorCodes[Code(err)]
	return listed || ok && failure.status == http.StatusTooManyRequests
}

// wasClosed reports whether the connection closed before the whole reply had come.
func wasClosed(err error) bool {
	closings := []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(closings, func(closing error) bool { return errors.Is(err, closing) }) ||
		err != nil && strings.Contains(err.Error(), "server closed idle connection") // net/http does not export this one
}

// Denied reports whether err means that IAM does not allow the call.
func Denied(err error) bool {
	return strings.HasPrefix(Code(err), "AccessDenied") || Code(err) == codeForbidden
}

func (e *Error) badCredentials() bool {
	switch e.Code {
	case "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "InvalidSecurity",
		"InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException":
		return true
	case "":
		_, missing := errors.AsType[credentialError](e.cause)
		return missing || e.status == http.StatusUnauthorized || e.status == http.StatusForbidden
	}
	return false
}

func newError(action string, err error, secrets []string) *Error {
	e := &Error{cause: err}
	cause, hint := e.classify()
	switch {
	case Throttled(e):
		hint = "AWS is throttling this account: if it lasts, poll less often or ask AWS for a higher limit"
	case Denied(e):
		hint = "allow " + action + " in qscaled's IAM policy"
	case e.badCredentials():
		hint = "check the AWS_* variables, the profile or the role"
	}
	cause = strings.Join(strings.Fields(secret.ScrubText(cause, secrets...)), " ")
	if runes := []rune(cause); len(runes) > maxCauseRunes {
		cause = string(runes[:maxCauseRunes]) + "..."
	}
	e.text = action + ": " + strings.TrimSuffix(cause, ".")
	if hint != "" {
		e.text += "; " + hint
	}
	return e
}

// classify fills in the code and status, and finds the part of the SDK's error worth reading.
func (e *Error) classify() (cause, hint string) {
	const checkEndpoint = "check region, endpoint and the network"
	if missing, ok := errors.AsType[credentialError](e.cause); ok {
		return missing.Error(), ""
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](e.cause); ok {
		e.status = reply.HTTPStatusCode()
	}
	if api, ok := errors.AsType[smithy.APIError](e.cause); ok && api.ErrorCode() != "" && api.ErrorCode() != leftOut {
		e.Code = api.ErrorCode()
		if message := api.ErrorMessage(); message != "" && message != leftOut {
			return e.Code + ": " + message, ""
		}
		return e.Code, ""
	}
	for _, crowded := range []error{fair.ErrBusy, fair.ErrTakenBack} {
		if errors.Is(e.cause, crowded) {
			return "no answer in time: " + crowded.Error(), checkEndpoint
		}
	}
	if errors.Is(e.cause, context.DeadlineExceeded) {
		return "no answer in time", checkEndpoint
	}
	if errors.Is(e.cause, connect.ErrReplyTooLarge) {
		return connect.ErrReplyTooLarge.Error(), checkEndpoint
	}
	if network, ok := errors.AsType[*net.OpError](e.cause); ok && network.Source != nil {
		return fmt.Sprintf("%v: %v", network.Addr, network.Err), checkEndpoint // without the local port
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](e.cause); ok {
		return send.Err.Error(), checkEndpoint
	}
	if e.status != 0 {
		return fmt.Sprintf("got HTTP %d with no readable AWS reply", e.status), checkEndpoint
	}
	return e.cause.Error(), ""
}

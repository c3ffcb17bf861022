// Package awsconn sets up AWS SDK clients the same way for every part that calls AWS.
package awsconn

import (
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
)

// Settings says where to reach AWS. What it leaves empty comes from AWS_* variables and
// the shared files, as for the AWS CLI. It is comparable, so it can be a connect.Shared key.
type Settings struct {
	Region   string
	Endpoint string
	// DefaultEndpoint replaces AWS's own address when neither Endpoint nor the environment gives one.
	DefaultEndpoint string
	TLS             connect.TLS
}

var regionName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

var availabilityZone = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+[a-z]$`)

// Check records the mistakes under the keys region, endpoint and tls.
func (s Settings) Check(problems *setting.Problems) {
	switch {
	case availabilityZone.MatchString(s.Region):
		problems.Add("region", "%q is an availability zone: write %q", s.Region, s.Region[:len(s.Region)-1])
	case s.Region != "" && !regionName.MatchString(s.Region):
		problems.Add("region", "%q is not a region's code, such as eu-west-1", s.Region)
	}
	if s.Endpoint != "" {
		endpoint, err := connect.ParseURL(s.Endpoint, "https", "http")
		problems.Nest("endpoint", err)
		if err == nil && (endpoint.User != nil || endpoint.RawQuery != "") {
			problems.Add("endpoint", "must hold no credentials or query: AWS keys come from AWS_* variables, a profile or a role")
		}
	}
	problems.Nest("tls", s.TLS.Validate())
}

// CleanEndpoint gives the spellings of one endpoint the same form.
func CleanEndpoint(endpoint string) string {
	return strings.TrimRight(strings.TrimSpace(endpoint), "/")
}

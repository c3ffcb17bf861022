package starter

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/prose"
)

// A Source says how to recognise one type of queue from its URL, and which keys to write for it.
type Source struct {
	Type    string
	Schemes []string
	// Respell, if set, rewrites the other spellings of a URL that the source takes.
	Respell func(url string) string
	// Ports gives the scheme that is served on each of its usual ports.
	Ports map[string]string
	// Matches, if set, recognises an HTTP URL that is not on one of those ports.
	Matches func(*url.URL) bool
	// HostList says that its URL is SCHEME://HOST,HOST/QUEUE, which net/url cannot parse.
	HostList bool
	// Example, if any, is shown when the URL is asked for.
	Example string
	// Layouts are offered as completions of --layout.
	Layouts []string
	// Write sets every key but `type`.
	Write func(*Form)
}

func (s Source) recognises(address *url.URL) bool {
	onItsPort := strings.HasPrefix(s.Ports[address.Port()], "http")
	return slices.Contains(s.Schemes, address.Scheme) ||
		strings.HasPrefix(address.Scheme, "http") && (onItsPort || s.Matches != nil && s.Matches(address))
}

func (a Adapters) writeSource(f *Form) {
	examples := collect(a.Sources, func(s Source) string { return s.Example })
	question := "the queue's URL, such as " + prose.List(examples, "or")
	f.askUntilValid(&f.URL, "url", "the queue's URL", question, func(answer string) error { return a.parseURL(f, answer) })
	if f.err != nil {
		return
	}
	for _, s := range a.Sources {
		if strings.EqualFold(f.SourceType, s.Type) || f.SourceType == "" && s.recognises(f.Address) {
			f.Set("type", s.Type)
			s.Write(f)
			return
		}
	}
	f.err = fmt.Errorf("--type must be %s", prose.List(collect(a.Sources, func(s Source) string { return s.Type }), "or"))
}

// bareAddress leaves no room for a login, so a match is safe to print.
var bareAddress = regexp.MustCompile(`^(?:localhost|[\w.-]+:(\d{2,5}))(?:/\d+)?$`)

// parseURL sets the form's Address, and explains the mistakes that people often make.
func (a Adapters) parseURL(f *Form, answer string) (err error) {
	if _, _, isTarget := a.findTarget(answer); isTarget {
		return fmt.Errorf("names the workers instead: the queue comes first, as in `qscaled init %s %s`", a.Sources[0].Example, a.Targets[0].shortForm())
	}
	var schemes []string
	bare, likelyScheme := bareAddress.FindStringSubmatch(answer), a.Sources[0].Schemes[0]
	for _, s := range a.Sources {
		if s.Respell != nil {
			answer = s.Respell(answer)
		}
		if scheme, rest, found := strings.Cut(answer, "://"); found && s.HostList && slices.Contains(s.Schemes, scheme) {
			hosts, queue, _ := strings.Cut(rest, "/")
			f.Address, f.Queue = &url.URL{Scheme: scheme, Host: hosts}, cmp.Or(f.Queue, queue)
			return nil
		}
		if schemes = append(schemes, s.Schemes...); bare != nil {
			likelyScheme = cmp.Or(s.Ports[bare[1]], likelyScheme)
		}
	}
	if bare != nil {
		return fmt.Errorf("must start with the kind of queue, as in %s://%s", likelyScheme, answer)
	}
	f.Address, err = connect.ParseURL(answer, schemes...)
	return err
}

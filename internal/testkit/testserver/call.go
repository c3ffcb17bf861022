package testserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// call makes a request on a connection of its own. Any status but 2xx is an error, which still comes with the body.
func call(method, url, body string, header http.Header) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header, request.Close = header, true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, reply)
	}
	return string(reply), err
}

func get(url string) (string, error) { return call(http.MethodGet, url, "", nil) }

func getJSON[T any](url string) (reply T, err error) {
	body, err := get(url)
	if err == nil {
		err = json.Unmarshal([]byte(body), &reply)
	}
	return reply, err
}

func printed(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s%s", cmd.Args, err, text, &complaint)
	}
	return strings.TrimSpace(string(text)), nil
}

func mustPrint(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	text, err := printed(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

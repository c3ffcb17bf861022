// Command notices gathers the licences of everything that is linked into a binary.
// Run it in the module that the binary was built from:
//
//	go run ./packaging/notices BINARY OUTPUT
package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

const preamble = `This program includes the software listed below. Each part stays under its own licence.

A name with a version is a Go module, used unchanged. To get its source, run:

    go mod download -json NAME@VERSION
`

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: notices BINARY OUTPUT")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func run(binary, output string) error {
	components, err := linkedInto(binary)
	if err != nil {
		return err
	}
	var notices []notice
	for _, c := range components {
		found, err := c.notices()
		if err != nil {
			return err
		}
		notices = append(notices, found...)
	}
	return os.WriteFile(output, format(notices), 0o644)
}

// format prints each text once, below the names of all the files that hold it.
func format(notices []notice) []byte {
	var texts []string
	holders := map[string][]string{}
	for _, n := range notices {
		if holders[n.text] == nil {
			texts = append(texts, n.text)
		}
		holders[n.text] = append(holders[n.text], n.component+": "+n.file)
	}
	out, rule := bytes.NewBufferString(preamble), strings.Repeat("=", 80)
	for _, text := range texts {
		fmt.Fprintf(out, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(holders[text], "\n"), text)
	}
	return out.Bytes()
}

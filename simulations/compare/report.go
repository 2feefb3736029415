//go:build linux

package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A table is the result of a study.
type table struct {
	title string
	head  []string
	rows  [][]string
}

func (t *table) add(name string, runs int, cells ...string) {
	if runs == 0 {
		cells = append([]string{"not measured"}, make([]string, len(cells)-1)...)
	}
	t.rows = append(t.rows, append([]string{name}, cells...))
}

func (t table) markdown() string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	text := line(t.head) + "|---|" + strings.Repeat("--:|", len(t.head)-1) + "\n"
	for _, row := range t.rows {
		text += line(row)
	}
	return text
}

// markOf is the line of a page after which a study's table stands.
func markOf(study string) string { return "<!-- " + study + " -->\n" }

func tableOf(study string) *regexp.Regexp { return regexp.MustCompile(markOf(study) + `(\|.*\n)*`) }

// publish replaces a page's tables with the results, and draws the page's chart again.
func publish(path string, results map[string]table) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for study, t := range results {
		if !tableOf(study).Match(page) {
			return fmt.Errorf("%s has no line %q", path, markOf(study))
		}
		page = tableOf(study).ReplaceAllLiteral(page, []byte(markOf(study)+t.markdown()))
	}
	if err := os.WriteFile(path, page, 0o644); err != nil {
		return err
	}
	return chart(strings.TrimSuffix(path, ".md")+".svg", string(page))
}

//go:build external

package convert_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/tidegate/tidegate/rules/convert"
)

// TestExternalSamples imports other people's configurations, which are kept beside the repository
// in a folder for each gateway.
func TestExternalSamples(t *testing.T) {
	samples := os.DirFS("../../../shared/configs")
	if _, err := fs.Stat(samples, "."); err != nil {
		t.Skip("there are no samples:", err)
	}
	for _, g := range convert.Gateways() {
		names, _ := fs.Glob(samples, g.Name+"/*")
		if len(names) == 0 {
			t.Errorf("there is no sample of %s", g.Name)
		}
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				result, err := g.Import(convert.Input{FS: samples, Names: []string{name}})
				if err != nil {
					t.Fatal(err)
				}
				if set := checkResult(t, result); len(set.Rules) == 0 {
					t.Errorf("no rule came of it:\n%s", result.Source)
				}
			})
		}
	}
}

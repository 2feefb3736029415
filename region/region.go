// Package region defines region names, which override applies where, and the distances between regions.
package region

import (
	"fmt"
	"strings"
)

// MaxName is the length of the longest region name.
const MaxName = 63

// Check reports whether name can name a region: words of lower-case letters and digits, joined by hyphens.
func Check(name string) error {
	if name == "" || len(name) > MaxName {
		return fmt.Errorf("a region name has 1 to %d characters, not %d", MaxName, len(name))
	}
	for word := range strings.SplitSeq(name, "-") {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return fmt.Errorf("region name %q must be lower-case letters and digits joined by hyphens, like eu-west-1", name)
		}
	}
	return nil
}

// Covers reports whether an override applies in a region: eu covers eu and eu-west-1, but not europe.
func Covers(override, region string) bool {
	rest, ok := strings.CutPrefix(region, override)
	return ok && override != "" && (rest == "" || rest[0] == '-')
}

// Closest returns the most specific of the overrides that cover region.
func Closest(overrides []string, region string) (closest string, ok bool) {
	for _, override := range overrides {
		if len(override) > len(closest) && Covers(override, region) {
			closest = override
		}
	}
	return closest, closest != ""
}

// parent returns the next wider name: eu-west for eu-west-1, and "" for eu.
func parent(name string) string {
	return name[:max(0, strings.LastIndexByte(name, '-'))]
}

// Package settings fills in the flags that a command line left out, first from the environment
// and then from a YAML file. Flags are the only declaration of a setting: their names give the
// variables and the keys, and their types check the values, wherever those come from.
package settings

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	prefix           = "TIDEGATE_"
	originAnnotation = "origin"
)

// Variable is the environment variable of a flag: TIDEGATE_DATA_DIR for data-dir.
func Variable(flag string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Origin says where a flag got its value, as its user would look for it: "--limit",
// "TIDEGATE_LIMIT" or "tidegate.yaml:3: limit".
func Origin(flags *pflag.FlagSet, name string) string {
	if origin := flags.Lookup(name).Annotations[originAnnotation]; origin != nil {
		return origin[0]
	}
	return "--" + name
}

// FromEnvironment sets each flag that has no value yet from its variable. An empty variable
// counts as absent.
func FromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := Variable(flag.Name)
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
			errs = append(errs, fill(flags, flag, value, variable))
		}
	})
	return errors.Join(errs...)
}

// fill sets a flag unless a stronger source has done so.
func fill(flags *pflag.FlagSet, flag *pflag.Flag, value, origin string) error {
	if flag.Changed {
		return nil
	}
	if word, ok := boolWords[strings.ToLower(value)]; ok && flag.Value.Type() == "bool" {
		value = word
	}
	if err := flag.Value.Set(value); err != nil {
		if want, ok := builtinTypes[flag.Value.Type()]; ok {
			err = errors.New(want)
		}
		return fmt.Errorf("%s: invalid value %s: %w", origin, yamlfile.Quote(value), err)
	}
	flag.Changed = true
	return flags.SetAnnotation(flag.Name, originAnnotation, []string{origin})
}

var boolWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// builtinTypes replaces the errors of pflag's own types, which speak of Go functions.
var builtinTypes = map[string]string{
	"bool":     "want true or false",
	"duration": "want a duration with its unit, such as 30s",
}

// Slips describes the variables that are no setting but are close to one. Others are left alone:
// Kubernetes, for one, sets TIDEGATE_PORT and more for a service of that name.
func Slips(flags *pflag.FlagSet, others ...string) (slips []string) {
	known := slices.Clone(others)
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, Variable(flag.Name)) })
	for i := range known {
		known[i] = strings.TrimPrefix(known[i], prefix)
	}
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, prefix)
		if !ours || slices.Contains(known, name) || ofKubernetes.MatchString(name) {
			continue
		}
		if near := yamlfile.Nearest(name, known); near != "" {
			slips = append(slips, fmt.Sprintf("%s is no setting; did you mean %s?", variable, prefix+near))
		}
	}
	return slips
}

var ofKubernetes = regexp.MustCompile(`(^|_)(PORT|SERVICE)(_|$)`)

package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

// MaxFileSize bounds what [Read] reads.
const MaxFileSize = 1 << 20

// FileFlag is the flag that names the file, and so the only one that the file cannot set.
const FileFlag = "config"

// A File is the flags that a YAML file sets. The zero value sets none.
type File struct {
	Source []byte

	path    string
	flags   *pflag.FlagSet
	entries map[string]entry // by flag
}

type entry struct {
	key, value string
	line       int
}

// Read reads a small file, and stops early on one that is not.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, MaxFileSize>>20)
	}
	return data, err
}

// ReadFile reads a map from names of flags to values. sections are further keys, which the caller
// reads from Source. If only some entries are at fault, the others come with the error.
func ReadFile(path string, flags *pflag.FlagSet, sections ...string) (*File, error) {
	source, err := Read(path)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.Parse(path, source)
	if err != nil {
		return nil, err
	}
	f := &File{Source: source, path: path, flags: flags, entries: map[string]entry{}}
	if root.Kind == yamlfile.Null {
		return f, nil
	}
	if root.Kind != yamlfile.Map {
		return nil, fmt.Errorf("%s:%d: expected settings, such as \"region: eu\"; found %s", path, root.Line, root.Kind)
	}
	d := &yamlfile.Decoder{File: path}
	d.Entries(root, func(key, value *yamlfile.Node) {
		if slices.Contains(sections, key.Text) {
			return
		}
		if err := f.add(key, value, sections); err != nil {
			d.FailAt(key.Line, "%v", err)
		}
	})
	return f, d.Err()
}

func (f *File) add(key, value *yamlfile.Node, sections []string) error {
	flag := f.flags.Lookup(strings.ReplaceAll(key.Text, "_", "-"))
	if flag == nil || !settable(flag) {
		return yamlfile.Unknown("setting", key.Text, append(keys(f.flags), sections...))
	}
	if earlier, again := f.entries[flag.Name]; again {
		return fmt.Errorf("%s is already set on line %d", key.Text, earlier.line)
	}
	text, err := flagText(flag, value)
	if err != nil {
		return fmt.Errorf("%s: %w", key.Text, err)
	}
	if _, isPath := flag.Value.(path); isPath && text != "" && text != "-" && !filepath.IsAbs(text) {
		text = filepath.Join(filepath.Dir(f.path), text)
	}
	f.entries[flag.Name] = entry{key.Text, text, key.Line}
	return nil
}

// flagText writes a value as the command line would have it.
func flagText(flag *pflag.Flag, value *yamlfile.Node) (string, error) {
	items, want := []*yamlfile.Node{value}, "a single value"
	if _, isList := flag.Value.(interface{ takesMany() }); isList {
		want = "a value or a list of values"
		if value.Kind == yamlfile.List {
			items = value.Items
		}
	}
	var texts []string
	for _, item := range items {
		if item.Kind == yamlfile.List || item.Kind == yamlfile.Map {
			return "", fmt.Errorf("expected %s, found %s", want, item.Kind)
		}
		if item.Kind == yamlfile.Scalar {
			texts = append(texts, strings.TrimSpace(item.Text))
		}
	}
	return strings.Join(texts, ","), nil
}

func settable(flag *pflag.Flag) bool { return flag.Name != FileFlag && flag.Name != "help" }

func keys(flags *pflag.FlagSet) (all []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if settable(flag) {
			all = append(all, strings.ReplaceAll(flag.Name, "-", "_"))
		}
	})
	return all
}

// Apply sets each flag that has no value yet. A key with nothing after it counts as absent.
func (f *File) Apply() error {
	byLine := func(a, b string) int { return cmp.Or(f.entries[a].line-f.entries[b].line, cmp.Compare(a, b)) }
	var errs []error
	for _, name := range slices.SortedFunc(maps.Keys(f.entries), byLine) {
		if e := f.entries[name]; e.value != "" {
			errs = append(errs, fill(f.flags, f.flags.Lookup(name), e.value, fmt.Sprintf("%s:%d: %s", f.path, e.line, e.key)))
		}
	}
	return errors.Join(errs...)
}

// Differences lists the keys that have other values in the two files.
func (f *File) Differences(other *File) []string {
	changed := map[string]bool{}
	for _, file := range []*File{f, other} {
		for name, e := range file.entries {
			if f.entries[name].value != other.entries[name].value {
				changed[e.key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

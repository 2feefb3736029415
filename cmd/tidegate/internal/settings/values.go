package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// value is a flag that parse checks and converts.
type value[T any] struct {
	target *T
	kind   string // stands for the value in the help
	parse  func(string) (T, error)
}

// Value makes a flag that stores what parse makes of its text. What target holds is the default.
func Value[T any](target *T, kind string, parse func(string) (T, error)) pflag.Value {
	return value[T]{target, kind, parse}
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return fmt.Sprint(*v.target) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// list is a flag that takes several values, by commas or by repetition.
type list[T any] struct {
	target *[]T
	kind   string
	parse  func(string) (T, error)
}

// List makes a flag that appends what parse makes of each item.
func List[T any](target *[]T, kind string, parse func(string) (T, error)) pflag.Value {
	return list[T]{target, kind, parse}
}

func (list[T]) takesMany()     {}
func (l list[T]) Type() string { return l.kind }

func (l list[T]) String() string { return strings.Trim(fmt.Sprint(*l.target), "[]") }

func (l list[T]) Set(text string) error {
	for item := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		parsed, err := l.parse(item)
		if err != nil {
			return err
		}
		*l.target = append(*l.target, parsed)
	}
	return nil
}

// path is a flag that names a file or folder.
type path struct{ pflag.Value }

// Path makes a flag whose value, when it comes from a file, is relative to that file.
func Path(target *string, kind string) pflag.Value { return path{Value(target, kind, Text)} }

// Text accepts anything.
func Text(text string) (string, error) { return text, nil }

// Address accepts host:port and :port.
func Address(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("want host:port or :port, such as 127.0.0.1:8080")
	}
	return text, nil
}

// Network accepts a CIDR, or an address as the network of just itself.
func Network(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%s is no address or network, such as 10.0.0.0/8", text)
	}
	return prefix.Masked(), nil
}

// Count accepts a whole number that is not negative.
func Count(text string) (int, error) {
	count, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || count < 0 {
		return 0, errors.New("want a whole number, 0 or more")
	}
	return count, nil
}

// OneOf accepts the given words, in any letter case.
func OneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if word := strings.ToLower(text); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("want one of %s", strings.Join(words, ", "))
	}
}

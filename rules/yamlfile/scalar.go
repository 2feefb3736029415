package yamlfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// AnyText parses any text.
func AnyText(text string) (string, error) { return text, nil }

// Text parses text that is not empty and stays on one line.
func Text(text string) (string, error) {
	if text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%s is empty or holds a control character", Quote(text))
	}
	return text, nil
}

// Between returns a parser of whole numbers in a range.
func Between[T int | int64](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("%s is not a whole number from %d to %d", Quote(text), least, most)
		}
		return T(n), nil
	}
}

// OneOf returns a parser that gives a name's position among names, which are in lower case.
func OneOf[T ~uint8 | ~int](names ...string) func(string) (T, error) {
	return func(text string) (T, error) {
		i := slices.Index(names, strings.ToLower(text))
		if i < 0 {
			return 0, Unknown("value", text, names)
		}
		return T(i), nil
	}
}

// Either returns a parser that reads one of two names as a flag.
func Either(off, on string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		i, err := OneOf[int](off, on)(text)
		return i == 1, err
	}
}

// Bool parses true or false.
func Bool(text string) (bool, error) { return Either("false", "true")(text) }

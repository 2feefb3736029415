package consumerfile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unique"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// A row is a consumer being put together from its cells.
type row struct {
	store.Consumer
	keys    []store.Key
	limits  map[string]rules.Limit
	expires time.Time // of all its keys
}

// nothing is how databases and spreadsheets write an empty cell. As a key, anyone could guess it.
var nothing = []string{"", "-", "NULL", "null", `\N`, "N/A", "n/a", "#N/A", "NA", "NaN", "None", "undefined"}

func (w *row) set(c column, text string) (err error) {
	text = strings.TrimSpace(text)
	if c.field != nameField && slices.Contains(nothing, text) {
		return nil
	}
	switch c.field {
	case nameField:
		w.Name = strings.Clone(text) // or it would keep its whole line, keys and all, in memory
	case planField:
		w.Plan = unique.Make(text).Value()
	case anchorField:
		w.Anchor, err = ParseDate(text)
	case expiresField:
		w.expires, err = parseTime(text)
	case keyField:
		return w.addKey(text)
	case keysField:
		return eachItem(text, " ", w.addKey)
	case hashField:
		return eachItem(text, " ", w.addHash)
	case limitsField:
		return eachItem(text, "", w.addLimit)
	case ruleLimitField:
		return w.addLimit(c.rule + "=" + text)
	case activeField, revokedField:
		return w.setStatus(c.field, text)
	}
	return err
}

// liveKeys are the row's keys with its status and expiry applied, each once.
func (w *row) liveKeys() (keys []store.Key) {
	for _, k := range w.keys {
		if k.Expires = cmp.Or(k.Expires, w.expires); !w.Revoked && !slices.Contains(keys, k) && len(keys) <= store.MaxKeys {
			keys = append(keys, k)
		}
	}
	return keys
}

// take adds a finished row to the file.
func (r *reader) take(line int, w *row) {
	c := w.WithKeys(w.liveKeys()...)
	if len(w.limits) > 0 {
		c = c.WithLimits(w.limits)
	}
	if err := c.Check(); err != nil {
		r.fail(line, err)
		return
	}
	r.add(line, c)
}

// eachItem visits the items of a list in one cell, bare or in the brackets of JSON or PostgreSQL.
func eachItem(list, moreSeparators string, visit func(string) error) error {
	separators := ",;|\r\n" + moreSeparators
	for item := range strings.FieldsFuncSeq(list, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		if item = strings.Trim(item, `[]{}"' `); slices.Contains(nothing, item) {
			continue
		}
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}

var roundedNumber = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)

func (w *row) addKey(key string) error {
	switch {
	case strings.HasPrefix(key, "sha256:"):
		return w.addHash(key)
	case strings.Contains(key, "***") || strings.Contains(key, "...") || strings.ContainsAny(key, "•…"):
		return errors.New("the key is masked; export the keys in full, or their SHA-256")
	case strings.Contains(key, "E+") && roundedNumber.MatchString(key):
		return errors.New("a spreadsheet has rounded the key as a number; format the column as text")
	case strings.ContainsAny(key, " ,;|"):
		return errors.New(`the key has a space or one of ",;|"; list several keys under "keys", or give this one's SHA-256`)
	case strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c >= unicode.MaxASCII }):
		return errors.New("the key has a character that is not printable ASCII")
	}
	w.keys = append(w.keys, store.Key{Hash: store.HashAPIKey([]byte(key))})
	return nil
}

func (w *row) addHash(text string) error {
	for _, prefix := range []string{"sha256:", `\x`} {
		text = strings.TrimPrefix(text, prefix)
	}
	var hash store.KeyHash
	if hash.UnmarshalText([]byte(text)) != nil {
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(raw) != len(hash) {
			return errors.New("a key's hash must be its SHA-256, in 64 hexadecimal digits or in base64")
		}
		hash = store.KeyHash(raw)
	}
	if hash == store.HashAPIKey(nil) {
		return errors.New("this is the hash of an empty key")
	}
	w.keys = append(w.keys, store.Key{Hash: hash})
	return nil
}

func (w *row) addLimit(item string) error {
	at := strings.LastIndexAny(item, "=:")
	if at < 0 {
		return fmt.Errorf("%.40q names no rule; write RULE=LIMIT, such as api=100/minute", item)
	}
	rule := strings.Trim(item[:at], `"' `)
	limit, err := ParseLimit(rule, strings.Trim(item[at+1:], `"' `))
	if err != nil {
		return err
	}
	if earlier, given := w.limits[rule]; given && earlier != limit {
		return fmt.Errorf("there are two limits under %.40q", rule)
	}
	if w.limits == nil {
		w.limits = map[string]rules.Limit{}
	}
	w.limits[rule] = limit
	return nil
}

// ParseLimit reads a consumer's own limit under a rule.
func ParseLimit(rule, text string) (rules.Limit, error) {
	limit, err := rules.ParseLimit(text)
	if err != nil {
		return limit, fmt.Errorf("the limit under %.40q: %w", rule, err)
	}
	return limit, nil
}

func (w *row) setStatus(f field, text string) error {
	off := true
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		off = f == revokedField
	case "false", "f", "no", "n", "0":
		off = f == activeField
	case "active", "enabled", "approved", "trialing":
		off = false
	case "revoked", "disabled", "inactive", "suspended", "blocked", "deleted", "expired", "cancelled", "canceled":
	default:
		if _, err := parseTime(text); err != nil || f != revokedField { // a revoked_at has the time
			return fmt.Errorf("%.40q is none of true, false, active and revoked", text)
		}
	}
	w.Revoked = w.Revoked || off
	return nil
}

// timeLayouts leave out forms such as 01/02/2027, whose day and month depend on the country.
var timeLayouts = []string{
	"2006-1-2", time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateTime, "2006-01-02 15:04:05Z07",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 UTC", "2006/1/2", "20060102", "2.1.2006",
	"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006",
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil && t.Year() > 1970 {
			return t, nil
		}
	}
	if seconds, err := strconv.ParseUint(text, 10, 33); err == nil && seconds >= 1e9 {
		return time.Unix(int64(seconds), 0).UTC(), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date as YYYY-MM-DD; the order of day and month is never guessed", text)
}

// ParseDate reads a date, or the date of a time as it is written, as midnight UTC.
func ParseDate(text string) (time.Time, error) {
	t, err := parseTime(text)
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), err
}

package consumerfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A field is what a column means.
type field uint8

const (
	ignoredField field = iota
	nameField
	planField
	anchorField
	keyField
	keysField
	hashField
	expiresField
	limitsField
	ruleLimitField
	activeField
	revokedField
)

// titles are what exports call each field, without case or punctuation. Of the titles for a name, a
// plan or an anchor, the earliest here that a file has is the one that counts.
var titles = map[field][]string{
	nameField: {
		"consumer", "consumername", "name", "username", "customer", "customername", "client", "clientname",
		"account", "accountname", "tenant", "user", "consumerid", "customerid", "accountid", "tenantid", "userid", "customid", "id",
	},
	planField:    {"plan", "planname", "tier", "usageplan", "planid", "usageplanids"},
	anchorField:  {"anchor", "anchordate", "billinganchor", "billingcycleanchor", "billingdate", "billingstart"},
	keyField:     {"key", "apikey", "keyvalue", "value", "token", "apitoken", "consumerkey", "primarykey", "secondarykey"},
	keysField:    {"keys", "apikeys", "credentials", "keyauthcredentials"},
	hashField:    {"keyhash", "keyhashes", "apikeyhash", "hashedkey", "hash", "hashes", "sha256", "keysha256", "apikeysha256"},
	expiresField: {"expires", "expiresat", "expiry", "keyexpires"},
	limitsField:  {"limits", "limit"},
	activeField:  {"active", "isactive", "enabled", "status", "state"},
	revokedField: {"revoked", "isrevoked", "revokedat", "disabled", "deletedat"},
}

type column struct {
	title string
	field field
	rank  int    // of its title
	rule  string // of a ruleLimitField
}

var byTitle = func() map[string]column {
	m := map[string]column{}
	for f, list := range titles {
		for rank, title := range list {
			m[title] = column{field: f, rank: rank}
		}
	}
	return m
}()

// Plain leaves the letters and digits of a text, in lower case and in one Unicode form.
func Plain(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, norm.NFKC.String(text))
}

func parseTitle(title string) column {
	title = strings.TrimSpace(title)
	c := byTitle[Plain(title)]
	if at := strings.IndexAny(title, ":."); at > 0 && byTitle[Plain(title[:at])].field == limitsField {
		c = column{field: ruleLimitField, rule: strings.TrimSpace(title[at+1:])}
	}
	c.title = title
	return c
}

var errNoName = errors.New(`there is no "name" (or "consumer", "username", "customer", "id")`)

// parseTitles says what each column of a header, or each member of an object, means.
func parseTitles(header []string) ([]column, error) {
	if len(header) > maxColumns {
		return nil, fmt.Errorf("there are more than %d columns", maxColumns)
	}
	columns := make([]column, len(header))
	for i, title := range header {
		columns[i] = parseTitle(title)
	}
	if !slices.ContainsFunc(columns, func(c column) bool { return c.field == nameField }) {
		return nil, errNoName
	}
	chosen := map[field]*column{}
	for i := range columns {
		switch c, rival := &columns[i], chosen[columns[i].field]; {
		case c.field != nameField && c.field != planField && c.field != anchorField:
		case rival == nil:
			chosen[c.field] = c
		case rival.rank == c.rank:
			return columns, fmt.Errorf("%q is there twice", c.title)
		case rival.rank < c.rank:
			c.field = ignoredField
		default:
			chosen[c.field], rival.field = c, ignoredField
		}
	}
	return columns, nil
}

func (r *reader) noteIgnored(columns []column) {
	for _, c := range columns {
		if c.field == ignoredField && c.title != "" && len(r.ignored) < maxIgnoredSay {
			r.ignored[fmt.Sprintf("%.40q", c.title)] = true
		}
	}
}

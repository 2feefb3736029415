// Package envoyattr names the attributes under which rules see one of Envoy's descriptors. The
// service that sets them and the importer that matches them both take the names from here.
package envoyattr

import "strconv"

// The attributes that are no entry of a descriptor.
const (
	Domain = "domain"
	Keys   = "descriptor" // the keys of the entries, in order and joined by commas
)

// AppendEntry appends the name of an entry's attribute, given how many earlier entries have its key.
// No entry can pose as Domain or Keys, and the second generic_key is generic_key.2.
func AppendEntry(dst, key []byte, earlier int) []byte {
	if string(key) == Domain || string(key) == Keys {
		dst = append(dst, "entry."...)
	}
	if dst = append(dst, key...); earlier > 0 {
		dst = strconv.AppendInt(append(dst, '.'), int64(earlier+1), 10)
	}
	return dst
}

package rls

import "time"

// The fields in use, from envoy/service/ratelimit/v3/rls.proto and what it imports. The tests speak
// through Envoy's generated types.
const (
	requestDomain     = 1<<3 | delimited
	requestDescriptor = 2<<3 | delimited
	requestHits       = 3<<3 | varint

	descriptorEntry    = 1<<3 | delimited
	descriptorLimit    = 2<<3 | delimited
	descriptorHits     = 3<<3 | delimited
	descriptorNegative = 4<<3 | varint

	overrideCount      = 1<<3 | varint
	overrideUnit       = 2<<3 | varint
	overrideMultiplier = 3<<3 | delimited

	responseCode   = 1<<3 | varint
	responseStatus = 2<<3 | delimited
	responseHeader = 3<<3 | delimited
	responseBody   = 5<<3 | delimited

	statusCode      = 1<<3 | varint
	statusLimit     = 2<<3 | delimited
	statusRemaining = 3<<3 | varint
	statusReset     = 4<<3 | delimited

	limitCount      = 1<<3 | varint
	limitUnit       = 2<<3 | varint
	limitName       = 3<<3 | delimited
	limitMultiplier = 4<<3 | delimited

	pairKey   = 1<<3 | delimited // of an entry or a header
	pairValue = 2<<3 | delimited

	wrapperValue    = 1<<3 | varint
	durationSeconds = 1<<3 | varint
)

const (
	codeOK        = 1
	codeOverLimit = 2
)

const day = 24 * time.Hour

// units holds the length of each unit under its number. They are fixed, as in envoyproxy/ratelimit.
var units = [...]time.Duration{1: time.Second, 2: time.Minute, 3: time.Hour, 4: day, 5: 30 * day, 6: 365 * day, 7: 7 * day}

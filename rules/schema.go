package rules

import _ "embed" // for the schema

// Schema is the JSON Schema of the rules file, for editors. It checks each field by itself;
// only Parse checks how they fit together.
//
//go:embed schema.json
var Schema string

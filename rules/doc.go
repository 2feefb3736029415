// Package rules parses, validates and matches the rules file.
package rules

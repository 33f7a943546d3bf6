package model

import (
	"maps"
	"slices"
)

// Notes are what the overlay and the merge say about a type. They are never
// part of a model file.
type Notes struct {
	// GoName names the Go type of an inline type, or renames a definition in
	// the merged API.
	GoName string
	// GoType is a hand-written type that stands for this one in the merged API.
	GoType string
	// Merged is the name of this type's counterpart among the merged types.
	Merged string
	// Revisions lists the revisions that have a merged type.
	Revisions []string

	// OpenSet marks an object whose unknown keys pass, except for Foreign.
	OpenSet bool
	// Foreign lists keys that belong to other revisions; Passes is exempt from that.
	Foreign, Passes []string
	// Essential lists keys that the sieve must not drop.
	Essential []string
	// Rewrite names the sieve rule that runs before a value is matched.
	Rewrite string
	// Downgrades maps a content kind that a union lacks to a sieve rule.
	Downgrades map[string]string
}

func (n Notes) clone() Notes {
	n.Revisions = slices.Clone(n.Revisions)
	n.Foreign, n.Passes = slices.Clone(n.Foreign), slices.Clone(n.Passes)
	n.Essential = slices.Clone(n.Essential)
	n.Downgrades = maps.Clone(n.Downgrades)
	return n
}

// FieldNotes are what the overlay and the merge say about a field.
type FieldNotes struct {
	// Implied marks a field that the schema leaves out although it is legal.
	Implied bool
	// Default is the JSON that the sieve supplies when a required field is absent.
	Default string
	// Revisions lists the revisions that have a merged field.
	Revisions []string
}

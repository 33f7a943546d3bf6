// Package protocol is the Model Context Protocol at every revision: one set of
// merged types for handlers to use, a typed value for each method, and for each
// [Revision] its method table, validation and sieve. It does no I/O.
//
// # Types
//
// A merged type has the fields of all revisions; their comments say which
// revisions have them. The types work with encoding/json and match keys
// case-sensitively. A union is a sealed interface whose object members are
// pointers, with [*Unknown] for the kinds of later revisions. Constant fields
// are implicit, and free JSON is a [encoding/json.RawMessage]. Do not embed
// these types in a struct that is encoded: their methods would take it over.
//
// The packages below this one, such as v20250618, have the exact types of one
// revision each.
//
// # Validation and the sieve
//
// [Revision.ValidateResult] and its siblings tell whether JSON is valid at a
// revision. [Revision.CheckResult] and its siblings list every fault, and also
// the keys that the revision does not define. [Revision.SieveResult] and its
// siblings make a payload exact: valid, and free of such keys.
package protocol

// Package goname spells the protocol's names in Go.
package goname

import (
	"regexp"
	"strings"
)

var (
	words       = regexp.MustCompile(`[A-Z]*[a-z0-9]+|[A-Z]+`)
	initialisms = map[string]string{
		"Api": "API", "Html": "HTML", "Http": "HTTP", "Id": "ID", "Ids": "IDs", "Json": "JSON", "Jsonrpc": "JSONRPC",
		"Mime": "MIME", "Ttl": "TTL", "Uri": "URI", "Uris": "URIs", "Url": "URL", "Urls": "URLs",
	}
)

// Suffix returns text as capitalised words, fit to end an identifier.
func Suffix(text string) string {
	var name strings.Builder
	for _, word := range words.FindAllString(text, -1) {
		word = strings.ToUpper(word[:1]) + word[1:]
		if initialism, ok := initialisms[word]; ok {
			word = initialism
		}
		name.WriteString(word)
	}
	return name.String()
}

// Exported returns text as an exported identifier.
func Exported(text string) string {
	name := Suffix(text)
	if name == "" || name[0] < 'A' {
		return "X" + name
	}
	return name
}

// Field names a JSON key, less its namespace.
func Field(key string) string { return Exported(key[strings.LastIndex(key, "/")+1:]) }

// Package names the package of a revision's exact types.
func Package(revision string) string { return "v" + strings.ReplaceAll(revision, "-", "") }

// Revision names the constant of a revision.
func Revision(revision string) string { return strings.ToUpper(Package(revision)) }

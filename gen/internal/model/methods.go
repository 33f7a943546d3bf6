package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Method is a request or notification that a schema defines.
type Method struct {
	Name         string
	Definition   string // of the whole message
	Notification bool
	FromClient   bool
	FromServer   bool
	// Embedded marks a request that travels inside a result, never as a message.
	Embedded bool
}

// methodUnions are the definitions that list who sends what. A revision may
// lack one, or give a single message in place of a union.
var methodUnions = map[string]Method{
	"ClientRequest":      {FromClient: true},
	"ClientNotification": {FromClient: true, Notification: true},
	"ServerRequest":      {FromServer: true},
	"ServerNotification": {FromServer: true, Notification: true},
	"InputRequest":       {FromServer: true, Embedded: true},
}

// Methods lists the schema's methods by name. An error starts with the name of
// the definition at fault.
func (s *Schema) Methods() ([]Method, error) {
	methods := map[string]Method{}
	for _, union := range slices.Sorted(maps.Keys(methodUnions)) {
		if s.Defs[union] == nil {
			continue
		}
		for _, definition := range s.messagesOf(union) {
			name, ok := s.methodName(definition)
			if !ok {
				return nil, fmt.Errorf("%s: listed in %s, but has no constant method", definition, union)
			}
			method := methodUnions[union]
			method.Name, method.Definition = name, definition
			if seen, ok := methods[name]; ok {
				if seen.Notification != method.Notification {
					return nil, fmt.Errorf("%s: %q is both a request and a notification", definition, name)
				}
				method.FromClient = method.FromClient || seen.FromClient
				method.FromServer = method.FromServer || seen.FromServer
				method.Embedded = method.Embedded && seen.Embedded
			}
			methods[name] = method
		}
	}
	var sorted []Method
	for _, name := range slices.Sorted(maps.Keys(methods)) {
		sorted = append(sorted, methods[name])
	}
	return sorted, nil
}

func (s *Schema) messagesOf(definition string) []string {
	def := s.Defs[definition]
	if def.Ref != "" {
		return s.messagesOf(def.Ref)
	}
	if def.AnyOf == nil || slices.ContainsFunc(def.AnyOf, func(t *Type) bool { return t.Ref == "" }) {
		return []string{definition}
	}
	var messages []string
	for _, member := range def.AnyOf {
		messages = append(messages, s.messagesOf(member.Ref)...)
	}
	return messages
}

func (s *Schema) methodName(definition string) (name string, ok bool) {
	def := s.Defs[definition]
	for _, part := range append([]*Type{def}, def.AllOf...) {
		if field := s.Resolve(part).Field("method"); field != nil {
			if json.Unmarshal([]byte(s.Resolve(field.Type).Const), &name) == nil {
				return name, true
			}
		}
	}
	return "", false
}

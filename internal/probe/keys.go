package probe

import (
	"reflect"
	"strings"
)

// keyCost returns what a call counts for against maxKeys.
func keyCost(name string, args []reflect.Value) int {
	switch name {
	case "genPrivateKey":
		if kind := args[0].String(); kind == "" || kind == "rsa" || kind == "dsa" {
			return 10 // it is longer than a certificate's
		}
		return 1
	case "derivePassword":
		return 3 // the trial has to derive each one too
	case "genCA", "genSelfSignedCert", "genSignedCert", "genCAWithKey", "genSelfSignedCertWithKey", "genSignedCertWithKey", "bcrypt", "htpasswd":
		return 1
	}
	return 0
}

// A caller calls a function of the templates.
type caller func(args []reflect.Value) []reflect.Value

// reusingKeys has a function that generates a key return its first result again, so
// that a loop reaches the limit at once. The trial only needs a key that differs from
// that of the real pass.
func reusingKeys(name string, call caller) caller {
	if name != "genPrivateKey" && name != "genCA" && name != "genSelfSignedCert" && name != "genSignedCert" {
		return call
	}
	byKind := map[string][]reflect.Value{}
	return func(args []reflect.Value) []reflect.Value {
		var kind string
		if name == "genPrivateKey" {
			kind = args[0].String()
		}
		if byKind[kind] == nil {
			byKind[kind] = call(args)
		}
		return byKind[kind]
	}
}

// anyHash stands in for bcrypt, whose result is as random as a key.
func anyHash(string) string { return "$2a$10$" + strings.Repeat(".", 53) }

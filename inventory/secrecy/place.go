// Package secrecy is the one rule for what is secret: by the name that a value stands under, and by its form.
// It finds the secret parts of a text, and keeps no state.
package secrecy

import (
	"regexp"
	"slices"
	"strings"
)

// Place is what the names above a value say of it.
type Place uint8

// The places, from the least secret to the most.
const (
	// Anywhere is a place whose name says nothing.
	Anywhere Place = iota
	// someKey is more often a label's or a map's key than a cipher's.
	someKey
	// reference is meant for the name of a Secret object, or of one of its keys.
	reference
	// method holds a way to log in as often as a login.
	method
	credential
	// credentials also speaks for the fields of a map.
	credentials
	// secretData is the data of a Secret object.
	secretData
)

func set(words string) map[string]bool { return setOf(strings.Fields(words)) }

func setOf(words []string) map[string]bool {
	members := map[string]bool{}
	for _, word := range words {
		members[word] = true
	}
	return members
}

var (
	// spellings end a name and leave its meaning: tokenBase64 is a token. Digits are no part of a word.
	spellings = set(`b base content contents current data encoded hash hex new old override pem plain plaintext previous
		raw string text value`)
	// attributes end a name that tells about a secret, and does not hold it.
	attributes = set(`age algorithm annotation annotations attribute authentication class command days description dir email enabled
		encryption endpoint env expiration expiry field file filename files format header host id interval key keys kind label labels length
		level lifetime location method mode mtime name names namespace path pattern policy port prefix prompt provider query ref refs regex
		region scheme selector size source store strategy time timeout ttl type uri url user username var version`)
	// referrers stand before "secret" where it means a Secret object.
	referrers = set(`ca cert certificate certs config credential credentials external from password pull registry sealed ssl tls`)
	// keyKinds stand before "key" where it opens something, and publicKeyKinds where anyone may have it.
	keyKinds = set(`access account activation admin aes api app application auth ca certificate cipher client consumer cookie crypt crypto
		decryption deploy enc encrypt encryption fernet gossip hmac ipsec jwt licence license master preshared priv private root secret
		security session shared sign signing ssh tls unseal`)
	publicKeyKinds = set(`authorized gpg host pub public repo`)

	passwordWords = set(`passphrase passwd password`)
	// credentialEnd also finds words that are run together, such as PGPASSWORD. kube-vip's BGP peers hold their passwords.
	credentialEnd = regexp.MustCompile(`(pass(wd|word|phrase|code)?|token|secret|credential|signature|psk|pwd|(^| |bind|root)pw|` +
		`(^| )salt|masterauth|erlang ?cookie|bgp ?peers|dockerconfigjson|(access ?key|secret) id)$`)
	notAPassword = regexp.MustCompile(`(by|com|(proxy|cgi|grpc) )pass$|^(ask|show) `)
	pluralEnd    = regexp.MustCompile(`(passwords|tokens|secrets|credentials|creds|secret (data|contents|env|env vars|values)|string data)$`)
)

// wordsOf splits a name in snake, kebab or camel case into words in lower case.
func wordsOf(name string) []string {
	spaced := make([]byte, 0, len(name)+4)
	for i := range len(name) {
		switch c := name[i]; {
		case isLower(c):
			spaced = append(spaced, c)
		case !isUpper(c):
			spaced = append(spaced, ' ')
		case i > 0 && (isLower(name[i-1]) || i+1 < len(name) && isLower(name[i+1])):
			spaced = append(spaced, ' ', c-'A'+'a')
		default:
			spaced = append(spaced, c-'A'+'a')
		}
	}
	return strings.Fields(string(spaced))
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }

// hints spare most names the rest of Of. Every name that it takes for more than Anywhere holds one.
var hints = strings.Fields(`pass pw token secret cred key auth psk salt sig cookie bgp docker string`)

// Of returns the place of a variable, a field or a flag with that name.
func Of(name string) Place {
	if lower := strings.ToLower(name); !slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
		return Anywhere
	}
	words := wordsOf(name)
	plural := pluralEnd.MatchString(strings.Join(words, " "))
	for len(words) > 1 && spellings[words[len(words)-1]] {
		words = words[:len(words)-1]
	}
	fromEnd := func(n int) string { return append([]string{"", ""}, words...)[len(words)+1-n] }
	last, phrase := fromEnd(0), strings.Join(words, " ")
	kind, isKey := strings.CutSuffix(strings.TrimSuffix(last, "s"), "key")
	if kind == "" {
		kind = fromEnd(1)
	}
	switch {
	case notAPassword.MatchString(phrase), isKey && (publicKeyKinds[kind] || fromEnd(2) == "public"):
		return Anywhere
	case slices.Contains(words, "existing"), strings.TrimSuffix(last, "s") == "secret" && referrers[fromEnd(1)],
		isKey && kind == "secret" && fromEnd(2) == "password":
		return reference
	case plural, isKey && keyKinds[kind] && strings.HasSuffix(last, "s"):
		return credentials
	case isKey && keyKinds[kind], credentialEnd.MatchString(phrase):
		return credential
	case isKey, last == "sig":
		return someKey
	case last == "auth", last == "authorization":
		return method
	case !attributes[last] && slices.ContainsFunc(words, func(word string) bool { return passwordWords[word] }):
		return credential
	}
	return Anywhere
}

// Field returns the place of a field of the map that stands at p. sibling looks up the map's fields: their text, if they are text.
func (p Place) Field(key string, sibling func(key string) (string, bool)) Place {
	text := func(key string) string { text, _ := sibling(key); return text }
	has := func(key string) bool { _, ok := sibling(key); return ok }
	switch {
	case p == secretData, (key == "data" || key == "stringData") && (p >= credential || text("kind") == "Secret"):
		return secretData
	case key == "value":
		return max(p, Of(text("name")), Of(text("key")))
	case key == "secretKey" && (has("remoteRef") || has("secretName") && !has("accessKey")):
		return reference
	}
	own := Of(key)
	if p == credentials && own != reference {
		if words := wordsOf(key); len(words) == 0 || !attributes[words[len(words)-1]] {
			return max(own, credential)
		}
	}
	return own
}

// Item returns the place of an item of the list that stands at p. In a list of arguments, the item before it may be its flag.
func (p Place) Item(before string) Place {
	if strings.HasPrefix(before, "-") && !strings.ContainsAny(before, "= ") {
		return max(p, Of(before))
	}
	return p
}

var (
	switches = set(`true false yes no on off none null ~`)
	// standIn is what a shell, Helm, Kubernetes or Grafana replaces.
	standIn = regexp.MustCompile(`^(\{\{.*\}\}|\$(__\w+)?\{[^{}]+\}|\$\(\w+\)|\$[A-Z]+_[A-Z_]+)$`)
	// filePath leaves out base64 that starts with a slash, by its capitals.
	filePath   = regexp.MustCompile(`^((~|\.\.?)/[\w./-]+|(/[a-z0-9_.-]+){2,}/?|[\w./-]+\.(conf|crt|json|key|pem|pub|txt|ya?ml))$`)
	publicKey  = regexp.MustCompile(`^(-----BEGIN [A-Z ]*(CERTIFICATE|PUBLIC KEY)|(ssh-(rsa|ed25519)|ecdsa-sha2-\w+) |age1[a-z0-9]{58}$)`)
	objectName = regexp.MustCompile(`^[\w./-]+$`)
	methodName = regexp.MustCompile(`^([A-Z]?[a-z]+|[A-Z]+|oauth2|https?://\S+)$`)
	encoded    = regexp.MustCompile(`^[\w+/=-]{16,}$`)
	longRun    = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
	// commonWord is a text that output holds for reasons of its own.
	commonWord = regexp.MustCompile(`^(.{0,3}|[A-Z]?[a-z]{1,10}|\d{1,5}|rke2|kube-system)$`)
)

// holds reports whether a value is secret as a whole.
func (p Place) holds(value string) bool {
	switch {
	case p == Anywhere || value == "":
		return false
	case p == secretData:
		return true
	case switches[strings.ToLower(value)], standsIn(value), filePath.MatchString(value), publicKey.MatchString(value):
		return false
	case p == someKey:
		return looksRandom(value)
	case p == reference:
		return !objectName.MatchString(value) || looksRandom(value)
	case p == method:
		return !methodName.MatchString(value)
	}
	isCount := p == credentials && Common(value) && strings.Trim(value, "0123456789") == ""
	return !isCount
}

func standsIn(value string) bool {
	return standIn.MatchString(value) || strings.HasPrefix(value, sopsValue)
}

func looksRandom(value string) bool {
	return encoded.MatchString(value) && strings.ContainsAny(value, "0123456789") && longRun.MatchString(value)
}

// Common reports whether a secret is too short or too ordinary to search for: hiding each "admin" would garble all, and give it away.
func Common(secret string) bool { return commonWord.MatchString(secret) }

package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

var encodingFilters = table{
	"b64encode": {"encoding? urlsafe?", func(c *call) any { return c.base64().EncodeToString([]byte(c.str(c.in))) }},
	"b64decode": {"encoding? urlsafe?", func(c *call) any {
		data, err := c.base64().DecodeString(strings.Map(dropSpace, c.str(c.in)))
		if err != nil {
			panic(c.failf("needs Base64: %v", err))
		}
		if !utf8.Valid(data) {
			panic(c.failf("does not support binary data: the result is not UTF-8"))
		}
		return string(data)
	}},
	"md5":           {"", func(c *call) any { return c.digest("md5") }},
	"sha1 checksum": {"", func(c *call) any { return c.digest("sha1") }},
	"hash": {"hashtype?", func(c *call) any {
		return c.digest(c.choice("hashtype", "sha1", "md5", "sha224", "sha256", "sha384", "sha512"))
	}},
	"to_uuid": {"namespace?", func(c *call) any {
		const ansibleNamespace = "361e6d51-faec-444a-9079-341386da8e2e"
		space, err := uuid.Parse(c.text("namespace", ansibleNamespace))
		if err != nil {
			panic(c.failf("needs a UUID as its namespace"))
		}
		return uuid.NewSHA1(space, []byte(c.str(c.in))).String()
	}},
	"urlencode": {"", urlEncode},
	"urldecode": {"", func(c *call) any {
		text, err := url.QueryUnescape(c.inText())
		if err != nil || !utf8.ValidString(text) {
			panic(c.failf("does not support the malformed escapes in %s", c.show(c.in)))
		}
		return text
	}},
	"urlsplit": {"query?", urlSplit},

	"to_json":      {"indent? sort_keys? ensure_ascii? separators?", func(c *call) any { return c.toJSON(nil, false) }},
	"to_nice_json": {"indent? sort_keys? ensure_ascii?", func(c *call) any { return c.toJSON(int64(4), true) }},
	"tojson":       {"indent?", func(c *call) any { return htmlEscapes.Replace(c.toJSON(nil, true)) }},
	"from_json":    {"", fromJSON},
}

var htmlEscapes = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)

func dropSpace(r rune) rune {
	if isSpace(r) {
		return -1
	}
	return r
}

func (c *call) base64() *base64.Encoding {
	c.choice("encoding", "utf-8", "utf8", "UTF-8")
	if c.flag("urlsafe") {
		return base64.URLEncoding
	}
	return base64.StdEncoding
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

func (c *call) digest(algorithm string) string {
	c.spend(fieldCost)
	h := hashes[algorithm]()
	h.Write([]byte(c.str(c.in)))
	return hex.EncodeToString(h.Sum(nil))
}

func urlEncode(c *call) any {
	var pairs []any
	switch v := c.in.(type) {
	case *dict:
		pairs = v.pairs()
	case *list:
		pairs = v.all()
	default:
		c.spend(len(c.str(v)) / 4)
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.str(v)))
	}
	b := textBuilder{s: c.state}
	for i, item := range pairs {
		key, value := c.asPair(item)
		b.separate(i, "&")
		b.add(url.QueryEscape(c.str(key)), "=", url.QueryEscape(c.str(value)))
	}
	return b.String()
}

var urlBreaks = strings.NewReplacer("\t", "", "\r", "", "\n", "")

// urlSplit cuts the text itself, because net/url decodes what Python leaves as written.
func urlSplit(c *call) any {
	rest, fragment, _ := strings.Cut(urlBreaks.Replace(strings.TrimLeftFunc(c.inText(), isSpace)), "#")
	rest, query, _ := strings.Cut(rest, "?")
	var scheme, location string
	if before, after, ok := strings.Cut(rest, ":"); ok && before != "" && isCased(rune(before[0])) &&
		strings.Trim(strings.ToLower(before), "abcdefghijklmnopqrstuvwxyz0123456789+-.") == "" {
		scheme, rest = strings.ToLower(before), after
	}
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		location, _, _ = strings.Cut(after, "/")
		rest = after[len(location):]
	}
	var hostname, port, username, password any
	at := strings.LastIndex(location, "@")
	if at >= 0 {
		name, secret, hasSecret := strings.Cut(location[:at], ":")
		if username = name; hasSecret {
			password = secret
		}
	}
	host := url.URL{Host: location[at+1:]}
	if name := host.Hostname(); strings.Contains(name, ":") && !strings.HasPrefix(host.Host, "[") {
		panic(c.failf("cannot read the port in %s", c.show(c.in)))
	} else if name != "" {
		hostname = strings.ToLower(name)
	}
	if host.Port() != "" {
		port = versionPart(host.Port())
	}
	parts := &dict{s: c.state, entries: &Dict{
		keys:   []any{"fragment", "hostname", "netloc", "password", "path", "port", "query", "scheme", "username"},
		values: []any{fragment, hostname, location, password, rest, port, query, scheme, username},
	}}
	if c.flag("query") {
		return c.field(parts, c.get("query"))
	}
	return parts.clone()
}

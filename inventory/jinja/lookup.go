package jinja

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/inventory/secrecy"
)

// lookups take one term as their input.
var lookups = register("lookup", core, table{
	"env": {"default?", func(c *call) any {
		name, _, _ := strings.Cut(strings.TrimSpace(c.inText()), " ")
		if value, ok := c.getenv(name); ok {
			return value
		}
		return c.or("default", "")
	}},
	"vars": {"default?", func(c *call) any {
		if v, ok := c.vars.get(c.inText()); ok {
			return v
		}
		missing := &UndefinedError{Reason: c.show(c.in) + " is undefined"}
		if !c.secret {
			missing.Name = c.inText()
		}
		return c.or("default", undefined{missing})
	}},
	"file": {"lstrip? rstrip?", func(c *call) any {
		text := c.readFile(c.inText(), "files")
		if c.flag("lstrip") {
			text = strings.TrimLeftFunc(text, isSpace)
		}
		if truthy(c.or("rstrip", true)) {
			text = strings.TrimRightFunc(text, isSpace)
		}
		return text
	}},
	"password": {"length? chars?", lookupPassword},
})

func init() {
	maps.Copy(lookups, register("lookup", []string{"community.sops."}, table{"sops": {"rstrip? base64?", lookupSOPS}}))
}

func lookupSOPS(c *call) any {
	text, encrypted := c.openFile(c.inText(), "files")
	if !encrypted {
		panic(c.failf("cannot use %s: it is not encrypted", c.show(c.in)))
	}
	if truthy(c.or("rstrip", true)) {
		text = strings.TrimRight(text, " \t\n\r\v\f")
	}
	if c.flag("base64") {
		return base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text
}

func (s *state) getenv(name string) (string, bool) {
	if s.env.LookupEnv != nil {
		return s.env.LookupEnv(name)
	}
	return os.LookupEnv(name)
}

func lookup(c *call) any {
	name := c.text("name", "")
	plugin, ok := lookups[name]
	if name == "pipe" || strings.HasSuffix(name, ".pipe") {
		panic(failf("the lookup 'pipe' is refused: reading an inventory runs no command; pass the value with -e or lookup('env')"))
	}
	if !ok {
		panic(failf("the lookup %s is not supported: env, file, password, vars and community.sops.sops are", c.showName(name)))
	}
	wantList, lenient := c.function.name != "lookup", false
	var options arguments
	for key, v := range c.named.All() {
		switch key {
		case "wantlist":
			wantList = wantList || truthy(v)
		case "errors":
			lenient = v == "ignore" || v == "warn"
		default:
			options.named.Set(key, v)
		}
	}
	var results []any
	for _, term := range c.rest {
		v, found := c.lookUp(plugin, defined(term), options, lenient)
		if !found {
			results = nil
			break
		}
		results = append(results, v)
	}
	switch {
	case wantList || len(c.rest) == 0:
		return c.newList(results)
	case len(results) == 0:
		return nil
	case len(results) == 1:
		return results[0]
	case slices.ContainsFunc(results, func(v any) bool { return typeName(v) != "str" }):
		return c.newList(results)
	}
	return c.join(results, ",")
}

// lookUp reports found = false for a missing file that the template asked to ignore.
func (c *call) lookUp(plugin *function, term any, options arguments, lenient bool) (v any, found bool) {
	if lenient && plugin.name == "file" {
		if _, err := os.Stat(c.locate(c.asText(term), "files")); errors.Is(err, fs.ErrNotExist) {
			return nil, false
		}
	}
	return c.apply(plugin, term, options), true
}

// lookupPassword only reads. Where Ansible would make up a password and store it, it fails.
func lookupPassword(c *call) any {
	words := strings.Split(c.inText(), " ")
	for len(words) > 1 && strings.Contains(words[len(words)-1], "=") {
		option, _, _ := strings.Cut(words[len(words)-1], "=")
		if option != "length" && option != "chars" {
			panic(c.failf("does not support the argument %s", c.show(option)))
		}
		words = words[:len(words)-1]
	}
	name := strings.TrimRight(strings.Join(words, " "), " ")
	if name == os.DevNull {
		panic(c.failf("with %s makes a new password on every run, which is not supported", os.DevNull))
	}
	text := strings.TrimRightFunc(c.readFile(name, ""), isSpace)
	c.secret = true
	if at := strings.LastIndex(text, " salt="); at >= 0 {
		return text[:at]
	}
	return text
}

// locate resolves a file's name, trying subfolder first as Ansible does.
func (c *call) locate(name, subfolder string) string {
	c.spend(fileCost)
	if name = c.expandUser(name); filepath.IsAbs(name) {
		return name
	}
	dir := c.env.Dir
	if c.env.DirOf != nil {
		var err error
		if dir, err = c.env.DirOf(name, subfolder); err != nil && c.secret {
			panic(c.failf("finds a file with a secret name in several inventories"))
		} else if err != nil {
			panic(failf("the lookup '%s': %w", c.function.name, err))
		}
	}
	preferred := filepath.Join(dir, subfolder, name)
	if _, err := os.Stat(preferred); err == nil {
		return preferred
	}
	return filepath.Join(dir, name)
}

func (c *call) readFile(name, subfolder string) string {
	text, _ := c.openFile(name, subfolder)
	return text
}

func (c *call) openFile(name, subfolder string) (text string, encrypted bool) {
	path := c.locate(name, subfolder)
	shown := path
	if c.secret {
		shown = "a file with a secret name"
	}
	data, err := readLimited(path)
	if errors.Is(err, fs.ErrNotExist) && c.function.name == "password" {
		panic(failf("the lookup 'password' cannot read %s: %w, and reading an inventory creates none; write the password into it", shown, err))
	}
	if err != nil {
		panic(failf("the lookup '%s' cannot read %s: %w", c.function.name, shown, err))
	}
	c.build(len(data))
	if data, encrypted, err = c.env.decrypt(path, data); err != nil {
		panic(failf("the lookup '%s' cannot open %s: %w", c.function.name, shown, err))
	} else if encrypted {
		c.spend(maxSteps / 200) // deriving the key takes milliseconds
		c.secret = true
	}
	if secrecy.IsSOPS(string(data)) {
		panic(failf("the lookup '%s' cannot use %s: it is %w", c.function.name, shown, secrecy.ErrSOPS))
	}
	return string(data), encrypted
}

func (env Env) decrypt(path string, content []byte) (plain []byte, encrypted bool, err error) {
	switch {
	case env.DecryptFile != nil:
		return env.DecryptFile(path, content)
	case !bytes.HasPrefix(content, []byte("$ANSIBLE_VAULT;")):
		return content, false, nil
	case env.Decrypt == nil:
		return nil, true, errors.New("it is encrypted, and there is no vault password")
	}
	plain, err = env.Decrypt(content)
	return plain, true, err
}

// readLimited returns errors that do not hold the path.
func readLimited(path string) (data []byte, err error) {
	defer func() {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would block
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if data, err = io.ReadAll(io.LimitReader(file, maxTextBytes+1)); len(data) > maxTextBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxTextBytes>>20)
	}
	return data, err
}

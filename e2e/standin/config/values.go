// Package config reads RKE2's command line, environment and config files.
package config

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// Values are a command's settings, by the first name of each flag. Asking for a flag that the command lacks gives nothing.
type Values struct {
	settings map[string]*setting
	// Args are the flags as they were given, those from files first, skipped ones included. Positional is what followed them.
	Args, Positional []string
}

type setting struct {
	kind     kind
	fallback []string
	given    []string
	// fromEnvironment is set while fallback holds a variable's value.
	fromEnvironment bool
	spellings       []string
}

// spelling is one of a setting's names, as a flag.Value.
type spelling struct {
	*setting
	name string
}

func (s spelling) String() string   { return "" }
func (s spelling) IsBoolFlag() bool { return s.kind == boolean }

func (s spelling) Set(value string) (err error) {
	switch s.kind {
	case boolean:
		_, err = strconv.ParseBool(value)
	case number:
		_, err = strconv.Atoi(value)
	case duration:
		_, err = time.ParseDuration(value)
	}
	if err != nil {
		return errors.New("parse error")
	}
	s.given = append(s.given, value)
	if !slices.Contains(s.spellings, s.name) {
		s.spellings = append(s.spellings, s.name)
	}
	return nil
}

// Parse reads a command line alone.
func (f Flags) Parse(args []string) (Values, error) { return f.parse(nil, args) }

// Load reads the config files, and then a command line.
func (f Flags) Load(args []string) (Values, error) {
	fromFiles, err := readFiles(configPath(args))
	if err != nil {
		return Values{}, err
	}
	return f.parse(fromFiles, args)
}

func (f Flags) parse(fromFiles []entry, args []string) (Values, error) {
	v := Values{settings: map[string]*setting{}}
	set := flag.NewFlagSet("rke2", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, line := range f {
		for word := range strings.FieldsSeq(line.words) {
			v.define(set, line.kind, word)
		}
	}
	var known []string
	for _, e := range fromFiles {
		for _, value := range e.values {
			arg := "--" + e.key + "=" + value
			v.Args = append(v.Args, arg)
			if set.Lookup(e.key) == nil {
				logrus.Warnf("Unknown flag --%s found in config.yaml, skipping\n", e.key)
				continue
			}
			known = append(known, arg)
		}
	}
	v.Args = append(v.Args, args...)
	if err := set.Parse(append(known, args...)); err != nil {
		return v, err
	}
	v.Positional = set.Args()
	for _, s := range v.settings {
		if len(s.spellings) > 1 {
			return v, fmt.Errorf("Cannot use two forms of the same flag: %s %s", s.spellings[0], s.spellings[1])
		}
	}
	return v, nil
}

func (v Values) define(set *flag.FlagSet, kind kind, word string) {
	word, variable, _ := strings.Cut(word, "@")
	word, fallback, _ := strings.Cut(word, "=")
	s := &setting{kind: kind}
	if value := os.Getenv(variable); value != "" {
		fallback, s.fromEnvironment = value, true
	}
	if fallback != "" {
		s.fallback = []string{fallback}
	}
	names := strings.Split(word, "|")
	v.settings[names[0]] = s
	for _, name := range names {
		set.Var(spelling{s, name}, name, "")
	}
}

// IsSet reports whether a flag was given at all, even as empty.
func (v Values) IsSet(name string) bool {
	s := v.settings[name]
	return s != nil && (len(s.given) > 0 || s.fromEnvironment)
}

// List returns every value of a flag.
func (v Values) List(name string) []string {
	switch s := v.settings[name]; {
	case s == nil:
		return nil
	case len(s.given) > 0:
		return slices.Clone(s.given)
	default:
		return slices.Clone(s.fallback)
	}
}

// Split is List for the flags whose values are also split at commas.
func (v Values) Split(name string) []string {
	return strings.FieldsFunc(strings.Join(v.List(name), ","), func(r rune) bool { return r == ',' })
}

// String returns the last value of a flag.
func (v Values) String(name string) string {
	if values := v.List(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Bool returns a boolean flag.
func (v Values) Bool(name string) bool {
	value, _ := strconv.ParseBool(v.String(name))
	return value
}

// Int returns a numeric flag.
func (v Values) Int(name string) int {
	value, _ := strconv.Atoi(v.String(name))
	return value
}

// Duration returns a flag such as 5m.
func (v Values) Duration(name string) time.Duration {
	value, _ := time.ParseDuration(v.String(name))
	return value
}

// Data returns the data directory.
func (v Values) Data() disk.Data { return disk.Data(v.String("data-dir")) }

// Secret returns a flag such as token, unless its twin token-file names a file.
func (v Values) Secret(name string) (string, error) {
	if file := v.String(name + "-file"); file != "" {
		return disk.Text(file)
	}
	return v.String(name), nil
}

// Redacted lists Args as a Node's annotation shows them: names and values apart, secrets starred.
func (v Values) Redacted() []string {
	var words []string
	for _, arg := range v.Args {
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "--") {
			words = append(words, name, value)
		} else {
			words = append(words, arg)
		}
	}
	secrets := strings.Fields("-t --token --agent-token --datastore-endpoint --etcd-s3-access-key " +
		"--etcd-s3-secret-key --etcd-s3-session-token")
	for i := 1; i < len(words); i++ {
		if slices.Contains(secrets, words[i-1]) {
			words[i] = Stars
		}
	}
	return words
}

// Stars stand for a secret.
const Stars = "********"

// ComponentArgs lays a user's name=value items over a component's defaults. name+= appends and name-= prepends.
func ComponentArgs(defaults map[string]string, extra []string) []string {
	merged := map[string][]string{}
	for name, value := range defaults {
		merged[name] = []string{value}
	}
	replaced := map[string]bool{}
	for _, item := range extra {
		name, value, ok := strings.Cut(strings.TrimLeft(item, "-"), "=")
		if !ok {
			value = "true"
		}
		switch bare := strings.TrimRight(name, "+-"); {
		case strings.HasSuffix(name, "-"):
			merged[bare] = append([]string{value}, merged[bare]...)
		case strings.HasSuffix(name, "+") || replaced[name]:
			merged[bare] = append(merged[bare], value)
		default:
			merged[name], replaced[name] = []string{value}, true
		}
	}
	var args []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		for _, value := range merged[name] {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

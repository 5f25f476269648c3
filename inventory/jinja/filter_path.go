package jinja

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// fileCost is the steps that asking about a file is worth.
const fileCost = 200

var pathFilters = table{
	"basename": textMethod(func(name string) string { return name[strings.LastIndex(name, "/")+1:] }),
	"dirname": textMethod(func(name string) string {
		folder, _ := path.Split(name)
		if trimmed := strings.TrimRight(folder, "/"); trimmed != "" {
			return trimmed
		}
		return folder
	}),
	"normpath": textMethod(func(name string) string {
		if strings.HasPrefix(name, "//") && !strings.HasPrefix(name, "///") { // POSIX keeps exactly two
			return "/" + path.Clean(name)
		}
		return path.Clean(name)
	}),
	"splitext": {"", func(c *call) any {
		_, base := path.Split(c.inText())
		extension := path.Ext(strings.TrimLeft(base, "."))
		return c.newTuple(strings.TrimSuffix(c.inText(), extension), extension)
	}},
	"expanduser": {"", func(c *call) any { return c.expandUser(c.inText()) }},
	"realpath": {"", func(c *call) any {
		if !path.IsAbs(c.inText()) {
			panic(c.failf("supports only absolute paths: start with inventory_dir"))
		}
		resolved := "/"
		for part := range strings.SplitSeq(c.inText(), "/") {
			c.spend(fileCost * (1 + len(resolved)/bytesPerStep))
			resolved = path.Join(resolved, part)
			if target, err := filepath.EvalSymlinks(resolved); err == nil {
				resolved = target
			}
		}
		return resolved
	}},
	"path_join": {"", func(c *call) any {
		if text, ok := c.in.(string); ok {
			return text
		}
		parts := c.asList(c.in).all()
		if len(parts) == 0 {
			panic(c.failf("needs at least one part"))
		}
		for i, part := range slices.Backward(parts) {
			if strings.HasPrefix(c.asText(part), "/") {
				parts = parts[i:]
				break
			}
		}
		b := textBuilder{s: c.state}
		for _, part := range parts {
			if b.Len() > 0 && !strings.HasSuffix(b.String(), "/") {
				b.add("/")
			}
			b.add(c.asText(part))
		}
		return b.String()
	}},
}

func (c *call) expandUser(name string) string {
	if !strings.HasPrefix(name, "~") {
		return name
	}
	home, ok := c.getenv("HOME")
	if name != "~" && name[1] != '/' || !ok {
		panic(c.failf("cannot expand %s: only '~' is supported, and needs HOME", c.show(name)))
	}
	if expanded := strings.TrimRight(home, "/") + name[1:]; expanded != "" {
		return expanded
	}
	return "/"
}

var pathTests = table{
	"abs is_abs":       {"", func(c *call) any { return path.IsAbs(c.inText()) }},
	"exists":           fileTest(func(fs.FileMode) bool { return true }),
	"file is_file":     fileTest(fs.FileMode.IsRegular),
	"directory is_dir": fileTest(fs.FileMode.IsDir),
}

func fileTest(holds func(fs.FileMode) bool) builtin {
	return builtin{"", func(c *call) any {
		c.spend(fileCost)
		info, err := os.Stat(c.inText())
		return err == nil && holds(info.Mode())
	}}
}

package snapshot

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

// Name is a file name as RKE2 makes it: <name>-<node>-<seconds>, and .zip if compressed.
type Name struct {
	// Series is <name>-<node>. Both may hold dashes, so it cannot be split without knowing one of them.
	Series string
	Taken  time.Time
}

var (
	fileName   = regexp.MustCompile(`^(.+-.+)-(\d{9,11})(\.zip)?$`)
	chosenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

// ParseName reports false for a file that RKE2 did not name.
func ParseName(file string) (name Name, standard bool) {
	match := fileName.FindStringSubmatch(file)
	if match == nil {
		return Name{}, false
	}
	seconds, _ := strconv.ParseInt(match[2], 10, 64) // the pattern bounds it
	return Name{Series: match[1], Taken: time.Unix(seconds, 0).UTC()}, true
}

// CheckName checks the first part of a new snapshot's name, which RKE2 puts into a path unchecked.
func CheckName(name string) error {
	if !chosenName.MatchString(name) {
		return errors.New("use up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit")
	}
	return nil
}

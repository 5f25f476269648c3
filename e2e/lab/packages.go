package lab

import (
	"errors"
	"runtime"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

// packagesScript leaves one archive of the packages' files, without documentation. It runs no maintainer script.
const packagesScript = `cd "$0" && apt-get download -qq -o APT::Sandbox::User=root "$@" &&
for deb in *.deb; do dpkg-deb -x "$deb" tree || exit; done &&
tar -cf files.tar -C tree --exclude=./usr/share/doc --exclude=./usr/share/man . && rm -r tree *.deb`

// Packages returns a tar archive of the distribution's packages, for what few scenarios need and the base tree lacks.
// Their dependencies are left out: Debian's fish would bring Python.
func Packages(names ...string) (string, error) {
	dir, err := cache.Dir("packages", cache.Key(append([]string{runtime.GOARCH, packagesScript}, names...)...), func(dir string) error {
		download := func() error { return run("sh", append([]string{"-c", packagesScript, dir}, names...)...) }
		if download() == nil {
			return nil
		}
		updateErr := aptUpdate()
		if err := download(); err != nil {
			return errors.Join(updateErr, err)
		}
		return nil
	})
	return dir + "/files.tar", err
}

package snapshot

import "golang.org/x/sys/unix"

// recordsBetweenReleases keeps what is resident to a few megabytes.
const recordsBetweenReleases = 512

// releasePages lets go of the database's pages that have been read. bbolt maps the file, and they would otherwise count
// as drover's memory until it is closed. They stay in the system's cache, and are read again where needed.
// The length is the file's, all of which is mapped: a damaged database could claim more.
func (s *Snapshot) releasePages() {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, s.db.Info().Data, uintptr(s.Size), unix.MADV_DONTNEED) // only advice
}

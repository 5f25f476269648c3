package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
)

// A snapshot is a bbolt database followed by its SHA-256. These are the places in bbolt's first page.
const (
	boltMagic      = 0xED0CDAED
	magicOffset    = 16
	pageSizeOffset = 24
	pagesOffset    = 56
	headerSize     = 64
)

// databaseSize reads from the header how long the database is without its checksum.
func databaseSize(r *bufio.Reader) (int64, error) {
	header, err := r.Peek(headerSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return 0, err
	case len(header) == 0:
		return 0, errors.New("the snapshot is empty")
	case len(header) < magicOffset+4 || binary.LittleEndian.Uint32(header[magicOffset:]) != boltMagic:
		return 0, errors.New("this is neither an etcd snapshot nor a bundle")
	case len(header) < headerSize:
		return 0, io.ErrUnexpectedEOF
	}
	pageSize, pages := binary.LittleEndian.Uint32(header[pageSizeOffset:]), binary.LittleEndian.Uint64(header[pagesOffset:])
	if pageSize == 0 || pageSize > 1<<20 || pages == 0 || pages > 1<<40 {
		return 0, errors.New("the snapshot is damaged: its header makes no sense")
	}
	return int64(pageSize) * int64(pages), nil
}

// copyDatabase stops just past the size that the header names, so an archive of something else cannot fill the disk.
func copyDatabase(w io.Writer, r io.Reader) error {
	source := bufio.NewReaderSize(r, 1<<16)
	size, err := databaseSize(source)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, io.LimitReader(source, size+sha256.Size+1))
	return err
}

// checkSum is the check that etcd makes before it restores.
func (s *Snapshot) checkSum(ctx context.Context) (err error) {
	if s.Size, err = s.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	source := bufio.NewReaderSize(cancellable{ctx, s.Database()}, 1<<16)
	size, err := databaseSize(source)
	switch whole := size + sha256.Size; {
	case err != nil:
		return err
	case s.Size >= size && s.Size%512 == 0:
		return errors.New("the database lacks etcd's checksum, so RKE2 would not restore it: it is truncated, or a copy of a member's own file")
	case s.Size < whole:
		return fmt.Errorf("the snapshot is truncated: it has %d of %d bytes", s.Size, whole)
	case s.Size > whole:
		return fmt.Errorf("the snapshot is damaged: it goes on past its %d bytes", whole)
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, source, size); err != nil {
		return err
	}
	computed := hash.Sum(nil)
	stored, err := io.ReadAll(io.TeeReader(source, hash))
	if err != nil {
		return err
	}
	if !bytes.Equal(stored, computed) {
		return errors.New("the snapshot is damaged: etcd's checksum does not match")
	}
	s.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

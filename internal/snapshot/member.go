package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/drover-rke2/drover/internal/etcd"
)

// ErrDamagedMember means that a member's database has arrived, and cannot be read.
var ErrDamagedMember = errors.New("its etcd database is damaged")

// ReceivePosition reads a stopped member's own database, which fill writes.
func ReceivePosition(fill func(io.Writer) error) (etcd.Position, error) {
	file, err := scratchFile(fill)
	if err != nil {
		return etcd.Position{}, err
	}
	defer file.Close()
	position, err := readPosition(file)
	if err != nil {
		return position, fmt.Errorf("%w: %w", ErrDamagedMember, err)
	}
	return position, nil
}

func readPosition(file *os.File) (position etcd.Position, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if position.Size, err = file.Seek(0, io.SeekEnd); err != nil || position.Size == 0 {
		return position, errors.Join(errors.New("the file is empty"), err)
	}
	db, err := openDatabase(file)
	if err != nil {
		return position, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		index, members := get(tx, "meta", "consistent_index"), tx.Bucket([]byte("members"))
		if len(index) != 8 || members == nil || tx.Size() > position.Size {
			return errors.New("parts of it are missing")
		}
		position.Index = binary.BigEndian.Uint64(index)
		return readMembers(tx, &position.Members)
	})
	return position, err
}

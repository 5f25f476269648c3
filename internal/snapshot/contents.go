package snapshot

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/rke2"
)

type Contents struct {
	Revision int64
	// EtcdVersion is the version that the members had agreed on, such as 3.6.0.
	EtcdVersion string
	// Identity names the cluster. It is empty if the controller manager had not yet published the CA.
	Identity identity.Cluster
	// Datastore is the UID of the Namespace kube-system.
	Datastore string
	// Manifests holds the SHA-256 of each file of the manifests folder, as RKE2 had last applied it.
	Manifests []string
	// Objects counts by resource: "pods", or for a custom one "addons.k3s.cattle.io".
	Objects map[string]int
	// Nodes and Members are sorted by name.
	Nodes   []Node
	Members []Member

	// live leads from each key to its last revision.
	live map[string]revision
}

// Node is a Kubernetes Node. It has only a name if the API server stored it encrypted.
type Node struct {
	Name           string   `json:"name"`
	Addresses      []string `json:"addresses"`
	KubeletVersion string   `json:"kubeletVersion"`
	Server         bool     `json:"server"`
}

type Member struct {
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
}

// revision is a key of etcd's bucket "key". A deletion has one more byte.
type revision [17]byte

// APIKeys is the prefix of all that the API server keeps in etcd.
const APIKeys = "/registry/"

const (
	nodePrefix  = APIKeys + "minions/"
	addonPrefix = APIKeys + "k3s.cattle.io/addons/"
)

// Has reports whether the snapshot holds an etcd key, such as /registry/configmaps/default/name.
func (c *Contents) Has(key string) bool {
	_, found := c.live[key]
	return found
}

// Keys returns the etcd keys with a prefix, sorted.
func (c *Contents) Keys(prefix string) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(c.live)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}

// Fits reports whether a token, in its full or short form, opens the CAs and keys in the snapshot.
func (c *Contents) Fits(token string) bool {
	_, password := rke2.SplitToken(token)
	return password != "" && c.Has(rke2.BootstrapKey(password))
}

// FittingToken returns the first of the tokens that fits.
func (c *Contents) FittingToken(tokens ...string) (token string, found bool) {
	if i := slices.IndexFunc(tokens, c.Fits); i >= 0 {
		return strings.TrimSpace(tokens[i]), true
	}
	return "", false
}

// Version is the newest release that a Node ran, which a restore must not go below. It is zero if no Node says.
func (c *Contents) Version() (newest rke2.Version) {
	for _, node := range c.Nodes {
		if version, err := rke2.ParseVersion(node.KubeletVersion); err == nil && version.Compare(newest) > 0 {
			newest = version
		}
	}
	return newest
}

// Summary names the snapshot, and says how much it holds.
func (s *Snapshot) Summary() string {
	return fmt.Sprintf("%s, revision %d, %d objects", s.Name, s.Revision, s.Total())
}

func (c *Contents) Total() (total int) {
	for _, count := range c.Objects {
		total += count
	}
	return total
}

func (s *Snapshot) inspect(ctx context.Context) (err error) {
	// The checksum vouches only for the copy. On a database that was damaged before it, bbolt panics or faults.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the snapshot is damaged, though its checksum matches: %v", cause)
		}
	}()
	if s.db, err = openDatabase(s.file); err != nil {
		return fmt.Errorf("the snapshot cannot be opened: %w", err)
	}
	return s.db.View(func(tx *bbolt.Tx) error { return s.read(ctx, tx, s.releasePages) })
}

// openDatabase takes over a file, which may have no name any more.
func openDatabase(file *os.File) (*bbolt.DB, error) {
	return bbolt.Open(file.Name(), 0, &bbolt.Options{
		ReadOnly: true, Timeout: time.Second, OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
}

// read calls release now and then.
func (c *Contents) read(ctx context.Context, tx *bbolt.Tx, release func()) error {
	history := tx.Bucket([]byte("key"))
	if history == nil {
		return errors.New("this is a bbolt database, but not etcd's")
	}
	if err := c.replay(ctx, history, release); err != nil {
		return err
	}
	if len(c.Keys(rke2.BootstrapPrefix)) == 0 {
		return errors.New("this etcd snapshot is not of an RKE2 cluster: it holds no bootstrap data")
	}
	// A compaction drops the last revision if that was a deletion.
	if compacted := get(tx, "meta", "finishedCompactRev"); len(compacted) >= 8 {
		c.Revision = max(c.Revision, int64(binary.BigEndian.Uint64(compacted)))
	}
	c.EtcdVersion = string(get(tx, "cluster", "clusterVersion"))
	c.Objects = map[string]int{}
	for key := range c.live {
		if resource := resourceOf(key); resource != "" {
			c.Objects[resource]++
		}
	}
	object := func(key string) runtime.Object {
		defer release()
		at := c.live[key]
		decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(field(history.Get(at[:]), valueField), nil, nil) // nil if encrypted
		return decoded
	}
	for _, key := range c.Keys(nodePrefix) {
		c.Nodes = append(c.Nodes, describeNode(strings.TrimPrefix(key, nodePrefix), object(key)))
	}
	for _, key := range c.Keys(addonPrefix) {
		at := c.live[key]
		var addon struct{ Spec struct{ Checksum string } }
		if json.Unmarshal(field(history.Get(at[:]), valueField), &addon) == nil && addon.Spec.Checksum != "" {
			c.Manifests = append(c.Manifests, addon.Spec.Checksum)
		}
	}
	if system, ok := object(rke2.SystemNamespaceKey).(*corev1.Namespace); ok {
		c.Datastore = string(system.UID)
	}
	if published, ok := object(rke2.RootCAKey).(*corev1.ConfigMap); ok {
		c.Identity = identity.OfCA([]byte(published.Data["ca.crt"]))
	}
	if err := readMembers(tx, &c.Members); err != nil {
		return fmt.Errorf("the snapshot's list of etcd members is damaged: %w", err)
	}
	slices.SortFunc(c.Members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (c *Contents) replay(ctx context.Context, history *bbolt.Bucket, release func()) error {
	c.live = map[string]revision{}
	read := 0
	return history.ForEach(func(at, record []byte) error {
		if read++; read%recordsBetweenReleases == 0 {
			release()
		}
		key := field(record, keyField)
		if len(at) < len(revision{}) || key == nil {
			return errors.New("the snapshot is damaged, though its checksum matches: a record cannot be read")
		}
		c.Revision = int64(binary.BigEndian.Uint64(at))
		if len(at) > len(revision{}) {
			delete(c.live, string(key))
		} else {
			c.live[string(key)] = revision(at)
		}
		return ctx.Err()
	})
}

func readMembers[M any](tx *bbolt.Tx, members *[]M) error {
	bucket := tx.Bucket([]byte("members"))
	if bucket == nil {
		return nil
	}
	return bucket.ForEach(func(_, text []byte) error {
		var member M
		err := json.Unmarshal(text, &member)
		*members = append(*members, member)
		return err
	})
}

func get(tx *bbolt.Tx, bucket, key string) []byte {
	if found := tx.Bucket([]byte(bucket)); found != nil {
		return found.Get([]byte(key))
	}
	return nil
}

// Fields of etcd's KeyValue message.
const (
	keyField   protowire.Number = 1
	valueField protowire.Number = 5
)

// field finds bytes in a protobuf message without copying the rest, which is most of a database.
func field(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if number == wanted && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):length])
			return content
		}
		message = message[length:]
	}
	return nil
}

func describeNode(name string, object runtime.Object) Node {
	node := Node{Name: name}
	stored, readable := object.(*corev1.Node)
	if !readable {
		return node
	}
	node.KubeletVersion = stored.Status.NodeInfo.KubeletVersion
	node.Server = stored.Labels[rke2.ControlPlaneLabel] != "" || stored.Labels[rke2.EtcdLabel] != ""
	for _, address := range stored.Status.Addresses {
		if address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP {
			node.Addresses = append(node.Addresses, address.Address)
		}
	}
	return node
}

// storedAs holds the resources that Kubernetes keeps under older names.
var storedAs = map[string]string{"minions": "nodes", "controllers": "replicationcontrollers", "ingress": "ingresses", "specs": "services"}

// resourceOf is empty for a key that is no API object.
func resourceOf(key string) string {
	rest, found := strings.CutPrefix(key, APIKeys)
	first, rest, nested := strings.Cut(rest, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch {
	case !found || !nested || first == "ranges" || first == "masterleases" || first == "peerserverleases":
		return ""
	case strings.Contains(first, "."):
		return second + "." + first
	case first == "services":
		first = second
	}
	return cmp.Or(storedAs[first], first)
}

// recordsBetweenReleases keeps what is resident to a few megabytes.
const recordsBetweenReleases = 512

// releasePages lets go of the database's pages that have been read. bbolt maps the file, and they would otherwise count
// as drover's memory until it is closed. They stay in the system's cache, and are read again where needed.
// The length is the file's, all of which is mapped: a damaged database could claim more.
func (s *Snapshot) releasePages() {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, s.db.Info().Data, uintptr(s.Size), unix.MADV_DONTNEED) // only advice
}

// ReadTokens returns the lines of a file of tokens, without blank ones.
func ReadTokens(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	var tokens []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" {
			tokens = append(tokens, line)
		}
	}
	return tokens, err
}

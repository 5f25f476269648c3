package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// initialAnnotation keeps a member's first options in its manifest, so that a later start does not replace the pod.
const initialAnnotation = "etcd.k3s.io/initial"

// etcdLinger is how long the old etcd of an etcd-only server outlives its manifest.
const etcdLinger = 2 * time.Second

type initialOptions struct {
	Cluster string `json:"initial-cluster,omitempty"`
	State   string `json:"initial-cluster-state,omitempty"`
}

func (s *server) etcdURL(scheme, port string) string {
	return scheme + "://" + net.JoinHostPort(s.IPs[0].String(), port)
}

func (s *server) peerURL() string { return s.etcdURL("https", "2380") }

func (s *server) alone() initialOptions { return initialOptions{s.member + "=" + s.peerURL(), "new"} }

func (s *server) nameMember() (err error) {
	if err := os.MkdirAll(s.data.Etcd(), 0o700); err != nil {
		return err
	}
	s.member, err = disk.Keep(s.data.Etcd("name"), s.Name+"-"+disk.RandomHex(8))
	return err
}

// startEtcd resumes, bootstraps or joins, and returns once the member is a voter with a leader.
func (s *server) startEtcd(ctx context.Context) error {
	if err := s.nameMember(); err != nil {
		return err
	}
	initial := s.alone()
	switch {
	case s.initialized():
		logrus.Info("Starting etcd for existing cluster member")
		// After a killall there is no manifest, and etcd needs none of this.
		_ = json.Unmarshal([]byte(s.Pods.Annotation(pods.Etcd, initialAnnotation)), &initial)
	case s.peer == nil:
		logrus.Info("Starting etcd for new cluster, cluster-reset=false")
	default:
		cluster, err := s.join(ctx)
		if err != nil {
			return agent.Shutdown{Reason: fmt.Errorf("etcd cluster join failed: %w", err)}
		}
		logrus.Infof("Starting etcd to join cluster with members %v", cluster)
		initial = initialOptions{strings.Join(cluster, ","), "existing"}
	}
	if err := s.applyEtcd(initial, false); err != nil {
		return err
	}
	s.background(func() { s.lead(ctx) })
	if err := poll.Until(ctx, "Failed to test etcd connection", s.testEtcd); err != nil {
		return err
	}
	logrus.Info("ETCD server is now running")
	return nil
}

// join adds this server as a learner, and returns the members as etcd's initial cluster.
func (s *server) join(ctx context.Context) (cluster []string, err error) {
	for ctx.Err() == nil {
		cluster, err = s.tryJoin(ctx)
		if !errors.Is(err, rpctypes.ErrTooManyLearners) && !errors.Is(err, rpctypes.ErrUnhealthy) {
			return cluster, err
		}
		logrus.Infof("Waiting for other members to finish joining etcd cluster: %v", err)
		poll.Sleep(ctx, 500*time.Millisecond)
	}
	return nil, ctx.Err()
}

func (s *server) tryJoin(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var list memberList
	if err := s.peer.Get(ctx, "/db/info", &list); err != nil {
		return nil, err
	}
	cluster, added := []string{s.member + "=" + s.peerURL()}, false
	for _, member := range list.Members {
		switch {
		case (member.Name == "" || member.Name == s.member) && slices.Contains(member.PeerURLs, s.peerURL()):
			added = true
		case member.Name != s.member && member.Name[:max(0, strings.LastIndex(member.Name, "-"))] == s.Name:
			return nil, errors.Join(errors.New("duplicate node name found, please use a unique name for this node"), os.Remove(s.data.Etcd("name")))
		default:
			cluster = append(cluster, member.Name+"="+member.PeerURLs[0])
		}
	}
	if added {
		return cluster, nil
	}
	etcd, err := s.dialEtcd(slices.DeleteFunc(list.voterURLs(), func(url string) bool { return url == s.etcdURL("https", "2379") })...)
	if err != nil {
		return nil, err
	}
	defer etcd.Close()
	logrus.Infof("Adding member %s to etcd cluster %v", cluster[0], cluster[1:])
	response, err := etcd.MemberAddAsLearner(ctx, []string{s.peerURL()})
	if err != nil {
		return nil, err
	}
	// Another server may have joined since the list was read.
	cluster = cluster[:1]
	for _, member := range response.Members {
		if member.ID != response.Member.ID {
			cluster = append(cluster, member.Name+"="+member.PeerURLs[0])
		}
	}
	return cluster, nil
}

func (s *server) applyEtcd(initial initialOptions, forceNew bool) error {
	spec := pods.Spec{Name: pods.Etcd, Args: []string{"--config-file=" + s.data.Etcd("config")}, Dirs: []string{s.data.Etcd()}}
	security := func(stem, authority string) kube.Object {
		cert, key, ca := s.data.TLS(stem+".crt"), s.data.TLS(stem+".key"), s.data.TLS(authority+".crt")
		spec.Files = append(spec.Files, cert, key, ca)
		return kube.Object{"cert-file": cert, "key-file": key, "trusted-ca-file": ca, "client-cert-auth": true}
	}
	metrics := "http://127.0.0.1:2381"
	if s.Bool("etcd-expose-metrics") {
		metrics += "," + s.etcdURL("http", "2381")
	}
	settings := kube.Object{
		"name": s.member, "data-dir": s.data.Etcd(), "force-new-cluster": forceNew,
		"initial-cluster": initial.Cluster, "initial-cluster-state": initial.State, "initial-advertise-peer-urls": s.peerURL(),
		"advertise-client-urls":     s.etcdURL("https", "2379"),
		"listen-client-urls":        localEtcd + "," + s.etcdURL("https", "2379"),
		"listen-peer-urls":          "https://127.0.0.1:2380," + s.peerURL(),
		"listen-metrics-urls":       metrics,
		"listen-client-http-urls":   "https://127.0.0.1:2382",
		"client-transport-security": security("etcd/server-client", "etcd/server-ca"),
		"peer-transport-security":   security("etcd/peer-server-client", "etcd/peer-ca"),
		"heartbeat-interval":        150, "election-timeout": 1500, "snapshot-count": 10000,
		// A node's power cut spares the machine's page cache, so a sync would only cost time.
		"unsafe-no-fsync": true,
	}
	// A reset lets no other server in, and so needs no address of the host's.
	if forceNew {
		settings["advertise-client-urls"], settings["listen-client-urls"] = localEtcd, localEtcd
		settings["listen-peer-urls"], settings["listen-metrics-urls"] = "https://127.0.0.1:2380", "http://127.0.0.1:2381"
	}
	for _, item := range s.List("etcd-arg") {
		name, value, _ := strings.Cut(strings.TrimLeft(item, "-"), "=")
		settings[name] = etcdValue(name, value)
	}
	encoded, err := json.Marshal(initial)
	if err := errors.Join(err, agent.WriteYAML(s.data.Etcd("config"), settings)); err != nil {
		return err
	}
	spec.Annotations = map[string]string{initialAnnotation: string(encoded)}
	if s.Bool("disable-apiserver") {
		spec.Linger = etcdLinger
	}
	if s.String("profile") != "" {
		if spec.RunAs, err = giveToEtcdUser(slices.Concat(spec.Dirs, spec.Files)); err != nil {
			return err
		}
	}
	return s.Pods.Apply(spec)
}

// etcdValue guesses the type that etcd's config file wants for an etcd-arg.
func etcdValue(name, text string) any {
	if number, err := strconv.Atoi(text); err == nil {
		return number
	}
	isTime := strings.Contains(name, "time") || strings.Contains(name, "duration") || strings.Contains(name, "interval")
	if duration, err := time.ParseDuration(text); err == nil && isTime {
		return duration
	}
	var list []string
	if strings.HasPrefix(text, "[") && yaml.Unmarshal([]byte(text), &list) == nil {
		return list
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

func giveToEtcdUser(paths []string) (*corev1.PodSecurityContext, error) {
	account, err := user.Lookup("etcd")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	err = errors.Join(uidErr, gidErr)
	for _, path := range paths {
		err = errors.Join(err, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, uid, gid))
		}))
	}
	return &corev1.PodSecurityContext{RunAsUser: new(int64(uid)), RunAsGroup: new(int64(gid))}, err
}

// testEtcd is also what every start does for the member: it defragments, and clears a NOSPACE alarm.
func (s *server) testEtcd(ctx context.Context) error {
	// Only the wait for the API server looks at which pods run, so without one the old etcd will do.
	if err := s.Pods.Current(pods.Etcd); err != nil && (!s.Bool("disable-apiserver") || s.Bool("cluster-reset")) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, err := s.etcd.Status(ctx, localEtcd)
	switch {
	case err != nil:
		return fmt.Errorf("failed to get etcd status: %w", err)
	case status.IsLearner:
		return errors.New("this server has not yet been promoted from learner to voting member")
	case status.Leader == 0:
		return rpctypes.ErrNoLeader
	}
	if _, err := s.etcd.Defragment(ctx, localEtcd); err != nil {
		return fmt.Errorf("failed to defragment etcd database: %w", err)
	}
	if slices.ContainsFunc(status.Errors, func(text string) bool { return strings.Contains(text, "NOSPACE") }) {
		if _, err := s.etcd.AlarmDisarm(ctx,
			&clientv3.AlarmMember{MemberID: status.Header.MemberId, Alarm: etcdserverpb.AlarmType_NOSPACE}); err != nil {
			return fmt.Errorf("failed to disarm etcd alarms: %w", err)
		}
	}
	list, err := s.members(ctx)
	if err != nil {
		return err
	}
	var found []string
	for _, member := range list.Members {
		found = append(found, member.Name+"="+member.PeerURLs[0])
	}
	if own := s.member + "=" + s.peerURL(); !slices.Contains(found, own) {
		return fmt.Errorf("this server is a not a member of the etcd cluster. Found %v, expect: %s", found, own)
	}
	return nil
}

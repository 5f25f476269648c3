// Package standin holds the parts of the lab's rke2, which supervises a real etcd and a real Kubernetes control plane.
//
// It has server and agent in every role, with an external etcd too; --cluster-reset; etcd-snapshot, with the schedule and S3;
// certificate check, rotate and rotate-ca; token create and rotate; and secrets-encrypt status and rotate-keys. It lacks
// containerd, crictl, the cloud controller, kube-proxy, tunnels, the embedded registry and CIS network policies.
//
// # What it does not forgive
//
// Like RKE2, it
//   - skips a misspelt key with a warning, and reads an unquoted 0644 as 420;
//   - begins another cluster on a blank server without server:;
//   - exits 1 on a join with another range, domain or token, and refuses a server that a K10 token does not fit;
//   - logs "duplicate node name found" on a join under a member's name, and in newer releases exits 0;
//   - stays activating for ever on an agent with a bad token, a new node password or a reserved label;
//   - leaves its pods running when the unit stops, and a container when its shim is killed;
//   - mounts for a component only what RKE2 would, and reports a crashing one only in kubelet.log;
//   - stops the pods of a server whose Node is annotated or deleted, and writes no tombstone;
//   - ends etcd once more 5 s after a power cut, and on an etcd-only server signals while the old etcd still runs;
//   - exits for ever on a runtime image from a registry under .invalid;
//   - prints nothing with the key log, and its kube-proxy then crashes;
//   - exits 0 from a snapshot that failed, and 1 on a short flag whose long form is in config.yaml;
//   - stops etcd before it refuses a reset with server: set, and replaces the data before it refuses a wrong token;
//   - cannot restore a .zip, or a local path while S3 is configured;
//   - takes only the old token until a restart, and leaves other servers unable to read Secrets after a key's rotation;
//   - refuses a CA without a chain, unless forced.
//
// # Where it knowingly differs
//
//   - Retries take 50 ms to 1 s, where RKE2's take 1 to 15 s. Manifests are scanned every 5 s, not 15.
//   - etcd is always 3.6 on 127.0.0.1, elects after 1.5 s and does not fsync, so a power cut loses no write.
//   - Static pods run in a chroot, without probes, and get 1 s to end. The API server is replaced only if it has changed, and
//     always before the unit signals. It is replaced for new encryption keys, which RKE2's reloads.
//   - The check of the pods at a start comes at once or after 5 s, not every 20 s, and always removes the sandbox that runs.
//   - The key log does not make the unit signal at once.
//   - Every API server's host removes members, without moving the leadership, and one that leaves gives that 15 s.
//   - A deleted Node goes at once, with its password. A bootstrap token joins a node that has a certificate and no Node.
//   - A token's rotation is one transaction.
//   - A private etcd takes SQLite's place, and an SQL endpoint is refused. S3 without keys is asked unsigned.
//   - Keys are ECDSA, and node passwords SHA-256. The supervisor's certificate learns no other server's name.
//   - Images are never needed, so a missing archive goes unnoticed.
//
// # Nodes, pods and charts
//
// The kubelet takes the real one's flags and drop-ins, and exits as it does on bad ones. A Node turns Ready once a pod that
// mounts /etc/cni/net.d has run there. A pod is ready at once, a Job's succeeds, and an image under .invalid is never pulled.
// The annotation lab.drover/behaviour chooses otherwise: run, succeed, crash, never-ready or ignores-term. lab.drover/log is its log.
//
// Each HelmChart gets its Job, which must be scheduled, and a release Secret. A packaged chart gives its main workload, chartContent
// the templates that use no Helm function, and a repository's nothing. A repository under .invalid, or bad values, crash the Job.
//
// On a node, the components log to /var/log/containers. CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS in /etc/default/rke2-server
// gives certificates that end soon.
package standin

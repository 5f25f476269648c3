package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const certificateWarning = cluster.CertificateWarningDays * 24 * time.Hour

// host is never nil: a host whose script failed shows nothing.
func (e *exam) host(name string) *Host { return cmp.Or(e.Hosts[name], &Host{}) }

func (e *exam) unit(n *spec.Node) observe.Unit { return e.State.Hosts[n.Host].Units[n.Role.Unit()] }

func (e *exam) checkReach() {
	for _, n := range e.Cluster.Nodes {
		host := e.State.Hosts[n.Host]
		if e.State.Nodes[n.Name].Maintenance {
			// What is amiss there goes to a finding that is never reported.
			e.ailing[n.Host] = &Finding{}
			e.note("%[1]s is in maintenance; 'drover node resume %[1]s' ends that", n.Host)
			continue
		}
		if host == nil || host.Err == nil {
			continue
		}
		f := Finding{
			Code: HostUnreachable, Subject: n.Host, Cause: "it does not answer over SSH", Evidence: splitLines(host.Err.Error()),
			Remedy: "Check its power and its network. If it is gone for good, 'drover node remove --dead' takes it out.",
			Next:   e.drover("health", "-v", "--limit", n.Host),
		}
		if !errors.Is(host.Err, remote.ErrUnreachable) {
			f.Cause, f.Remedy = "it answers, but cannot be read", "Fix the login, so that the host can be examined."
		}
		if e.State.Nodes[n.Name].Ready {
			f.Evidence = append(f.Evidence, "its Node is Ready, so the host runs, or did until a moment ago")
		}
		e.blame(n.Host, f)
	}
}

func (e *exam) checkIdentity() {
	if e.restore != nil {
		return
	}
	if err := e.view.CheckAllOfOneCluster(); err != nil {
		e.add(Finding{
			Code: ClusterSplit, Subject: "inventory", Cause: "its hosts are not all of one cluster", Evidence: splitLines(err.Error()),
			Remedy: "Correct the inventory before any command that changes hosts.", Next: e.drover("inventory", "graph"),
		})
	}
	silent := slices.ContainsFunc(e.Cluster.Servers(), func(n *spec.Node) bool { return e.ailing[n.Host] != nil })
	if e.view.Exists() || silent {
		return
	}
	f := Finding{
		Code: NoCluster, Subject: "cluster", Cause: "no server holds a cluster",
		Evidence: []string{"no etcd data on " + words.List(spec.Hosts(e.Cluster.Servers()))},
		Remedy:   "Build it.", Next: e.drover("converge"),
	}
	if len(e.Snapshots.Snapshots) > 0 {
		f.Evidence = append(f.Evidence, words.Count(len(e.Snapshots.Snapshots), "snapshot")+" can be had")
		f.Remedy, f.Next = "Bring it back from a snapshot.", e.drover("recover", "--dry-run")
	}
	e.add(f)
}

func (e *exam) checkOperations() {
	u := e.view.Unfinished()
	// Those of an upgrade and a removal are the versions and the cordons.
	if u == nil || u.Operation == cluster.OpUpgrade || u.Operation == cluster.OpRemove {
		return
	}
	finding := Finding{
		Code: OperationUnfinished, Subject: string(u.Operation), Cause: "it was begun and not finished", Evidence: []string{u.Evidence},
		Remedy: "Unless it is running now, run it again: it goes on where it stopped. " + u.WayOut, Next: e.drover(u.Command...),
	}
	if u.Operation != cluster.OpRestore {
		e.add(finding)
		return
	}
	for _, n := range e.reached() {
		if record := e.State.Hosts[n.Host].Record; record != nil && record.Restore != nil && !record.Restore.Copy {
			// It stops and wipes servers on purpose, so nothing else may be advised for them.
			e.restore = e.add(finding)
			e.ailing[n.Host] = cmp.Or(e.ailing[n.Host], e.restore)
		}
	}
}

// checkDatastore accounts for whatever the nodes lack in a cluster that has forgotten them.
func (e *exam) checkDatastore() {
	emptied := e.view.CheckDatastoreAge()
	if emptied == nil {
		return
	}
	cause, remedy, _ := strings.Cut(emptied.Error(), "\n")
	finding := e.add(Finding{
		Code: DatastoreEmptied, Subject: "cluster", Cause: "RKE2 found no data at a start, and began an empty cluster", Evidence: []string{cause},
		Remedy: remedy, Next: e.drover("snapshot", "list"),
	})
	for _, n := range e.reached() {
		e.ailing[n.Host] = cmp.Or(e.ailing[n.Host], finding)
	}
}

type fullDisk struct {
	Disk
	finding *Finding
	// vital says that the node cannot run without room on it.
	vital bool
}

func (d Disk) byteRoom() cluster.Room  { return cluster.Room{Free: d.Free, Total: d.Size} }
func (d Disk) inodeRoom() cluster.Room { return cluster.Room{Free: d.FreeInodes, Total: d.Inodes} }

func (e *exam) checkDisks() {
	for _, n := range e.reached() {
		vital := vitalFolders(cluster.DataDirInUse(n, e.State.Hosts[n.Host]))
		for _, d := range e.host(n.Host).Disks {
			f := Finding{
				Code: DiskFull, Subject: n.Host + ":" + d.Mount,
				Cause:    fmt.Sprintf("less than %d%% of the file system is free", cluster.EvictionPercent),
				Evidence: []string{fmt.Sprintf("%d of %d MiB free", d.Free>>20, d.Size>>20), "it holds " + words.List(d.Holds)},
				Remedy:   "Delete what is not needed, or grow it.",
				Next:     Command{n.Host, commandLine("du", "-xh", "-d", "4", d.Mount) + " | sort -h | tail -n 20"},
			}
			if !d.byteRoom().Low() {
				if !d.inodeRoom().Low() {
					continue
				}
				f.Cause, f.Evidence[0] = "the file system is running out of inodes", fmt.Sprintf("%d of %d inodes free", d.FreeInodes, d.Inodes)
				f.Next.Line = commandLine("du", "-x", "--inodes", "-d", "4", d.Mount) + " | sort -n | tail -n 20"
			}
			isVital := slices.ContainsFunc(d.Holds, func(folder string) bool { return slices.Contains(vital, folder) })
			e.fullDisks[n.Host] = append(e.fullDisks[n.Host], fullDisk{d, e.add(f), isVital})
		}
	}
}

// exhaustedDisk returns the finding of a disk so full that writes which the node depends on fail.
func (e *exam) exhaustedDisk(host string) *Finding {
	for _, d := range e.fullDisks[host] {
		if d.vital && (d.byteRoom().Exhausted() || d.inodeRoom().Exhausted()) {
			return d.finding
		}
	}
	return nil
}

func (e *exam) checkClocks() {
	skews := preflight.Skews(e.State)
	for _, n := range e.reached() {
		if skew, skewed := skews[n.Host]; skewed {
			e.add(Finding{
				Code: ClockSkew, Subject: n.Host,
				Cause:    "its clock differs from the others', and certificates, tokens and leases need clocks that agree",
				Evidence: []string{"it is at least " + skew}, Remedy: "Run a time service there; ntp_enabled: true has converge set one up.",
				Next: onHost(n.Host, "timedatectl", "status"),
			})
		}
	}
}

// checkHostCertificates makes one finding for all hosts, since one command fixes them.
func (e *exam) checkHostCertificates() {
	for _, expired := range []bool{true, false} {
		f := Finding{Code: HostCertificateExpiring,
			Cause:  "RKE2's certificates end within " + span(certificateWarning) + ", and renew only at a restart",
			Remedy: "Rotate them.", Next: e.drover("certs", "rotate")}
		var hosts []string
		for _, n := range e.reached() {
			ending := pick.Where(e.Certificates[n.Host], func(c observe.Certificate) bool { return c.Expires.Sub(e.Now) < certificateWarning })
			if len(ending) == 0 {
				continue
			}
			soonest := slices.MinFunc(ending, func(a, b observe.Certificate) int { return a.Expires.Compare(b.Expires) })
			if soonest.Expires.Before(e.Now) != expired {
				continue
			}
			hosts = append(hosts, n.Host)
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s, the first of them %s on %s",
				n.Host, words.Count(len(ending), "certificate"), soonest.File, soonest.Expires.UTC().Format(time.DateOnly)))
			if slices.ContainsFunc(ending, func(c observe.Certificate) bool { return c.Service == rke2.Authorities.Name }) {
				f.Remedy, f.Next = "A CA is among them: run 'drover certs rotate-ca' before it ends; see docs/secrets.md.", e.drover("certs", "check")
			}
		}
		if f.Subject = words.List(hosts); len(hosts) == 0 {
			continue
		}
		if !expired {
			e.add(f)
			continue
		}
		f.Code, f.Cause = HostCertificateExpired, "RKE2's certificates have expired, so its parts refuse each other"
		for _, host := range hosts {
			e.blame(host, f)
		}
	}
}

func (e *exam) checkMembership() {
	for _, n := range e.reached() {
		unit, probed := e.unit(n), e.State.Hosts[n.Host]
		rejection := passwordRejection(e.host(n.Host).recentRuns())
		switch because := e.view.Named(n.Host).ReplaceReason; {
		case e.restore != nil && (!unit.Active() || because != ""):
			e.ailing[n.Host] = cmp.Or(e.ailing[n.Host], e.restore)
		case rejection != "" && !unit.Active():
			f := Finding{
				Code: NodePasswordRejected, Subject: n.Host, Evidence: []string{rke2.LogMessage(rejection), because},
				Cause:  fmt.Sprintf("the cluster knows the name %s with another password: the host was reinstalled, or two hosts share it", n.Name),
				Remedy: "If no other host has that name, let the cluster forget the old password. Or put the old " + rke2.NodePasswordPath + " back.",
				Next:   kubectl(systemNamespace, "delete", "secret", n.Name+rke2.NodePasswordSuffix),
			}
			// A reinstalled host has more to be forgotten than its password.
			if because != "" || probed.Record == nil {
				f.Next = e.drover("node", "replace", n.Host)
			}
			e.blame(n.Host, f)
		case because != "":
			e.blame(n.Host, Finding{
				Code: HostIdentityLost, Subject: n.Host, Cause: "it cannot take up its name in the cluster", Evidence: []string{because},
				Remedy: "Have the cluster forget the earlier node, and join this one.", Next: e.drover("node", "replace", n.Host),
			})
		case e.view.Named(n.Host).Status == cluster.NotJoined && !unit.Starting() && !unit.Active() && unit.State != "failed":
			if e.ailing[n.Host] = e.finding(NoCluster, "cluster"); e.ailing[n.Host] != nil {
				continue
			}
			evidence := "RKE2 is not installed"
			if !probed.Install.Version.IsZero() {
				evidence = n.Role.Unit() + " is " + unit.State + ", and has never finished joining"
			}
			e.blame(n.Host, Finding{
				Code: HostNotJoined, Subject: n.Host, Cause: "it is in the inventory and not in the cluster", Evidence: []string{evidence},
				Remedy: "Join it, or take it out of the inventory.", Next: e.drover("node", "add", n.Host),
			})
		}
	}
}

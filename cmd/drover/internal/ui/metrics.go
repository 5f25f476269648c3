package ui

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
)

// MetricsStart begins all that Prometheus returns.
const MetricsStart = "# HELP drover_"

// Metrics is a cluster's health for a monitor.
type Metrics struct {
	// Name and Pin come from the inventory, so the series stay the same when no host answers. Pin may be empty.
	Name, Pin           string
	Now                 time.Time
	Health              cluster.HealthReport
	NodesRead           bool
	Certificates        map[string][]observe.Certificate
	CertificateFailures map[string]error
	// Etcd and Snapshots are nil with an external datastore.
	Etcd      *cluster.EtcdStatus
	Snapshots *backup.Catalog
}

// exposition gathers gauges, each with its samples together.
type exposition struct {
	common  []string
	names   []string
	samples map[string]string
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// gauge adds a sample. labels are names and values in turn.
func (e *exposition) gauge(name, help string, value float64, labels ...string) {
	if name = "drover_" + name; e.samples[name] == "" {
		e.names, e.samples[name] = append(e.names, name), fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
	}
	var pairs []string
	for pair := range slices.Chunk(slices.Concat(e.common, labels), 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	e.samples[name] += name + "{" + strings.Join(pairs, ",") + "} " + strconv.FormatFloat(value, 'f', -1, 64) + "\n"
}

func (e *exposition) flag(name, help string, is bool, labels ...string) {
	e.gauge(name, help, map[bool]float64{true: 1}[is], labels...)
}

func (e *exposition) read(part string, whole bool) {
	e.flag("read_complete", "Whether all of a part could be read. What could not has no series.", whole, "part", part)
}

// Prometheus spells the text format. Samples carry no time, which a textfile collector would refuse.
func (m Metrics) Prometheus() string {
	e := &exposition{common: []string{"cluster_name", m.Name}, samples: map[string]string{}}
	if m.Pin != "" {
		e.common = append(e.common, "cluster_id", m.Pin)
	}
	e.flag("healthy", "Whether drover health found no problem.", m.Health.Healthy)
	e.gauge("health_problems", "The problems that drover health found.", float64(len(m.Health.Problems)))
	e.gauge("health_timestamp_seconds", "When these metrics were read.", float64(m.Now.Unix()))
	e.flag("operation_unfinished", "Whether an operation, such as an upgrade, is under way or was cut short.", m.Health.Unfinished != nil)
	m.hosts(e)
	m.certificates(e)
	if m.Etcd != nil {
		m.etcd(e)
		m.snapshots(e)
	}
	return strings.Join(pick.Map(e.names, func(name string) string { return e.samples[name] }), "")
}

func (m Metrics) hosts(e *exposition) {
	ready := 0.0
	for _, h := range m.Health.Hosts {
		e.flag("host_reachable", "Whether the host answered over SSH.", h.Unit != "unreachable", "host", h.Host)
		if h.API != "" {
			e.flag("api_server_ready", "Whether the host's API server is ready.", h.API == "ready", "host", h.Host)
		}
		if !m.NodesRead {
			continue
		}
		e.flag("node_ready", "Whether the host's Node is Ready, and not in maintenance.", h.Node == "Ready", "host", h.Host)
		if h.Node == "Ready" {
			ready++
		}
	}
	e.gauge("nodes", "The inventory's nodes that were examined.", float64(len(m.Health.Hosts)))
	if e.read("nodes", m.NodesRead); m.NodesRead {
		e.gauge("nodes_ready", "Those of them whose Node is Ready.", ready)
	}
}

func (m Metrics) certificates(e *exposition) {
	e.read("certificates", len(m.CertificateFailures) == 0)
	for _, host := range slices.Sorted(maps.Keys(m.Certificates)) {
		services := pick.Add(nil, pick.Map(m.Certificates[host], func(c observe.Certificate) string { return c.Service })...)
		for _, service := range services {
			first := soonest(pick.Where(m.Certificates[host], func(c observe.Certificate) bool { return c.Service == service }))
			e.gauge("certificate_remaining_seconds", "The time left on the service's certificate that ends first.",
				float64(first.Expires.Unix()-m.Now.Unix()), "host", host, "service", service)
		}
	}
}

func (m Metrics) etcd(e *exposition) {
	quorum := cmp.Or(m.Health.Etcd, &cluster.EtcdHealth{})
	e.flag("etcd_quorum", "Whether a member was seen to have a quorum.", quorum.Quorum)
	e.gauge("etcd_voters_healthy", "The voters that were seen to be healthy.", float64(quorum.Healthy))
	if m.Health.Etcd != nil {
		e.gauge("etcd_voters", "The voting members of etcd.", float64(quorum.Voters))
		e.gauge("etcd_voters_needed", "The voters that a quorum needs.", float64(quorum.Needed))
	}
	whole := true
	for _, member := range m.Etcd.Members {
		if member.Host == "" || member.Quota == 0 {
			whole = false
			continue
		}
		e.gauge("etcd_size_bytes", "The database's size, which counts against the quota.", float64(member.Size), "host", member.Host)
		e.gauge("etcd_in_use_bytes", "The size that a defragmentation would leave.", float64(member.InUse), "host", member.Host)
		e.gauge("etcd_quota_bytes", "The size at which the member refuses writes.", float64(member.Quota), "host", member.Host)
		e.gauge("etcd_alarms", "The alarms that the member has raised.", float64(len(member.Alarms)), "host", member.Host)
	}
	e.read("etcd", whole)
}

func (m Metrics) snapshots(e *exposition) {
	whole := len(m.Snapshots.Unread) == 0
	e.read("snapshots", whole)
	age, ages := math.Inf(1), map[string]float64{}
	for _, s := range pick.Where(m.Snapshots.Snapshots, func(s backup.Stored) bool { return s.Size > 0 }) { // the oldest comes first
		age = float64(m.Now.Unix() - s.Taken.Unix())
		ages[s.Place()] = age
	}
	if whole || len(ages) > 0 {
		e.gauge("snapshot_age_seconds", "The age of the newest snapshot, or +Inf if there is none.", age)
	}
	for _, place := range slices.Sorted(maps.Keys(ages)) {
		e.gauge("snapshot_copy_age_seconds", "The age of the newest snapshot on a server, or in S3.", ages[place], "place", place)
	}
}

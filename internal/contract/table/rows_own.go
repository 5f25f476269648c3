package table

const OwnTopic = "drover's own variables"

func own(names string, kind Type, effect string) Row { return supported(names, kind, effect) }

var ownSections = []section{
	{topic: OwnTopic, rows: []Row{
		own("rke2_cluster_id", Text, "The cluster that this inventory is for, as 'drover id' prints it. Hosts of another are refused.").access(),
		own("rke2_version", Version, "The exact release, such as v1.34.3+rke2r3."),
		own("rke2_channel", Text, "The channel that a new cluster follows when no version is set."),
		own("rke2_channel_url", URL, "Where channels are looked up."),
		own("rke2_artifact_url", URL, "Where releases are downloaded from."),
		own("rke2_artifact_dir", Text, "A folder on the operator's machine that releases are pushed from."),
		own("rke2_checksums", Map, "Pinned SHA-256 sums, by file name."),
		own("rke2_install_method", Text, "How RKE2 is installed. Unset, each host's kind decides.").choices("tar rpm"),
		own("rke2_bootstrap_server", Text, "The etcd member that bootstraps a new cluster."),
		own("rke2_endpoint", Map, "Its key mode is direct, external or kube_vip."),
		own("rke2_registration_address", Host, "An address that forwards port 9345, through which nodes join."),
		own("rke2_token", Text, "The server token. Unset, it is the live cluster's, or generated into credentials_dir.").secret(),
		own("rke2_agent_token", Text, "A token that joins agents only.").secret(),
		own("rke2_ca_certificate", Block, "Your CA with its chain up to the root, as PEM text or a file. The cluster's CAs are issued under it."),
		own("rke2_ca_key", Block, "Its key, as PEM text or a file. Only a bootstrap and 'drover certs rotate-ca' need it, and no host gets it.").
			secret(),
		own("rke2_ingress_controller", Words,
			"ingress-nginx, traefik, both (the first is the default class) or none.").choices("ingress-nginx traefik none"),
		own("rke2_external_datastore", Any,
			"An etcd, PostgreSQL or MySQL that others run: its endpoint, or a map of endpoint, cafile, certfile and keyfile."),
		direct("rke2_etcd_snapshot_schedule_cron", Text, config("etcd-snapshot-schedule-cron")),
		direct("rke2_etcd_snapshot_retention", Int, config("etcd-snapshot-retention")),
		direct("rke2_etcd_snapshot_compress", Bool, config("etcd-snapshot-compress")),
		own("rke2_etcd_s3", Map, "Uploads snapshots. Its keys are RKE2's etcd-s3-* keys without that prefix, such as bucket and access_key."),
		own("rke2_snapshot_recipients", Words, "Public keys of age or SSH, to which snapshot bundles on the operator's machine are encrypted."),
		direct("rke2_profile", Text, config("profile")).choices("cis etcd").as(Supported,
			"The hosts also get the etcd account and the kernel values that the profile needs."),
		own("rke2_data_dir", Path, "RKE2's data folder.").in(Inherited).access(),
		own("rke2_registries", Map, "The mirrors and configs of registries.yaml, laid over those that Kubespray's variables give.").in(Inherited),
		own("rke2_cluster_config", Map, "Keys of config.yaml for every node; agents get those that they know.").in(Inherited),
		own("rke2_server_config", Map, "Keys of config.yaml for servers.").in(Inherited),
		own("rke2_agent_config", Map, "Keys of config.yaml for agents.").in(PerHost),
		own("rke2_host_config", Map, "Keys of config.yaml for one host, laid over the other three.").in(PerHost),
		own("rke2_unmanaged_charts", Words, "Packaged charts, such as rke2-calico, for which drover writes no HelmChartConfig. "+
			"Variables that become their values then have no effect."),
		own("rke2_cluster_dns_ipv6", Address, "The DNS Service's second address, as in a dual-stack cluster bootstrapped with RKE2's defaults."),
		own("rke2_telemetry", Bool, "True keeps rke2-security-responder, which sends facts about the cluster to RKE2's makers."),
		own("rke2_disposable", Bool, "Recorded when the cluster is bootstrapped: drills may destroy it."),
		own("rke2_packages", Words, "The distribution's packages to install before RKE2 starts. None is ever removed.").in(Inherited),
		own("rke2_files", List, "Files to put on the host: each has dest, src or content, and may have mode, owner, group and restart.").
			in(Inherited),
		own("rke2_trusted_cas", List, "Certificates for the system's trust store: PEM texts, or files.").in(Inherited),
		own("rke2_hooks", List, "Scripts around a node's preparation, restart and removal: each has name, at, run or script, and may have "+
			"local and timeout.").in(Inherited),
		own("rke2_firewall", Text, "managed opens the cluster's ports in firewalld or ufw.").choices("managed unmanaged").in(Inherited),
		own("rke2_addons", List, "Add-ons: each has a name, and one of manifests, kustomize, chart, chart_config and catalogue."),
		own("rke2_ingress_policy", Map, "What each Ingress needs: require_class, required_annotations. enforce is admission_policy or kyverno."),
		own("rke2_gitops", Map, "For 'drover gitops bootstrap': "+
			"tool (argocd or flux), repository, revision, path, needs, and username and password or ssh_key and known_hosts."),
	}},
}

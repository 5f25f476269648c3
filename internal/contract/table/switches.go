package table

import (
	"slices"
	"strings"
)

func on(names ...string) Switch {
	return Switch{strings.Join(names, " or ") + " is true", func(v Values) bool { return slices.ContainsFunc(names, v.On) }}
}

func is(name string, values ...string) Switch {
	return Switch{name + " is " + strings.Join(values, " or "), func(v Values) bool { return slices.Contains(values, v.Text(name)) }}
}

func plugin(names ...string) Switch { return is("kube_network_plugin", names...) }

func all(switches ...Switch) []Switch { return switches }

// CiliumReplacesKubeProxy reads a switch that was once a word.
func CiliumReplacesKubeProxy(v Values) bool {
	return slices.Contains([]string{"true", "yes", "on", "1", "strict"}, strings.ToLower(v.Text("cilium_kube_proxy_replacement")))
}

// KubeProxy holds unless the inventory removes or replaces kube-proxy.
var KubeProxy = Switch{"kube-proxy is deployed", func(v Values) bool {
	return !v.On("kube_proxy_remove") && !v.On("calico_bpf_enabled") && !CiliumReplacesKubeProxy(v)
}}

// calicoBGP holds where Calico speaks BGP, which it also does for a pool without VXLAN.
var calicoBGP = Switch{"calico_network_backend is bird, or a pool does not use VXLAN", func(v Values) bool {
	backend := v.Text("calico_network_backend")
	return backend == "bird" || backend != "none" && (is("calico_ipip_mode", "Always", "CrossSubnet").Holds(v) ||
		v.Text("calico_vxlan_mode") == "Never" || v.Text("calico_vxlan_mode_ipv6") == "Never")
}}

// IngressNginx holds when RKE2's ingress-nginx is to run.
var IngressNginx = Switch{"ingress_nginx_enabled is true, or rke2_ingress_controller names ingress-nginx", func(v Values) bool {
	return v.On("ingress_nginx_enabled") || slices.Contains(v.Words("rke2_ingress_controller"), "ingress-nginx")
}}

var (
	ipv4   = on("ipv4_stack")
	ipv6   = on("ipv6_stack")
	hasDNS = is("dns_mode", "coredns")
	// localBalancer holds where Kubespray would put nginx or HAProxy on each node.
	localBalancer = Switch{"loadbalancer_apiserver_localhost is not false", func(v Values) bool {
		return v.Text("loadbalancer_apiserver_localhost") == "" || v.On("loadbalancer_apiserver_localhost")
	}}
	hasProxy = Switch{"http_proxy or https_proxy is set", func(v Values) bool {
		return v.Text("http_proxy") != "" || v.Text("https_proxy") != ""
	}}
)

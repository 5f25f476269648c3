package kubelet

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// serve opens the health port, and the port on which the API server's node proxy finds /configz and the Pods' logs.
func (k *kubelet) serve() error {
	c := &k.config
	healthz := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }
	if c.TLSCertFile != "" && c.Authentication.X509.ClientCAFile != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCertFile, c.TLSPrivateKeyFile)
		if err != nil {
			return err
		}
		clients, err := certutil.NewPool(c.Authentication.X509.ClientCAFile)
		if err != nil {
			return err
		}
		mux := http.NewServeMux()
		mux.HandleFunc("/healthz", healthz)
		mux.HandleFunc("/configz", func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]any{"kubeletconfig": c}) // fails only if the client has gone
		})
		mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
			pod, err := k.core.Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
			if err != nil {
				http.Error(w, err.Error(), http.StatusNotFound)
				return
			}
			fmt.Fprint(w, pod.Annotations[catalog.PodLog])
		})
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the lab's kubelet runs no container", http.StatusNotImplemented)
		})
		secure := &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}
		if err := listen(c.Address, c.Port, secure, mux); err != nil {
			return err
		}
	}
	if *c.HealthzPort == 0 {
		return nil
	}
	return listen(c.HealthzBindAddress, *c.HealthzPort, nil, http.HandlerFunc(healthz))
}

func listen(host string, port int32, secure *tls.Config, handler http.Handler) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(port)))
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	return nil
}

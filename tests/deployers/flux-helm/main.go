// Command flux-helm runs the real Helm under the field manager of Flux's helm-controller, which
// calls Helm as a library. Helm's command has no flag for that, so a proxy renames it on the way.
//
//	flux-helm ARG...
//
// KUBECONFIG names the cluster.
package main

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	rename := func(request *httputil.ProxyRequest) {
		request.SetURL(server)
		if query := request.Out.URL.Query(); query.Has("fieldManager") {
			query.Set("fieldManager", "helm-controller")
			request.Out.URL.RawQuery = query.Encode()
		}
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: rename, Transport: transport})
	defer proxy.Close()

	helm := exec.Command("helm", append(arguments, "--kube-apiserver", proxy.URL)...)
	helm.Stdout, helm.Stderr = os.Stdout, os.Stderr
	return helm.Run()
}

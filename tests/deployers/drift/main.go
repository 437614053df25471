// Command drift corrects the drift of a Helm release once, with the engine and the options of Flux's
// helm-controller, and prints each write. It prints nothing for a release that is in sync.
//
//	drift RELEASE NAMESPACE < MANIFEST
//
// KUBECONFIG names the cluster. Every object of the release must be a namespaced one.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const manager = "helm-controller"

func main() {
	if err := correct(context.Background(), os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func correct(ctx context.Context, release, namespace string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}

	objects, err := utils.ReadObjects(os.Stdin)
	if err != nil {
		return err
	}
	if err := normalize.UnstructuredListWithScheme(objects, cluster.Scheme()); err != nil {
		return err
	}
	// Helm adds these as it applies, so the manifest of a release lacks them.
	utils.SetCommonMetadata(objects,
		map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		map[string]string{"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace})
	for _, object := range objects {
		object.SetNamespace(namespace)
	}

	diffs, err := jsondiff.UnstructuredList(ctx, client.NewDryRunClient(cluster), objects,
		jsondiff.FieldOwner(manager), jsondiff.Rationalize(true), jsondiff.Graceful(true))
	if err != nil {
		return err
	}
	for _, diff := range diffs {
		err = errors.Join(err, write(ctx, cluster, diff))
	}
	return err
}

func write(ctx context.Context, cluster client.Client, diff *jsondiff.Diff) error {
	kind, owner := diff.GroupVersionKind().Kind, client.FieldOwner(manager)
	switch diff.Type {
	case jsondiff.DiffTypeCreate:
		fmt.Println("create", kind, diff.GetName())
		return cluster.Create(ctx, diff.DesiredObject, owner)
	case jsondiff.DiffTypeUpdate:
		patch, err := json.Marshal(diff.Patch)
		if err != nil {
			return err
		}
		fmt.Println("patch", kind, diff.GetName(), string(patch))
		return cluster.Patch(ctx, diff.DesiredObject, client.RawPatch(types.JSONPatchType, patch), owner)
	}
	return nil
}

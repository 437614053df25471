// Command flux-values prints the values that Flux's helm-controller hands to Helm, as JSON.
//
//	flux-values < FILE
//
// FILE is a JSON object with the `spec` of a HelmRelease, and the `objects` that it refers to.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var input struct {
		Spec struct {
			Values     map[string]any
			ValuesFrom []meta.ValuesReference
		}
		Objects []unstructured.Unstructured
	}
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		return err
	}
	values, err := chartutil.ChartValuesFromReferences(context.Background(), logr.Discard(),
		cluster{objects: input.Objects}, "", input.Spec.Values, input.Spec.ValuesFrom...)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(values)
}

// cluster answers reads from a list.
type cluster struct {
	client.Client
	objects []unstructured.Unstructured
}

func (c cluster) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := reflect.TypeOf(into).Elem().Name()
	for _, object := range c.objects {
		if object.GetKind() == kind && object.GetName() == key.Name {
			return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
		}
	}
	return errors.NewNotFound(schema.GroupResource{Resource: kind}, key.Name)
}

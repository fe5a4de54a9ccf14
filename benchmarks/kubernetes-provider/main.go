// Pulumi's Kubernetes provider, for the baseline of the no-change benchmark.
// Its own main package embeds generated files that are not published. They only answer schema requests.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	provider.Serve("kubernetes", "4.25.0", []byte(`{"name": "kubernetes"}`), []byte("{}"))
}

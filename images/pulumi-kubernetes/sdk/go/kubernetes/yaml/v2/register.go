package v2

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// RegisterResource declares an object under the type token that Pulumi has for its kind.
func RegisterResource(
	ctx *pulumi.Context, apiVersion, kind, name string, fields kubernetes.UntypedArgs, opts ...pulumi.ResourceOption,
) (pulumi.CustomResource, error) {
	if apiVersion == "v1" {
		apiVersion = "core/v1"
	}
	object := new(kubernetes.Object)
	return object, ctx.RegisterResource("kubernetes:"+apiVersion+":"+kind, name, fields, object, opts...)
}

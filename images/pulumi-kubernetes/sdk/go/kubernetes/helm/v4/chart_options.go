// The two options of a chart that are objects. Pulumi's SDK fills them by reflection: it finds an option's
// output type through its To…Output method, and the fields through their tags.
package v4

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type RepositoryOpts struct {
	Repo     *string               `pulumi:"repo"`
	Username *string               `pulumi:"username"`
	Password *string               `pulumi:"password"`
	CaFile   pulumi.AssetOrArchive `pulumi:"caFile"`
	CertFile pulumi.AssetOrArchive `pulumi:"certFile"`
	KeyFile  pulumi.AssetOrArchive `pulumi:"keyFile"`
}

type PostRenderer struct {
	Command string   `pulumi:"command"`
	Args    []string `pulumi:"args"`
}

type (
	RepositoryOptsInput interface {
		pulumi.Input
		ToRepositoryOptsOutput() RepositoryOptsOutput
	}
	PostRendererInput interface {
		pulumi.Input
		ToPostRendererOutput() PostRendererOutput
	}
	RepositoryOptsOutput struct{ *pulumi.OutputState }
	PostRendererOutput   struct{ *pulumi.OutputState }
)

func (RepositoryOptsOutput) ElementType() reflect.Type { return reflect.TypeFor[RepositoryOpts]() }
func (PostRendererOutput) ElementType() reflect.Type   { return reflect.TypeFor[PostRenderer]() }

func (o RepositoryOptsOutput) ToRepositoryOptsOutput() RepositoryOptsOutput { return o }
func (o PostRendererOutput) ToPostRendererOutput() PostRendererOutput       { return o }

func init() {
	pulumi.RegisterOutputType(RepositoryOptsOutput{})
	pulumi.RegisterOutputType(PostRendererOutput{})
}

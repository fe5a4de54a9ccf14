package kubernetes

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// UntypedArgs makes an object that was read from YAML a pulumi.Input.
type UntypedArgs map[string]any

func (UntypedArgs) ElementType() reflect.Type { return reflect.TypeFor[map[string]any]() }

// Object is a resource of any kind. Programs get its outputs from the engine, so the provider needs none of them.
type Object struct{ pulumi.CustomResourceState }

// Takes the place of the provider's Go SDK, whose 26 MB of typed resources the provider does not need.
// It holds the few names that the components yaml/v2 and helm.sh/v4 use.
module github.com/pulumi/pulumi-kubernetes/sdk/v4

go 1.27.3

"""The Go packages that a program links but spends no time in. Compiling them unoptimised shortens a first build."""

# These pin the same libraries and get the same flags for them, so that Go compiles client-go once for all three.
SHARING_PROGRAMS = ("pulumi-kubernetes", "coredns", "flannel")
_KUBERNETES_GROUPS = (
    "k8s.io/api",
    *(f"k8s.io/client-go/{each}" for each in ("kubernetes/typed", "informers", "listers")),
)
# The API groups whose typed clients each program uses. client-go brings about 50 versions of groups, used or not.
_USED_GROUPS = {
    **dict.fromkeys(SHARING_PROGRAMS, ("core", "discovery")),
    "training-operator": ("admissionregistration", "autoscaling", "coordination", "core", "rbac"),
}
_UNUSED = {
    "flannel": ("github.com/tencentcloud", "go.etcd.io"),
    # Clouds' SDKs wait for the network. The others serve commands that trainyard does not run.
    "pulumi": (
        *("cloud.google.com", "github.com/Azure", "github.com/AzureAD", "github.com/aws", "google.golang.org/api"),
        *("github.com/ProtonMail", "github.com/git-pkgs", "github.com/go-git", "github.com/hashicorp"),
        "github.com/pb33f",
        *("github.com/pulumi/pulumi-cloud-sdk", "github.com/pulumi/pulumi/pkg/v3/codegen"),
        *("github.com/pulumi/pulumi/pkg/v3/cmd", "go.mongodb.org", "go.opentelemetry.io/collector"),
    ),
    "pulumi-kubernetes": (
        *("github.com/ProtonMail", "github.com/go-git", "github.com/google/cel-go", "github.com/hashicorp"),
        *("github.com/pulumi/pulumi/pkg/v3/codegen", "github.com/pulumi/pulumi/sdk/v3/go/pulumi", "helm.sh"),
        *("k8s.io/apiextensions-apiserver", "k8s.io/apiserver", "k8s.io/kubectl", "sigs.k8s.io/kustomize"),
    ),
}


def omitting_tag(program: str) -> str:
    """Returns a build tag that leaves out code which the program cannot reach, or ""."""
    # Pulumi speaks to Google's storage over HTTP, and this is the tag with which Google's library drops gRPC's xDS.
    return "disable_grpc_modules" if program == "pulumi" else ""


def compiler_flags(program: str) -> list[str]:
    """Returns flags for `go build`, of which the last that matches a package holds. They change no behaviour."""
    unused = _UNUSED.get(program, ())
    if program in _USED_GROUPS:
        unused += (*_KUBERNETES_GROUPS, "k8s.io/client-go/applyconfigurations")
    used = [f"{parent}/{group}" for group in _USED_GROUPS.get(program, ()) for parent in _KUBERNETES_GROUPS]
    return [
        *(f"-gcflags={each}/...=-dwarf=false -N -l" for each in unused),
        *(f"-gcflags={each}/...=-dwarf=false" for each in used),
    ]

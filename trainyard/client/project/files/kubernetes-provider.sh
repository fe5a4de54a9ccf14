# Written by scripts/setup. Starts Pulumi's Kubernetes provider, and builds it first if this machine lacks it.

project=$PWD
until [ -e "$project/Pulumi.yaml" ] || [ -z "$project" ]; do project=${project%/*}; done
own=$project/.trainyard

# A proxy for package downloads does not know the clusters that trainyard built.
for file in "$own"/clusters/*/api-host; do
    [ ! -e "$file" ] || { read -r host < "$file"; export NO_PROXY="$host,${NO_PROXY:-${no_proxy-}}"; }
done

# The provider leaves a copy of each kubeconfig among the temporary files.
if [ -d "$own" ]; then
    mkdir -p "$own/tmp" && export TMPDIR="$own/tmp"
    find "$own/tmp" -name 'kubeconfig*' -mtime +0 -delete
fi

# By itself the provider outlives a killed CLI by minutes, and goes on changing the cluster.
start() {
    ! command -v setpriv > /dev/null || set -- setpriv --pdeathsig KILL "$@"
    exec "$@"
}

for program in "${PULUMI_HOME:-$HOME/.pulumi}/plugins/resource-kubernetes-v$version" "$built"; do
    [ ! -x "$program/pulumi-resource-kubernetes" ] || start "$program/pulumi-resource-kubernetes" "$@"
done
program=$("$python" -m trainyard.client.project.kubernetes_provider) && start "$program" "$@"

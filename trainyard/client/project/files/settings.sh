# Written by scripts/setup, and read by `activate`. Settings of your own are left alone;
# those that another trainyard project left in this shell are replaced.

case "${PULUMI_BACKEND_URL-}" in
    */.trainyard/state\?*) unset PULUMI_BACKEND_URL ;;
esac
if [ -z "${PULUMI_BACKEND_URL-}" ]; then
    # After a `pulumi login` of your own, that backend holds, unless this project has state already.
    if [ -d "$_own/state/.pulumi/stacks" ] \
        || ! grep -s '"current": *"[^"]' "${PULUMI_HOME:-$HOME/.pulumi}/credentials.json" | grep -qv '/\.trainyard/state'; then
        export PULUMI_BACKEND_URL="file://$_own/state?create_dir=true"
    fi
fi

case "${PULUMI_CONFIG_PASSPHRASE_FILE-}" in
    */.trainyard/passphrase) unset PULUMI_CONFIG_PASSPHRASE_FILE ;;
esac
if [ -z "${PULUMI_CONFIG_PASSPHRASE+set}${PULUMI_CONFIG_PASSPHRASE_FILE-}" ]; then
    export PULUMI_CONFIG_PASSPHRASE_FILE="$_own/passphrase"
fi

case "${KUBECONFIG-}" in
    "" | */.trainyard/kubeconfig:"$HOME"/.kube/config) export KUBECONFIG="$_own/kubeconfig:$HOME/.kube/config" ;;
esac

case "${TRAINYARD_CACHE-}" in
    */.trainyard/bundle/cache) unset TRAINYARD_CACHE ;;
esac
[ ! -d "$_own/bundle" ] || export TRAINYARD_CACHE="$_own/bundle/cache"

# A proxy knows neither Pulumi's plugins nor the lab.
case "${no_proxy:-${NO_PROXY-}}" in
    *10.213.0.0/16*) ;;
    *) [ -z "${https_proxy-}${HTTPS_PROXY-}${http_proxy-}${HTTP_PROXY-}" ] || {
           no_proxy="127.0.0.1,10.213.0.0/16,${no_proxy:-${NO_PROXY:-localhost}}"
           export no_proxy NO_PROXY="$no_proxy"
       } ;;
esac

export PULUMI_SKIP_UPDATE_CHECK=true PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true
# One run that cannot be submitted must not hold up the others.
export PULUMI_PARALLEL="${PULUMI_PARALLEL:-32}" PULUMI_CONTINUE_ON_ERROR="${PULUMI_CONTINUE_ON_ERROR:-true}"
# ansible-core 2.19 imports a cipher that it does not use here, and would warn at every start.
export PYTHONWARNINGS="${PYTHONWARNINGS:-ignore:DSA is deprecated}"
unset _own

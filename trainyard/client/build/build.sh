# build CACHE, as root on the host that builds. It reads a parcel, and writes the artifact as a tar file.
set -eu
export TRAINYARD_CACHE="$1" DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
umask 022
line=
until [ "$line" = parcel ]; do read -r line; done

. /etc/os-release
case $ID-${VERSION_ID-}-$(uname -m) in
debian-1[23]-x86_64 | ubuntu-24.04-x86_64) ;;
*) echo "It runs $PRETTY_NAME. Set \`builder\` to an x86_64 host with Debian 12 or 13, or Ubuntu 24.04." >&2; exit 1 ;;
esac

mkdir -p "$TRAINYARD_CACHE"
chmod 700 "$TRAINYARD_CACHE"
work=$(mktemp -d "$TRAINYARD_CACHE/parcel.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
trap 'exit 1' HUP PIPE TERM
tar --extract --no-same-owner --preserve-permissions --touch
. ./settings
cat /etc/ssl/certs/ca-certificates.crt authority.pem > authorities.pem 2> /dev/null || true
python=$TRAINYARD_CACHE/python-$(python3 -V | cat - requirements.txt | sha256sum | cut -c1-16)

# The host may not have been prepared yet, so its own sources may lead nowhere.
mirror_list() {
    if [ "$ID" = ubuntu ]; then
        for part in "" -updates -security; do echo "${ubuntu:+deb $ubuntu $VERSION_CODENAME$part main universe}"; done
    elif [ -n "${debian-}" ]; then
        for part in "" -updates; do echo "deb $debian $VERSION_CODENAME$part main"; done
        echo "${security:+deb $security $VERSION_CODENAME-security main}"
    fi
}

install_tools() {
    tools="buildah ca-certificates debian-archive-keyring gcc libc6-dev mmdebstrap python3-venv zstd"
    ! dpkg-query --show --showformat='${db:Status-Status}\n' $tools 2>&1 | grep -qvx installed && return
    echo "trainyard-progress installing $tools"
    mkdir -p lists/partial
    set -- -qq -o "Dir::State::lists=$PWD/lists" -o APT::Sandbox::User=root -o DPkg::Lock::Timeout=600
    [ ! -s authority.pem ] || set -- "$@" -o "Acquire::https::CaInfo=$PWD/authorities.pem"
    ! mirror_list | grep . > sources.list || set -- "$@" -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=-
    apt-get "$@" update
    apt-get "$@" install --no-remove --no-install-recommends $tools > /dev/null
}

install_python() {
    [ ! -e "$python/installed" ] || return 0
    echo "trainyard-progress installing Python packages"
    [ ! -s authority.pem ] || export PIP_CERT="$PWD/authorities.pem"
    python3 -m venv --clear "$python"
    "$python/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir --no-compile --no-deps --require-hashes -r requirements.txt
    touch "$python/installed"
}

(flock --timeout 1800 9; install_tools; install_python) 9> /run/trainyard-apt.lock >&2
# Training, and the cluster's own services, come first.
folder=$(nice -n 19 ionice -c 3 "$python/bin/python" -m trainyard.client.build.remote_build)
tar --create --directory="$folder" .

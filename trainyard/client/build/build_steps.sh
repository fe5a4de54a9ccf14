# Runs in an unpacked parcel. It installs the build tools, builds, and prints the artifact's folder.
# On any system but Debian 12, it runs itself again inside a root of Debian 12. Ubuntu 22.04's Python and buildah are
# too old, and programs that are linked on a newer system may not start on the others.
set -eu
. /etc/os-release
. ./settings
root=$TRAINYARD_CACHE/debian-12
# The fingerprint of "Debian Archive Automatic Signing Key (12/bookworm)".
archive_key=B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8

# The host may not have been prepared yet, so its own sources may lead nowhere.
mirror_list() {
    if [ "$ID" = ubuntu ]; then
        for part in "" -updates -security; do echo "${ubuntu:+deb $ubuntu $VERSION_CODENAME$part main universe}"; done
    elif [ -n "${debian-}" ]; then
        for part in "" -updates; do echo "deb $debian $VERSION_CODENAME$part main"; done
        echo "${security:+deb $security $VERSION_CODENAME-security main}"
    fi
}

# apt_get NAME WORDS... uses the sources in NAME.list, if it has any, and leaves the host's own lists alone.
apt_get() {
    name=$PWD/$1
    shift
    mkdir -p "$name.lists/partial"
    [ ! -s authority.pem ] || set -- -o "Acquire::https::CaInfo=$PWD/authorities.pem" "$@"
    [ ! -s "$name.list" ] || set -- -o "Dir::Etc::sourcelist=$name.list" -o Dir::Etc::sourceparts=- "$@"
    apt-get -qq -o "Dir::State::lists=$name.lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
        -o APT::Sandbox::User=root -o DPkg::Lock::Timeout=600 "$@"
}

install_tools() {
    ! dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>&1 | grep -qvx installed && return
    echo "trainyard-progress installing $*"
    mirror_list | grep . > "$ID.list" || true
    apt_get "$ID" update
    NEEDRESTART_SUSPEND=1 apt_get "$ID" install --no-remove --no-install-recommends "$@" > apt.log \
        || { grep -i -m 5 -B 1 error apt.log; exit 1; }
}

install_python() {
    [ ! -e "$python/installed" ] || return 0
    echo "trainyard-progress installing Python packages"
    [ ! -s authority.pem ] || export PIP_CERT="$PWD/authorities.pem"
    python3 -m venv --clear "$python"
    "$python/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir --no-compile --no-deps --require-hashes -r requirements.txt
    touch "$python/installed"
}

make_root() {
    [ ! -d "$root" ] || return 0
    install_tools ca-certificates mmdebstrap
    echo "trainyard-progress making a Debian system to build in"
    archive=${debian:-http://deb.debian.org/debian}
    # Ubuntu 22.04 lacks the key. It is fetched unchecked, and apt then accepts only a key with that fingerprint.
    echo "deb [trusted=yes] $archive bookworm main" > key.list
    { apt_get key update && apt_get key download debian-archive-keyring/bookworm; } > key.log 2>&1 || {
        grep -v NO_PUBKEY key.log
        echo "Builds need Debian's archive, also on Ubuntu, and $archive did not answer. Set \`mirrors.apt\`."
        exit 1
    }
    dpkg-deb --fsys-tarfile debian-archive-keyring_*.deb \
        | tar --extract --to-stdout ./usr/share/keyrings/debian-archive-keyring.gpg > archive.gpg
    rm -rf "$root.unfinished"
    unshare --mount mmdebstrap --quiet --mode=root --variant=apt --include=ca-certificates,mount \
        --aptopt='APT::Sandbox::User "root"' --aptopt="Acquire::https::CaInfo \"$PWD/authorities.pem\"" \
        bookworm "$root.unfinished" "deb [signed-by=$PWD/archive.gpg,$archive_key] $archive bookworm main"
    rm -f "$root.unfinished"/etc/apt/apt.conf.d/99mmdebstrap
    echo "deb $archive bookworm main" > "$root.unfinished/etc/apt/sources.list"
    mv "$root.unfinished" "$root"
}

# In a mount namespace of its own. With chroot instead of pivot_root, buildah could make no namespaces.
enter_root() {
    mount --bind "$root" "$root"
    for folder in /dev /proc /sys; do mount --rbind "$folder" "$root$folder"; done
    mkdir -p "$root$TRAINYARD_CACHE"
    mount --bind "$TRAINYARD_CACHE" "$root$TRAINYARD_CACHE"
    # These are copied and not mounted, since the package ca-certificates replaces its file.
    for file in /etc/hosts /etc/resolv.conf /etc/pip.conf /etc/ssl/certs/ca-certificates.crt; do
        [ ! -e "$file" ] || { cp "$file" "$root$file.$$"; mv "$root$file.$$" "$root$file"; }
    done
    mount --bind --read-only /usr/local/share/ca-certificates "$root/usr/local/share/ca-certificates"
    work=$PWD
    cd "$root"
    pivot_root . mnt
    umount --lazy /mnt
    cd "$work"
    exec sh build_steps.sh
}

if [ "${1-}" = enter ]; then
    enter_root
elif [ "$ID $VERSION_CODENAME" != "debian bookworm" ]; then
    (flock --timeout 1800 9; make_root) 9> /run/trainyard-apt.lock >&2
    exec unshare --mount sh build_steps.sh enter
fi
tools="buildah ca-certificates debian-archive-keyring gcc libc6-dev mmdebstrap python3-venv zstd"
(flock --timeout 1800 9; install_tools $tools) 9> /run/trainyard-apt.lock >&2
python=$TRAINYARD_CACHE/python-$(python3 -V | cat - requirements.txt | sha256sum | cut -c1-16)
(flock --timeout 1800 9; install_python) 9> /run/trainyard-apt.lock >&2
exec "$python/bin/python" -m trainyard.client.build.remote_build

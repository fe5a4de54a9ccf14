# one_host_ceph ADDRESS: a Ceph with one of each daemon, which keeps its data in memory. Prints a client's key.
id=$(cat /proc/sys/kernel/random/uuid)
cat > /etc/ceph/ceph.conf << END
[global]
fsid = $id
mon host = $1
osd objectstore = memstore
memstore device bytes = 1073741824
osd pool default size = 1
mon allow pool size one = true
END
{
    ceph-authtool --create-keyring /etc/ceph/keyring --gen-key -n mon. --cap mon 'allow *'
    ceph-authtool /etc/ceph/keyring --gen-key -n client.admin --cap mon 'allow *' --cap osd 'allow *' --cap mds 'allow *' --cap mgr 'allow *'
    monmaptool --create --addv a "[v2:$1:3300,v1:$1:6789]" --fsid "$id" /tmp/monmap
    mkdir -p /var/lib/ceph/mon/ceph-a /var/lib/ceph/osd/ceph-0 /var/lib/ceph/mds/ceph-a
    ceph-mon --mkfs -i a --monmap /tmp/monmap --keyring /etc/ceph/keyring
    systemd-run --unit=lab-mon ceph-mon -f -i a
    ceph osd create
    ceph auth get-or-create osd.0 mon 'allow profile osd' osd 'allow *' mgr 'allow profile osd' > /var/lib/ceph/osd/ceph-0/keyring
    ceph-osd -i 0 --mkfs
    systemd-run --unit=lab-osd ceph-osd -f -i 0
    ceph auth get-or-create mds.a mon 'allow profile mds' osd 'allow rwx' mds 'allow *' > /var/lib/ceph/mds/ceph-a/keyring
    systemd-run --unit=lab-mds ceph-mds -f -i a
    for pool in meta data; do ceph osd pool create $pool 4; done
    ceph fs new sets meta data
    ceph fs authorize sets client.team / rw
    timeout 180 sh -c 'until ceph mds stat | grep -q up:active; do sleep 1; done'
} >&2
ceph auth get-key client.team

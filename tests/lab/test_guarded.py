"""Hosts behind a jump host, with a sudo password, another port, a firewall, a large disk, and only a proxy."""

import random
import socket

import pytest

from tests.lab.metal import QUICK, SUDO_PASSWORD, Metal
from tests.workspace import UP, eventually
from trainyard.client.build.catalog import LAB_ROOT
from trainyard.client.lab.host import LabHost

PASSWORD = "it's {{ a }} $ecret"
# Only the gate knows these names.
ARCHIVE, OUTSIDE = "archive.test", "outside.test"
FETCH = "/usr/lib/apt/apt-helper -qq -o Acquire::https::CaInfo=$SSL_CERT_FILE download-file {} /tmp/got && cat /tmp/got"
SERVE = f"""
import functools, http.server, ssl
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="/srv/web")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 443), handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/srv/{OUTSIDE}.crt", "/srv/{OUTSIDE}.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def build_gate(site: Metal) -> None:
    site.install("gate", "tinyproxy", "openssl")
    (site.lab.folder / "hosts/gate/root/srv/serve.py").write_text(SERVE)
    site.sudo(
        "gate",
        f"""
        printf '{site.lab.gateway} {ARCHIVE}\\n127.0.0.1 {OUTSIDE}\\n' >> /etc/hosts
        printf 'Port 3128\\nPidFile "/run/tinyproxy/tinyproxy.pid"\\n' > /etc/tinyproxy/tinyproxy.conf
        systemctl restart tinyproxy
        cd /srv; mkdir web; echo greetings > web/page
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={OUTSIDE} -addext subjectAltName=DNS:{OUTSIDE} \\
            -keyout {OUTSIDE}.key -out {OUTSIDE}.crt
        systemd-run --unit=outside python3 /srv/serve.py
        """,
    )
    site.write("authority.pem", site.sudo("gate", f"cat /srv/{OUTSIDE}.crt"))


def test_a_wrong_or_missing_password_is_named(site: Metal) -> None:
    site.deliver(m1={}, m2={}, gate={})
    build_gate(site)
    gate = site.lab.host_address("gate")
    for name in ("m1", "m2"):
        site.sudo(
            name,
            "echo 'lab ALL=(ALL) ALL' > /etc/sudoers.d/lab; ip route add unreachable "
            + site.lab.address(254).compressed,
        )
        (site.lab.folder / f"hosts/{name}/root/root/password").write_text(f"lab:{PASSWORD}\n")
        site.sudo(name, f"chpasswd < /root/password; ip route add prohibit {site.lab.gateway}")
    site.sudo("m2", "echo 'Port 2222' > /etc/ssh/sshd_config.d/port.conf; systemctl restart ssh")
    site.cluster(
        ssh={"user": "lab", "key": "key", "jump": gate},
        mirrors=site.mirrors(host=ARCHIVE),
        proxy={"url": f"http://{gate}:3128", "ca": "authority.pem"},
        firewall={"admins": [gate]},
    )
    site.hosts(
        all={"data_root": "/srv/disk/cluster"},
        head=site.at("m1", roles=["control"]),
        node=site.at("m2", ssh={"port": 2222}),
    )
    with pytest.raises(OSError):  # noqa: PT011
        socket.create_connection((site.lab.host_address("m1"), 22), timeout=2)
    assert "Set `sudo_password` under `ssh`" in site.fails(*UP)
    site.set_secret(SUDO_PASSWORD, "wrong")
    assert "sudo does not take the password" in site.fails(*UP)
    site.set_secret(SUDO_PASSWORD, PASSWORD)
    assert list(site.doctor()) == [("cluster", "site")]


def test_apt_builds_and_pods_go_through_the_proxy(site: Metal) -> None:
    fetch = FETCH.format(f"https://{OUTSIDE}/page")
    building = fetch.replace("$SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")
    site.write(
        "images/own/Containerfile",
        f"ARG BASE\nFROM ${{BASE}}\n# {site.lab.identity}\nRUN {building} > /built\n",
    )
    (site.root / "code/large").write_bytes(random.randbytes(2**21))  # it comes from the store, not the proxy
    site.write_runs(fetching=QUICK | {"image": "own", "code": "code", "command": f"cat /built; {fetch}"})
    site.up()
    assert site.run("trainyard", "logs", "fetching", "-s", "site") == "[0] greetings\n" * 2
    assert site.doctor() == {}


def test_containerd_pulls_through_the_proxy_and_trusts_its_authority(site: Metal) -> None:
    site.write_runs(pulling=QUICK | {"image": f"{OUTSIDE}/nothing:1"})
    said = site.fails(*UP)
    assert ("not found" in said, "certificate" in said) == (True, False)
    assert "/v2/nothing/manifests/1" in site.sudo("gate", "journalctl --unit=outside")
    site.write_runs(pulling=None)


def test_the_data_lies_on_the_large_disk_also_after_a_reboot(site: Metal) -> None:
    LabHost(site.lab, "m1").boot(LAB_ROOT.folder / "root")  # `lab up` would wait for m2 on port 22
    eventually(lambda: site.ready() == ["head", "node"])
    for place in ("containerd", "kubelet", "trainyard/registry"):
        site.sudo("m1", f'test /var/lib/{place} -ef /srv/disk/cluster/{place}; test -n "$(ls /var/lib/{place})"')
    with pytest.raises(TimeoutError):  # the reboot took the test's own route away, so this is the firewall
        socket.create_connection((site.lab.host_address("m1"), 6443), timeout=2)


def test_destroy_works_and_the_password_was_never_shown(site: Metal) -> None:
    shown = [site.run("pulumi", "stack", "export"), site.sudo("m2", "journalctl")]
    site.run("pulumi", "destroy", "--yes", "--skip-preview")
    assert not [text for text in [*shown, (site.root.parent / "transcript").read_text()] if "$ecret" in text]
    assert site.sudo("m2", "systemctl is-active kubelet || true") == "inactive\n"

"""Hosts with `npus`. The vendor's three files are stand-ins that keep to its paths and options, and drive nothing."""

import zipfile

from tests.lab.metal import QUICK, Metal
from tests.workspace import UP

FILES = {
    "driver": "Ascend-hdk-910b-npu-driver_1.0_linux-x86-64.run",
    "runtime": "Ascend-docker-runtime_1.0_linux-x86_64.run",
    "device_plugin": "device-plugin.zip",
}
DRIVER = """#!/bin/sh -e
id HwHiAiUser; command -v dkms
echo "$@" >> /root/driver-calls
mkdir -p /usr/local/Ascend/driver; touch /usr/local/Ascend/driver/version.info
for number in 0 1; do [ -e /dev/davinci$number ] || mknod /dev/davinci$number c 120 11$number; done
"""
RUNTIME = """#!/bin/sh -e
read -r answer; [ "$answer $1" = "y --install" ]
mkdir -p /usr/local/Ascend/Ascend-Docker-Runtime; cd /usr/local/Ascend/Ascend-Docker-Runtime
printf '#!/bin/sh\\necho "$@" >> /root/runtime-calls\\nexec runc "$@"\\n' > ascend-docker-runtime
chmod 550 ascend-docker-runtime
"""
# With the plugin's account it offers them on the node itself, where the real one tells the kubelet.
PLUGIN = """#!/bin/sh -e
test -r /usr/local/faultCode.json -a -r /usr/local/Ascend/driver/version.info
test -S /var/lib/kubelet/device-plugins/kubelet.sock
install /plugin/kubectl /tmp/
/tmp/kubectl patch node "$NODE_NAME" --subresource=status -p '{"status": {"capacity": {"huawei.com/Ascend910": "2"}}}'
exec sleep infinity
"""


def test_what_is_missing_is_named(site: Metal) -> None:
    site.deliver(m1={})
    site.write(FILES["driver"], DRIVER)
    site.write(FILES["runtime"], RUNTIME)
    with zipfile.ZipFile(site.root / FILES["device_plugin"], "w") as archive:
        archive.writestr("device-plugin", PLUGIN)
        archive.writestr("faultCode.json", "{}")
        archive.write(site.root / ".venv/bin/kubectl", "kubectl")
    site.hosts(box=site.at("m1", roles=["control", "worker"], npus=8))
    site.cluster(ascend={"device_plugin": FILES["device_plugin"]})
    said = site.fails(*UP)
    assert ("has no Ascend driver" in said, "has no Ascend Docker Runtime" in said) == (True, True)
    site.cluster(ascend=FILES | {"accept_licence": True})
    assert "It is declared with 8 NPUs, and its driver shows 2." in site.fails(*UP)


def test_a_run_gets_npus_through_the_vendors_runtime(site: Metal) -> None:
    site.hosts(box=site.at("m1", roles=["control", "worker"], npus=2))
    holder = QUICK | {"npus": 2, "command": ["sleep", "3000"], "wait": "started", "grace": "1s"}
    site.write_runs(holder=holder, waiting=QUICK | {"npus": 1, "wait": "submitted", "suspend": True})
    site.up()
    [pod] = site.kubectl("get", "pods")["items"]
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    assert container in site.sudo("m1", "cat /root/runtime-calls")
    site.write_runs(waiting=QUICK | {"npus": 1, "wait": "started"})
    assert "the hosts have room for 0 of its 1 worker pods with 1 NPU" in site.up()
    assert site.doctor() == {}


def test_another_driver_waits_for_an_idle_host(site: Metal) -> None:
    site.write(newer := FILES["driver"].replace("1.0", "2.0"), DRIVER + "# newer\n")
    site.cluster(ascend=FILES | {"driver": newer, "accept_licence": True}, wait_for_idle="1s")
    assert "it is training holder" in site.fails(*UP)
    site.cluster(wait_for_idle="5m")
    site.write_runs(holder=None, waiting=None)
    site.up()
    assert site.sudo("m1", "cat /root/driver-calls") == "--full --install-for-all\n--upgrade\n"

"""Starts and finds a lab's apt mirror."""

import sys

import psutil

from trainyard.client.build.catalog import LAB_ROOT
from trainyard.client.build.debian import SUITE, archives
from trainyard.client.build.recipe import cache_folder
from trainyard.client.lab.record import MIRROR_PORT, Lab
from trainyard.client.system.commands import run_detached
from trainyard.spec.platform.cluster import Sources

_MODULE = "trainyard.client.lab.mirror"


def find_mirror(lab: Lab) -> list[psutil.Process]:
    """Returns the running processes of the lab's mirror. A mirror outlives upgrades, so its module may differ."""
    words = ["-m", str(lab.switch_namespace)]
    return [process for process in psutil.process_iter(["cmdline"]) if (process.info["cmdline"] or [])[1:4:2] == words]


def start_mirror(lab: Lab, mirrors: Sources) -> None:
    """Starts the mirror as a daemon that listens on the lab's gateway."""
    main, security = archives(mirrors)
    sources = (line.split() for line in (LAB_ROOT.folder / "root/etc/apt/sources.list").read_text().splitlines())
    built_from = {words[-2]: words[-3] for words in sources if words[:1] == ["deb"]}
    upstream = {"debian": main or built_from[SUITE], "debian-security": security or built_from.get(f"{SUITE}-security")}
    run_detached(
        *(sys.executable, "-m", _MODULE, lab.switch_namespace, str(lab.gateway), str(MIRROR_PORT)),
        cache_folder() / "apt",
        env={"TRAINYARD_ARCHIVES": " ".join(f"{name}={url}" for name, url in upstream.items() if url)},
        log=lab.folder / "mirror.log",
    )

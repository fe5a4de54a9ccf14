"""submit_spark PLAN: submits a run to YARN, unless an earlier pod of its Job has, and ends as the application does.

It kills nothing, since it cannot tell a stop from an eviction. The controller does that.
"""

from __future__ import annotations

import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from trainyard.pod.spark.spark_command import spark_command
from trainyard.pod.spark.yarn_capacity import shortage
from trainyard.pod.spark.yarn_logs import DriverLog
from trainyard.pod.spark.yarn_rest import request_with_retries
from trainyard.pod.spark.yarn_uploads import Uploads

_ACTIVE = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"
_START_SECONDS = 120
_LINGER_SECONDS = 15
_LOG_SECONDS = 30


class Submission:
    def __init__(self, plan: dict[str, Any]) -> None:
        if plan["variables"]["yarn"] not in os.environ:
            sys.exit("The run's `output` is no `hdfs` volume with YARN.")
        self.plan, self.yarn = plan, os.environ[plan["variables"]["yarn"]]
        self.mark = os.environ["TRAINYARD_YARN_MARK"] + os.environ["TRAINYARD_JOB"]
        self.volume = urlsplit(os.environ[plan["variables"]["url"]])
        webhdfs = f"http://{self.volume.hostname}:{self.volume.port}/webhdfs/v1"
        self.log = DriverLog(self.yarn, webhdfs, str(self.volume.username))
        self.said: dict[str, str] = {}

    def applications(self, query: str, seconds: float = math.inf) -> list[dict[str, Any]]:
        """Returns this Job's applications that match the query. Retries for `seconds` if YARN does not answer."""
        found = (request_with_retries(f"{self.yarn}/ws/v1/cluster/apps?{query}", seconds)["apps"] or {}).get("app", [])
        return [each for each in found if self.mark in each["name"] + each.get("applicationTags", "")]

    def submit(self) -> str:
        """Submits the application, unless an earlier pod has, and returns its id."""
        found = self.applications(f"applicationTags={self.mark}", _START_SECONDS)
        if found:
            print(f"attaching to {found[0]['id']}")
            return str(found[0]["id"])
        self._require_capacity()
        uploads = Uploads(Path(self.plan["top"]), _file_system() + self.volume.path)
        environment = dict(os.environ, HADOOP_USER_NAME=str(self.volume.username))
        if subprocess.run(spark_command(self.plan, uploads, self.mark), env=environment, check=False).returncode:
            sys.exit("YARN did not take the application.")
        return str(self.applications(f"applicationTags={self.mark}")[0]["id"])

    def _require_capacity(self) -> None:
        deadline = time.monotonic() + _START_SECONDS  # hosts that were just set up may not have reported yet
        while True:
            nodes = (
                request_with_retries(f"{self.yarn}/ws/v1/cluster/nodes?states=RUNNING", _START_SECONDS)["nodes"] or {}
            )
            sizes = [each["availMemoryMB"] + each["usedMemoryMB"] for each in nodes.get("node", [])]
            problem = shortage(self.plan["conf"], sizes) if sizes else "none of YARN's hosts is running and healthy."
            if not problem:
                return
            started = request_with_retries(f"{self.yarn}/ws/v1/cluster/info", _START_SECONDS)["clusterInfo"][
                "startedOn"
            ]
            if time.time() > started / 1000 + _START_SECONDS or time.monotonic() > deadline:
                sys.exit(f"Not submitted: {problem}")
            time.sleep(1)

    def follow(self, name: str) -> dict[str, Any]:
        """Prints the application's state and its driver's log until it ends. Returns YARN's last report of it."""
        began = time.monotonic()
        while True:
            application = self._state_of(name)
            self._print_if_changed("spark", name, f"trainyard-result spark_application={name}")
            if application["finalStatus"] != "UNDEFINED":
                return application
            self._print_if_changed("state", application["state"], f"{name} is {application['state']}")
            if "angel" not in self.said and "spark.angel.master.memory" in self.plan["conf"]:
                for each in self.applications(f"applicationTypes=ANGEL&startedTimeBegin={application['startedTime']}"):
                    self._print_if_changed("angel", each["id"], f"trainyard-result angel_application={each['id']}")
            self.log.print_new_lines(application)
            time.sleep(min(1 + (time.monotonic() - began) / 300, 10))

    def finish(self, application: dict[str, Any]) -> None:
        """Prints the rest of the driver's log, and exits with status 1 unless the application succeeded."""
        deadline = time.monotonic() + _LOG_SECONDS
        while application["logAggregationStatus"] in ("NOT_START", "RUNNING") and time.monotonic() < deadline:
            if "amContainerLogs" not in application:
                break
            time.sleep(0.3)
            application = self._state_of(application["id"])
        self.log.show_rest(application)
        # Angel's own application succeeds whenever it is told to end.
        if application["finalStatus"] != "SUCCEEDED":
            reasons = [line for line in application["diagnostics"].splitlines() if line[:1].strip()]
            print("\n".join([f"{application['id']} ended as {application['finalStatus']}.", *reasons[:5]]))
            sys.exit(1)

    def handle_sigterm(self) -> None:
        """Handles SIGTERM: waits briefly for this Job's applications to end, then exits.

        If the run is being ended, the pod thus outlasts them, and they do not write to the next try's output.
        """
        deadline = time.monotonic() + _LINGER_SECONDS
        try:
            while time.monotonic() < deadline and self.applications(f"states={_ACTIVE}", 1):
                time.sleep(0.5)
        finally:
            os._exit(128 + signal.SIGTERM)

    def _state_of(self, name: str) -> dict[str, Any]:
        return dict(request_with_retries(f"{self.yarn}/ws/v1/cluster/apps/{name}", math.inf)["app"])

    def _print_if_changed(self, topic: str, value: str, line: str) -> None:
        if self.said.get(topic) != value:
            self.said[topic] = value
            print(line)


def _file_system() -> str:
    settings = ElementTree.parse(Path(os.environ["HADOOP_CONF_DIR"], "core-site.xml"))
    return str(settings.findtext("property[name='fs.defaultFS']/value"))


if __name__ == "__main__":
    submission = Submission(json.loads(sys.argv[1]))
    signal.signal(signal.SIGTERM, lambda *_: submission.handle_sigterm())
    submission.finish(submission.follow(submission.submit()))

"""Builds a run's `spark-submit` command."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from trainyard.pod.spark.yarn_uploads import OWN_FOLDER, Uploads


def _variables(plan: dict[str, Any], uploads: Uploads) -> dict[str, str]:
    """Returns the run's folder variables as Hadoop URLs, since YARN's hosts may not mount the volume."""
    found = {"TRAINYARD_VOLUME": uploads.url}
    for name in ("TRAINYARD_OUTPUT", *plan["inputs"]):
        url = uploads.url_of(Path(os.environ[name]))
        if url is None:
            raise SystemExit(f"{name} is not on this run's `output` volume, so YARN cannot read it.")
        found[name] = url
    return found


def spark_command(plan: dict[str, Any], uploads: Uploads, mark: str) -> list[str]:
    """Uploads the application's files, and returns the `spark-submit` command. `mark` becomes its YARN tag."""
    folders, spark_jars = _variables(plan, uploads), Path(os.environ["SPARK_HOME"], "jars")

    def filled(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda found: folders.get(found[1], found[0]), text)

    lists = {
        key: [uploads.file(filled(name)) for name in plan[key]] for key in ("jars", "py_files", "files", "archives")
    }
    conf = {"spark.app.name": plan["name"], "spark.yarn.stagingDir": f"{uploads.url}/{OWN_FOLDER}/staging"}
    if not {"spark.yarn.archive", "spark.yarn.jars"} & plan["conf"].keys():
        conf["spark.yarn.archive"] = uploads.archive(sorted(spark_jars.glob("*.jar")), "spark.zip")
    for name, value in {**folders, **{name: os.environ[name] for name in plan["env"]}}.items():
        conf[f"spark.yarn.appMasterEnv.{name}"] = conf[f"spark.executorEnv.{name}"] = value
    application = uploads.file(filled(plan["application"]))
    if "spark.angel.master.memory" in plan["conf"]:
        lists["jars"] += [uploads.file(str(jar)) for jar in sorted(Path(os.environ["ANGEL_JARS"]).glob("*.jar"))]
        conf["spark.ps.jars"] = ",".join([*lists["jars"], *([application] if application.endswith(".jar") else [])])
        conf["spark.angel.job.name"] = f"{plan['name']} {mark}"  # Angel takes no tags
        conf["spark.angel.staging.dir"] = conf["spark.yarn.stagingDir"]
        conf["spark.hadoop.fs.defaultFS"] = "/".join(uploads.url.split("/")[:3])
        if lists["files"]:  # Angel would otherwise look for them among the files that Spark has uploaded
            conf["spark.angel.app.user.resource.files"] = ",".join(url.partition("#")[0] for url in lists["files"])
    conf.update(plan["conf"], **{"spark.yarn.tags": mark, "spark.yarn.submit.waitAppCompletion": "false"})

    words = ["spark-submit", *(["--class", plan["class"]] if plan["class"] else [])]
    for key, urls in lists.items():
        words += [f"--{key.replace('_', '-')}", ",".join(urls)] if urls else []
    for key, value in conf.items():
        words += ["--conf", f"{key}={filled(value)}"]
    return [*words, application, *map(filled, plan["args"])]

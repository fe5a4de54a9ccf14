"""await_evacuation NAMENODE:PORT ADDRESS...: ends well when those DataNodes hold nothing that the others lack."""

import json
import sys
import time
import urllib.request

SECONDS = 5 * 3600


def main() -> None:
    opener, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        with opener.open(
            f"http://{sys.argv[1]}/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo", timeout=60
        ) as answer:
            [facts] = json.load(answer)["beans"]
        if missing := facts["NumberOfMissingBlocks"]:
            sys.exit(f"{missing} blocks are on no DataNode that answers. Bring the host back, or delete their files.")
        states = {
            node["xferaddr"].partition(":")[0]: node["adminState"] for node in json.loads(facts["LiveNodes"]).values()
        }
        if not facts["Safemode"] and all(
            states.get(each, "Decommissioned") == "Decommissioned" for each in sys.argv[2:]
        ):
            return
        time.sleep(2)
    sys.exit("The data is still being moved, or the other hosts have no room for it. The next `up` goes on.")


if __name__ == "__main__":
    main()

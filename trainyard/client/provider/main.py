"""`pulumi-resource-trainyard`: the process that Pulumi starts."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from trainyard.client.system import orphans
from trainyard.client.system.startup import tune_gc


def main() -> None:
    tune_gc()
    orphans.exit_with_parent()
    # gRPC's fork handlers would stall, and print, around each program that we start.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "false"
    import grpc
    from pulumi.runtime.proto import engine_pb2_grpc, provider_pb2_grpc

    from trainyard.client.provider.servicer import Servicer, handler_of

    addresses = [word for word in sys.argv[1:] if word.startswith("127.0.0.1:")]
    if not addresses:
        sys.exit("This is a Pulumi plugin. Run `pulumi up` instead.")
    options = [("grpc.max_receive_message_length", 2**28), ("grpc.enable_http_proxy", 0)]
    engine = engine_pb2_grpc.EngineStub(grpc.insecure_channel(addresses[-1], options))
    server = grpc.server(ThreadPoolExecutor(64), options=options)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: orphans.exit_with_descendants())
    for kind in ("Roster", "Image", "Run"):  # nearly every stack has these: import them while the program starts
        handler_of(kind)
    server.wait_for_termination()

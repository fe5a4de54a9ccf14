"""The coordinator's HTTP API. Every request must come from an invited site."""

import asyncio
import math
import time
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from trainyard.coordinator.authentication import RefusalError
from trainyard.coordinator.rounds import TICK_SECONDS, Federation
from trainyard.coordinator.sites import Report
from trainyard.pod.federation.tensor_file import TENSOR_TYPES, Tensor, file_size, header_of

_POLL_SECONDS = 5
_MOST_HELLO_BYTES = 2**23
# Tensor names are printed to the log, where a line break in one could forge a report line.
_Name = Annotated[str, Field(pattern=r"^[ -~]{1,300}$")]
_Type = Annotated[str, Field(pattern=f"^({'|'.join(TENSOR_TYPES)})$")]
_Tensor = tuple[_Type, list[NonNegativeInt]]
_HELLO = TypeAdapter(Annotated[dict[_Name, _Tensor], Field(min_length=1)])


class _Model(FileResponse):
    chunk_size = 2**20


class CoordinatorApp:
    def __init__(self, federation: Federation, spool: Path) -> None:
        self.federation, self.spool = federation, spool

    def application(self) -> Starlette:
        """Returns the ASGI application, in which every route authenticates the site first."""
        routes = {
            ("POST", "/next"): self._next,
            ("POST", "/alive"): self._alive,
            ("POST", "/leave"): self._leave,
            ("GET", "/model/{number:int}"): self._model,
            ("PUT", "/update/{number:int}"): self._update,
        }
        return Starlette(
            routes=[Route(path, self._authenticated(f), methods=[verb]) for (verb, path), f in routes.items()]
        )

    def _authenticated(
        self, handle: Callable[[str, Request], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                name = self.federation.authenticator.admit(request.headers.get("authorization", ""))
                self.federation.known[name].heard = time.monotonic()
                return await handle(name, request)
            except RefusalError as error:
                return PlainTextResponse(str(error), 403)
            except ValidationError as error:
                first = error.errors()[0]
                return PlainTextResponse(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
            except ClientDisconnect:
                return Response(status_code=408)

        return answer

    async def _alive(self, _name: str, _request: Request) -> Response:
        return Response()

    async def _leave(self, name: str, _request: Request) -> Response:
        site = self.federation.known[name]
        site.heard, site.is_done = -math.inf, self.federation.archive.finished >= self.federation.plan.rounds
        return Response()

    async def _next(self, name: str, request: Request) -> Response:
        if int(request.headers.get("content-length", _MOST_HELLO_BYTES + 1)) > _MOST_HELLO_BYTES:
            raise RefusalError(f"the list of its parameters takes over {_MOST_HELLO_BYTES:,} bytes.")
        layout = {key: Tensor(*each) for key, each in sorted(_HELLO.validate_json(await request.body()).items())}
        federation, deadline = self.federation, time.monotonic() + _POLL_SECONDS
        federation.register(name, layout)
        while time.monotonic() < deadline and not (federation.known[name].refusal or federation.task_of(name)):
            await asyncio.sleep(TICK_SECONDS)
        federation.register(name, layout)  # the model may have been settled meanwhile
        return JSONResponse(federation.task_of(name) or {"do": "wait"})

    async def _model(self, name: str, request: Request) -> Response:
        if (number := request.path_params["number"]) > self.federation.archive.finished:
            return Response(status_code=404)
        file = self.federation.archive.model(number)
        self.federation.known[name].bytes_down += file.stat().st_size
        return _Model(file)

    async def _update(self, name: str, request: Request) -> Response:
        site, number = self.federation.known[name], request.path_params["number"]
        report = Report.model_validate_json(request.headers.get("trainyard-report", ""))
        layout = self.federation.layout or site.layout
        if layout is None:  # the coordinator has restarted before it saved round 0
            return Response(status_code=409)
        if request.headers.get("content-length") != str(file_size(layout)):
            raise RefusalError("its weights have not the size of the model.")
        file, header = self.spool / uuid.uuid4().hex, header_of(layout)
        try:
            with file.open("w+b") as stream:
                async for piece in request.stream():
                    site.bytes_up += stream.write(piece)
                stream.seek(0)
                if stream.read(len(header)) != header:
                    raise RefusalError("its weights are not laid out as the model is.")
        except BaseException:
            file.unlink(missing_ok=True)
            raise
        return PlainTextResponse(await self.federation.take(name, number, file, layout, report))

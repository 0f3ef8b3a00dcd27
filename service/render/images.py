"""Plots as SVG, PNG and PDF. The renderer holds the GIL, so it runs in a process of its own, started on first use."""

import importlib.util
import multiprocessing
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, wait
from dataclasses import dataclass, field

import loky
from fastapi import Request, Response

from estimators.core.display.plain import encode_json
from estimators.runtime.budget import check_deadline
from estimators.runtime.processes import listen
from service.errors import Busy, Unavailable
from service.http.compute import compute
from service.render.plots.chart import Spec, sheet
from service.render.plots.painter import PDF, PNG, SVG, paint

IMAGE_TYPES = (SVG, PNG, PDF)
_POLL_SECONDS = 0.1
# Each image that waits holds one of the threads that requests run on.
_MOST_WAITING = 16


@dataclass(frozen=True, slots=True)
class Drawing:
    """Plots that are to go out together, as one image of the media type `kind`."""

    plots: Sequence[Spec]
    kind: str
    headers: dict[str, str] = field(default_factory=dict)


class Renderer:
    """It draws one image at a time. Its process ends when its pipe closes, as it does when the server dies."""

    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(_MOST_WAITING)
        self._turn = threading.Lock()
        self._pool: loky.ProcessPoolExecutor | None = None

    def render(self, spec: Spec, kind: str) -> bytes:
        if not self._places.acquire(blocking=False):
            raise Busy(f"{_MOST_WAITING} images are waiting to be drawn. Try again shortly.")
        try:
            while not self._turn.acquire(timeout=_POLL_SECONDS):
                check_deadline()
            try:
                # A process may have died since the last image, so a new one gets a second try.
                for _ in range(2):
                    try:
                        return self._draw(encode_json(spec).decode(), kind)
                    except BrokenExecutor:
                        self._stop()
                raise Unavailable("The process that draws images keeps stopping. Ask for JSON, or try again later.")
            finally:
                self._turn.release()
        finally:
            self._places.release()

    def _draw(self, spec: str, kind: str) -> bytes:
        if self._pool is None:
            reader, self._pipe = multiprocessing.Pipe(duplex=False)
            self._pool = loky.ProcessPoolExecutor(1, initializer=listen, initargs=(reader,))
        image = self._pool.submit(paint, spec, kind)
        try:
            while not wait([image], _POLL_SECONDS).done:
                check_deadline()
        finally:
            # Nobody is waiting for this image any more, and the next should not.
            if not image.done():
                self._stop()
        return image.result()

    def _stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, kill_workers=True)
        self._pool = None


_RENDERER = Renderer()


def require_renderer() -> None:
    if importlib.util.find_spec("vl_convert") is None:
        raise Unavailable(
            "This server cannot draw images. Install the extra with pip install 'estimand[images]', "
            'or ask for JSON with include: ["plots"] and draw the specifications yourself.'
        )


async def draw(request: Request, drawing: Drawing) -> Response:
    # The fit is over, and others need not wait while the image does.
    request.state.ticket.release()
    image = await compute(request, lambda: _RENDERER.render(sheet(drawing.plots), drawing.kind))
    return Response(image, headers=drawing.headers, media_type=drawing.kind)

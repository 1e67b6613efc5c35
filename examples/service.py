"""A web service that streams results and takes captions while it runs. It has no logins, so it stays on loopback.

curl -N -F images=@cat.jpg -F images=@dog.jpg http://127.0.0.1:8000/classify
curl --json '[{"text": "a hex bolt", "label": "M8 bolt"}]' http://127.0.0.1:8000/captions/garage
curl -X DELETE http://127.0.0.1:8000/captions/garage
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import anyio
import typer
import uvicorn
from fastapi import Body, Depends, FastAPI, File, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from vocabfree import Caption, CaptionError, Classifier, SettingsError, VocabfreeError

MOST_BYTES, MOST_IMAGES, MOST_CAPTIONS = 32 * 2**20, 64, 1000  # in one request
MOST_REQUESTS = 32  # at work at once; the others wait


def refuse_other_sites(request: Request) -> None:
    """Any page in the user's browser can send a form to loopback."""
    if request.headers.get("origin", own := f"http://{request.url.netloc}") != own:
        raise HTTPException(403, "Requests from other sites are refused.")


def create_app(classifier: Classifier) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with classifier:
            await classifier.prepare()  # so that no request waits for the model
            yield

    turns = anyio.Semaphore(MOST_REQUESTS)

    async def take_turn() -> AsyncIterator[None]:
        """uvicorn's limit_concurrency would count idle connections too."""
        async with turns:
            yield

    dependencies = [Depends(refuse_other_sites), Depends(take_turn)]
    # The interactive docs would load scripts from a CDN.
    app = FastAPI(lifespan=lifespan, dependencies=dependencies, docs_url=None, redoc_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.exception_handler(VocabfreeError)
    def failed(_: Request, error: VocabfreeError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, CaptionError | SettingsError) else 503)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer repeats the input, and fails on one that JSON cannot hold, such as bytes or NaN."""
        return JSONResponse({"detail": [f"{each['loc']}: {each['msg']}" for each in error.errors()]}, 422)

    @app.post("/classify")
    async def classify(images: Annotated[list[UploadFile], File(max_length=MOST_IMAGES)]) -> StreamingResponse:
        """One line of JSON for each image, as soon as it is named. An image that fails has an `error` in its line."""
        # Bytes, never the client's file name: the SDK would open a string as a path on this machine.
        names, contents = [each.filename for each in images], [await each.read() for each in images]
        items = classifier.stream(contents)
        first = await anext(items)  # until the first line is sent, an error can still set the status

        async def lines() -> AsyncIterator[str]:
            async with items:
                for index, name in enumerate(names):
                    try:
                        fields = (await anext(items) if index else first).model_dump(mode="json")
                    except VocabfreeError as error:  # it ends the stream, so the images that are left fail too
                        for left in range(index, len(names)):
                            yield json.dumps({"source": names[left], "index": left, "error": str(error)}) + "\n"
                        return
                    yield json.dumps(fields | {"source": name}) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    @app.post("/captions/{domain}")
    async def add(domain: str, captions: Annotated[list[Caption], Body(max_length=MOST_CAPTIONS)]) -> dict[str, int]:
        return {"added": await classifier.add_captions(captions, domain=domain)}

    @app.delete("/captions/{domain}")
    async def remove(domain: str) -> dict[str, int]:
        return {"removed": await classifier.remove_captions(domain=domain)}

    return app


def main(port: int = 8000, store: str | None = None) -> None:
    """Serve on 127.0.0.1. Without --store, captions last until the service stops."""
    app = create_app(Classifier.open(store=store))
    uvicorn.run(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    typer.run(main)

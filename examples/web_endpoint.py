"""A web endpoint that streams a job's pairs, and ends the job if its client leaves. Needs aiohttp.

python examples/web_endpoint.py 8080 examples/data/books
curl 'http://127.0.0.1:8080/words?prefix=s'
"""

import json
import logging
import sys

from aiohttp import web

import pymr

ENGINE = web.AppKey("engine", pymr.Engine)
INPUTS = web.AppKey("inputs", list)


def words(offset, line, context):
    for word in line.split():
        if word.startswith(context.params["prefix"]):
            yield word, 1


job = pymr.Job(mapper=words, reducer=pymr.sum)


async def count_words(request):
    params = {"prefix": request.query.get("prefix", "")}
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    # However this block is left, the job ends and its files are removed.
    async with request.app[ENGINE].stream(job, request.app[INPUTS], params=params) as pairs:
        async for batch in pairs.batches():
            await response.write("".join(json.dumps(pair) + "\n" for pair in batch).encode())
    return response


async def warm_engine(app):
    async with pymr.Engine() as app[ENGINE]:
        yield


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    app = web.Application()
    app[INPUTS] = sys.argv[2:]
    app.cleanup_ctx.append(warm_engine)
    app.router.add_get("/words", count_words)
    # Without handler_cancellation, aiohttp notices a lost client only at the next write.
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True)

"""Routes that list the tutorial's lessons and check an answer on the practice cluster."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import BaseModel

from graphmatch.service.auth import Reader, create_router
from graphmatch.service.problems import make_json_response
from graphmatch.service.workbench.drawing import describe_match
from graphmatch.tutorial import Sandbox, load_lessons


@asynccontextmanager
async def _manage_sandbox(app: FastAPI) -> AsyncIterator[None]:
    with Sandbox() as app.state.practice:
        app.state.practice_lock = asyncio.Lock()
        yield


router = create_router(
    prefix="/v1/workbench/lessons", include_in_schema=False, lifespan=_manage_sandbox
)


class LessonAttempt(BaseModel):
    request: str


@router.get("")
async def list_lessons(_: Reader) -> Response:
    markdown_keys = ("text", "task", "hint")
    documents = [lesson._asdict() for lesson in load_lessons()]
    return make_json_response(
        [
            lesson | {key: _parse_markdown(lesson[key]) for key in markdown_keys}
            for lesson in documents
        ]
    )


@router.post("/{number}")
async def check_lesson(
    _: Reader, http_request: Request, number: int, attempt: LessonAttempt
) -> Response:
    state = http_request.app.state

    def run_check() -> Response:
        verdict = state.practice.check(number, attempt.request)
        with state.practice.use_cluster() as cluster:
            match = describe_match(cluster, verdict.explanation.job)
        return make_json_response(verdict.to_dict() | match)

    # Concurrent checks wait on the event loop, so a slow server start blocks only one thread.
    async with state.practice_lock:
        response: Response = await state.service.run_blocking(run_check)
    return response


def _parse_markdown(markdown: str) -> list[Any]:
    """Parse `markdown` into strings and `[tag, *children]` lists: the page accepts no HTML."""
    return _convert_node(SyntaxTreeNode(MarkdownIt("commonmark", {"html": False}).parse(markdown)))


def _convert_node(node: SyntaxTreeNode) -> list[Any]:
    if node.type in ("text", "softbreak"):
        return [node.content if node.type == "text" else " "]
    if node.type in ("fence", "code_inline"):
        return [["pre" if node.type == "fence" else "code", node.content]]
    children = [element for child in node.children for element in _convert_node(child)]
    return children if node.type in ("root", "inline") else [[node.tag, *children]]

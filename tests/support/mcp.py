"""The official MCP client, made blocking, on a server in memory, on stdio or on HTTP."""

import os
import re
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from sparksleuth.server.protocol import mcp_server
from sparksleuth.server.tool import Context
from sparksleuth.server.toolbox import Toolbox
from sparksleuth.server.toolsets import load_tools
from sparksleuth.server.web import listen, web_server


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def raw(self, tool, arguments=None, progress=None):
        """The SDK's result. `progress` is a list that collects (done, total, message)."""

        async def collect(*report):
            progress.append(report)

        callback = None if progress is None else collect
        return self._portal.call(lambda: self._client.call_tool(tool, arguments, progress_callback=callback))

    def call(self, tool, /, **arguments):
        result = self.raw(tool, arguments)
        assert not result.is_error, (result.structured_content, result.content[0].text)
        return result.structured_content

    def error(self, tool, /, **arguments):
        """(code, message) of a call that must fail."""
        result = self.raw(tool, arguments)
        assert result.is_error, result.structured_content
        return result.structured_content["code"], result.content[0].text


@contextmanager
def _agent(connect):
    with start_blocking_portal() as portal:
        connection = portal.wrap_async_context_manager(connect)
        client = connection.__enter__()
        try:
            yield Agent(portal, client)
        finally:  # a failed assertion is kept from the client, which would bury it in exception groups
            connection.__exit__(None, None, None)


def in_memory(*toolsets, toolbox=None, **context):
    """`with in_memory("triage") as agent`; keywords are those of `Context`."""
    toolbox = toolbox or Toolbox(load_tools(toolsets or ["all"]), Context(**context))
    return _agent(Client(mcp_server(toolbox)))


def over_stdio(*flags, env=None, mode="auto", command=(sys.executable, "-m", "sparksleuth")):
    program, *arguments = map(str, (*command, "mcp", *flags))
    process = StdioServerParameters(command=program, args=arguments, env={**os.environ, **(env or {})})
    return _agent(Client(process, mode=mode))


@asynccontextmanager
async def http_client(url, token=None, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(
            httpx2.AsyncClient(headers=headers, timeout=3600, trust_env=False)
        )
        yield await stack.enter_async_context(
            Client(streamable_http_client(url, http_client=http), mode=mode)
        )


def over_http(url, token=None, mode="auto"):
    return _agent(http_client(url, token, mode))


@contextmanager
def app_in_thread(app):
    """Serve an ASGI app on a free loopback port; yields its origin."""
    from sparksleuth.sources.guard import own_listeners

    before = set(own_listeners)
    with listen("127.0.0.1", 0) as listener:
        server = web_server(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()
            own_listeners.intersection_update(before)  # a later test may be given the same port


def announced_url(process):
    """Wait until a server says on its stderr, a pipe of text, where it listens."""
    said = ""
    while not (found := re.search(r"Serving MCP at (\S+)", said)):
        line = process.stderr.readline()
        assert line, said
        said += line
    return found[1]


@contextmanager
def http_process(*flags, env=None):
    """`sparksleuth mcp --http` on a free port; yields the process, with its `url`."""
    command = [sys.executable, "-m", "sparksleuth", "mcp", "--http", "--port", "0", *map(str, flags)]
    with subprocess.Popen(
        command, env={**os.environ, **(env or {})}, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            process.url = announced_url(process)
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield process
        finally:
            process.terminate()
            process.wait(30)

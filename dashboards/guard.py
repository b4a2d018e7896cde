"""Keeps other sites out of the dashboard, and the dashboard's pages away from other sites."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

HEADERS = {
    # Streamlit needs the inline styles and script, and its charts and tables compile code in the browser.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class OwnSiteOnly:
    app: ASGIApp
    hosts: Sequence[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        # Streamlit would refuse most of these too, but only after asking an outside service for this machine's address.
        if scope["type"] == "websocket" and not self._from_own_page(Headers(scope=scope)):
            await WebSocketClose(code=1008)(scope, receive, send)
        else:
            await self.app(scope, receive, send_with_headers)

    def _from_own_page(self, headers: Headers) -> bool:
        if "origin" not in headers:
            return True
        site = headers["origin"].partition("://")[2]
        return site == headers.get("host") or site.partition(":")[0] in self.hosts

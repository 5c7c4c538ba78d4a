"""HTTP Basic authentication for every page, WebSocket and file."""

import base64
import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

PASSWORD_VARIABLE = "SPEECHRIG_LAB_PASSWORD"


def parse_credentials(authorization: str) -> tuple[str, bytes]:
    """Return the user name and password in an Authorization header; both are empty if it has none."""
    try:
        name, _, password = base64.b64decode(authorization.partition(" ")[2]).partition(b":")
    except ValueError:
        return "", b""
    return name.decode(errors="replace"), password


class BasicAuthMiddleware:
    """ASGI middleware that rejects any request without `password`. Any user name is accepted."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app = app
        self._password = password.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] != "lifespan":
            password = parse_credentials(Headers(scope=scope).get("authorization", ""))[1]
            if not secrets.compare_digest(password, self._password):
                challenge = {"WWW-Authenticate": 'Basic realm="speechrig lab", charset="UTF-8"'}
                unauthorized = PlainTextResponse("Sign in with your name and the lab's password.", 401, challenge)
                handler = unauthorized if scope["type"] == "http" else WebSocketClose()
        await handler(scope, receive, send)

"""Serving a session to the user's own browser, and to nobody else.

No request names a file: a picture is asked for by its finding's number.
"""

import errno
import re
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any

import msgspec

from mmaudit.errors import MmauditError, explain_os_error
from mmaudit.reviewing.session import Choice, Session
from mmaudit.sources.images import UnreadableImage

_PACKAGE = Path(__file__).parent.parent
_FILES = {
    "": ("reviewing/page/index.html", "text/html"),
    "base.css": ("reports/style.css", "text/css"),
    "page.css": ("reviewing/page/page.css", "text/css"),
    **{
        f"{name}.js": (f"reviewing/page/{name}.js", "text/javascript")
        for name in ("main", "form", "view", "list")
    },
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Any port, since an SSH tunnel may change it.
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::[0-9]+)?")
_FINDING = re.compile(r"findings/([0-9]{1,12})(?:/pictures/([0-9]{1,4}))?")
_LARGEST_BODY = 1 << 16

_Reply = tuple[HTTPStatus, bytes, str]


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session = session
        # Other accounts on a shared machine can reach loopback too, but do not know this.
        self.prefix = f"/{secrets.token_urlsafe(16)}/"
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
            raise MmauditError(
                f"Cannot listen on port {port}: {error.strerror}. "
                "Choose another --port, or leave it out."
            ) from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}{self.prefix}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would wait for a name lookup

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a tab closes
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        status, body, media_type = self._reply()
        self.send_response(status)
        described = {"Content-Type": media_type, "Content-Length": str(len(body))}
        for name, value in (_HEADERS | described).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if status == HTTPStatus.ACCEPTED:
            threading.Thread(target=self.server.shutdown).start()

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _reply(self) -> _Reply:
        if not self._is_our_page():
            return _text(HTTPStatus.FORBIDDEN, "Open the address that `mmaudit review` printed.")
        path = self.path.removeprefix(self.server.prefix)
        try:
            return self._get(path) if self.command == "GET" else self._post(path)
        except IndexError:
            return _text(HTTPStatus.NOT_FOUND, "There is no such thing in this run.")
        except (MmauditError, UnreadableImage, msgspec.DecodeError, UnicodeError) as error:
            return _text(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except OSError as error:
            return _text(HTTPStatus.INTERNAL_SERVER_ERROR, str(explain_os_error(error)))

    def _is_our_page(self) -> bool:
        host, prefix = self.headers.get("Host", ""), self.server.prefix
        # A link to the page may be followed from anywhere, such as a notebook.
        is_link = (self.command, self.path) == ("GET", prefix)
        return (
            # Another site can point its own name at 127.0.0.1, but the request then has that name.
            bool(_LOOPBACK_HOST.fullmatch(host))
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and (is_link or self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"))
            and secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode())
        )

    def _get(self, path: str) -> _Reply:
        session = self.server.session
        if path in _FILES:
            file, media_type = _FILES[path]
            return HTTPStatus.OK, (_PACKAGE / file).read_bytes(), f"{media_type}; charset=utf-8"
        if path == "findings":
            return _json(session.overview())
        if not (named := _FINDING.fullmatch(path)):
            raise IndexError(path)
        if named[2] is None:
            return _json(session.card(int(named[1])))
        return HTTPStatus.OK, session.picture(int(named[1]), int(named[2])), "image/jpeg"

    def _post(self, path: str) -> _Reply:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > _LARGEST_BODY:
            return _text(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is too long to save.")
        body = self.rfile.read(int(length))
        if path == "finish":
            return _text(HTTPStatus.ACCEPTED, "")
        if not (named := _FINDING.fullmatch(path)) or named[2]:
            raise IndexError(path)
        self.server.session.decide(int(named[1]), msgspec.json.decode(body, type=Choice))
        return _text(HTTPStatus.OK, "")


def _json(value: object) -> _Reply:
    return HTTPStatus.OK, msgspec.json.encode(value), "application/json"


def _text(status: HTTPStatus, text: str) -> _Reply:
    return status, text.encode(errors="replace"), "text/plain; charset=utf-8"

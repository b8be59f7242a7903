"""Serve Browser's own files and the guide, on loopback. The page connects to Neo4j by Bolt."""

import json
import mimetypes
import secrets
import threading
import zipfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

from graphstore import Progress
from graphstore.gateway import Address, Gateway
from graphstore.local.jars import get_browser_jar
from graphstore.queries import ROOT
from walklore import templates
from walklore.browser.guide import render_guide
from walklore.browser.style import build_style_sheet

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval' 'nonce-{nonce}'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
    "worker-src 'self' blob:; connect-src 'self' ws://{bolt} wss://{bolt}; frame-ancestors 'none'"
)
"""Browser would otherwise load analytics and fonts from outside hosts."""


class Site:
    """An HTTP server, which runs until it is closed. `url` is its start page."""

    def __init__(self, jar: Path, address: Address, guide: str, style: Any, port: int) -> None:
        self._server = ThreadingHTTPServer(("127.0.0.1", port), self._create_handler_class())
        self._jar = zipfile.ZipFile(jar)
        nonce = secrets.token_hex(16)
        uri = urlsplit(address.uri)
        bolt = uri.netloc if uri.port else f"{uri.netloc}:7687"
        self._policy = CONTENT_SECURITY_POLICY.format(nonce=nonce, bolt=bolt)
        # The guide holds real ids, so its address cannot be guessed by others on this machine.
        # Neo4j's default settings let Browser play guides from the name localhost.
        private_path = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://localhost:{self._server.server_port}{private_path}"
        scheme = uri.scheme.replace("+ssc", "+s")
        login = {"dbms": f"{scheme}://{address.username}@{bolt}", "db": address.database or ""}
        start = templates.render_template(
            ROOT / "browser/start.html",
            nonce=nonce,
            style=style,
            play=f":play {self.url}guide.html",
            browser=f"/browser/?{urlencode({k: v for k, v in login.items() if v})}",
        )
        self._pages = {
            "/": (json.dumps({"bolt_direct": f"{scheme}://{bolt}"}), "application/json"),
            private_path: (start, "text/html"),
            f"{private_path}guide.html": (guide, "text/html"),
        }
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._jar.close()

    def _read_content(self, path: str) -> tuple[bytes, str]:
        if path in self._pages:
            text, content_type = self._pages[path]
            return text.encode(), f"{content_type}; charset=utf-8"
        name = path.removeprefix("/") + "index.html" * path.endswith("/")
        return self._jar.read(name), mimetypes.guess_type(name)[0] or "application/octet-stream"

    def _create_handler_class(self) -> type[BaseHTTPRequestHandler]:
        site = self

        class _RequestHandler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                try:
                    body, content_type = site._read_content(urlsplit(self.path).path)
                except KeyError:
                    self.send_error(HTTPStatus.NOT_FOUND)
                    return
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Security-Policy", site._policy)
                self.send_header("Referrer-Policy", "no-referrer")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments: Any) -> None:
                """Do not log requests."""

        return _RequestHandler


def serve_browser(gateway: Gateway, port: int, progress: Progress) -> Site:
    guide = render_guide(gateway, progress)
    return Site(get_browser_jar(progress), gateway.address, guide, build_style_sheet(gateway), port)

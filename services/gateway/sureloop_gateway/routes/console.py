"""The web console's files. The console itself uses only the public API."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from sureloop_platform.http.problems import Problem

router = APIRouter(include_in_schema=False)

BUNDLE = Path(__file__).parents[1] / "console"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    # Files are fetched with the user's token and shown from memory.
    "img-src 'self' blob:",
    "media-src blob:",
    "base-uri 'none'",
    "form-action 'none'",
    # No other page may frame an Approve button.
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# Not the machine's own table, which may be wrong, while `nosniff` makes a wrong type fatal.
_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".woff2": "font/woff2",
}
_NOT_BUILT = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Sureloop</title>
<h1>Sureloop is running, without its web console</h1>
<p>Building the console needs Node.js 20.19 or newer, with <code>npm</code> on the PATH. Install that, then:
<ul>
<li>In a checkout, run <code>make console</code> and reload this page.
<li>Otherwise, install Sureloop again from its source.
</ul>
<p>All else works: try <code>sureloop chat</code> in a terminal, or <a href="/openapi.json">the HTTP API</a>.
"""


def is_built() -> bool:
    return (BUNDLE / "index.html").is_file()


@router.get("/")
@router.get("/approvals")
@router.get("/schedules")
@router.get("/account")
@router.get("/admin")
@router.get("/staff")
@router.get("/threads/{_}")
@router.get("/calendar/events/{_}")
def page() -> Response:
    html = (BUNDLE / "index.html").read_bytes() if is_built() else _NOT_BUILT
    return HTMLResponse(html, headers=_HEADERS | {"Cache-Control": "no-cache"})


@router.get("/assets/{name}")
def asset(name: str) -> Response:
    path = next((path for path in BUNDLE.glob("assets/*") if path.name == name), None)
    if path is None:
        raise Problem(404, "not_found", "The console has no such file. Reload its page.")
    # But for the licences, a file's name holds a hash of its content.
    cache = "no-cache" if path.suffix == ".txt" else "public, max-age=31536000, immutable"
    return FileResponse(path, media_type=_TYPES.get(path.suffix), headers=_HEADERS | {"Cache-Control": cache})

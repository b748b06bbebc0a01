"""Receive uploaded files, and give them a lasting home where a project can read them in place.

Gradio's own route takes only 1,000 files, and puts them in a temporary folder that all accounts share.
"""

import hashlib
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from python_multipart.multipart import File, create_form_parser
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from cropdeck import CropdeckError
from cropdeck._util.access import make_private
from cropdeck._util.paths import printable, safe_name
from cropdeck_ui.security.places import uploads_folder

MAX_FILES = 100_000
_INCOMING = ".incoming-"


async def _receive(request: Request) -> JSONResponse:
    """Answer a form of files with their paths, for `keep_uploads`."""
    try:
        with ExitStack() as unless_whole:
            folder = Path(tempfile.mkdtemp(prefix=_INCOMING, dir=make_private(uploads_folder())))
            unless_whole.callback(shutil.rmtree, folder, ignore_errors=True)
            paths = await _write_files(request, folder)
            unless_whole.pop_all()
    except (CropdeckError, OSError, ValueError, ClientDisconnect) as error:
        return JSONResponse({"detail": printable(f"The upload failed: {error}")}, 400)
    return JSONResponse(paths)


async def _write_files(request: Request, folder: Path) -> list[str]:
    """Each file goes to the disk as it comes, and is closed before the next."""
    paths: list[str] = []

    def keep(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        name = Path((file.file_name or b"").decode(errors="replace")).name
        path = folder / (safe_name(name) if os.name == "nt" else name)
        if path.exists():
            raise CropdeckError(f"each file needs a name of its own, and {name!r} is taken. Upload them as a zip.")
        if len(paths) == MAX_FILES:
            raise CropdeckError(f"it is limited to {MAX_FILES:,} files. Upload them as a zip.")
        paths.append(str(Path(os.fsdecode(file.actual_file_name or b"")).rename(path)))

    headers = {"Content-Type": request.headers.get("content-type", "").encode("latin-1")}
    parser = create_form_parser(headers, None, keep, {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False})
    async for chunk in request.stream():
        await run_in_threadpool(parser.write, chunk)
    return paths


UPLOAD_ROUTE = Route("/gradio_api/upload", _receive, methods=["POST"])


def keep_uploads(files: list[Path]) -> Path:
    """Move one upload's files to their folder, and return it. The same files get the same, so their project resumes."""
    received = files[0].parent
    is_upload = received.parent == uploads_folder() and received.name.startswith(_INCOMING)
    if not is_upload or not all(file.parent == received and file.is_file() for file in files):
        raise CropdeckError("The request names a file that was not uploaded.")
    content = hashlib.sha256()
    for file in sorted(files, key=lambda file: file.name):
        with file.open("rb") as stream:
            content.update(ascii(file.name).encode() + hashlib.file_digest(stream, "sha256").digest())
    folder = uploads_folder() / content.hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    for file in files:
        file.replace(folder / file.name)
    shutil.rmtree(received)
    return folder

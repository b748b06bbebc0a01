"""The project's SQLite file: opening, copying and upgrading it, its transactions, and its errors in plain words."""

import itertools
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path, PurePath
from typing import Self

from cropdeck.errors import CropdeckError
from cropdeck.project.storage import migrations
from cropdeck.project.storage.migrations import APPLICATION_ID

MAX_BACKUP_STEM_BYTES = 220

SUFFIX = ".cropdeck"
LOCK_WAIT_S = 20
DRAFTS = f".{'[0-9a-f]' * 32}.draft"
DAMAGED = "The file is damaged. Restore it from a copy"
HINTS = {
    "SQLITE_FULL": "The disk is full. Free some space and try again",
    "SQLITE_IOERR": "The disk failed or is full. Check it and try again",
    "SQLITE_BUSY": "Another program is holding the file. Close it and try again",
    "SQLITE_READONLY_DBMOVED": "The file was moved or deleted while open. Put it back, or open it in its new place",
    "SQLITE_READONLY": "The file is read-only. Put it in a writable place and open it again",
    "SQLITE_CANTOPEN": "Check that its folder exists and that you may write there",
    "SQLITE_CORRUPT": DAMAGED,
    "SQLITE_NOTADB": DAMAGED,
}


class ProjectFile:
    """One connection, shared by all threads. `path` is None for a project that has only ever lived in memory.

    An older file is upgraded by its first transaction, so one that is only copied into memory stays as it is.
    """

    def __init__(self, connection: sqlite3.Connection, path: Path | None, *, on_disk: bool = False) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._connection = connection
        self._followed = path if on_disk else None
        self._stamp: tuple[int, ...] | None = None

    @classmethod
    def in_memory(cls) -> Self:
        """An empty project."""
        connection = connect(None)
        connection.executescript(migrations.SCHEMA_V1)
        migrations.upgrade(connection)
        return cls(connection, None)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open an existing project. One that this version cannot read is left as it is."""
        with plain_errors(f"Cannot open the project {path}"), ExitStack() as on_failure:
            file = cls(on_failure.enter_context(closing(_connect_to_project(path))), path, on_disk=True)
            file.check_integrity()
            on_failure.pop_all()
        return file

    def check_integrity(self) -> None:
        """Refuse a damaged file. A bad page can read as missing rows, and an edit would then spread the damage."""
        with self.parsing():
            if self._connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise ValueError("the integrity check failed")

    def copy_in_memory(self) -> "ProjectFile":
        """A private copy in today's format, which may be changed without touching the file."""
        copy = connect(None)
        with self.lock, plain_errors(f"Cannot read the project {self.path}"), self.parsing():
            self._connection.backup(copy)
            migrations.upgrade(copy)
        return ProjectFile(copy, self.path)

    def save_as_new(self, path: Path) -> None:
        """Write the project to `path`, whole or not at all. A project that has just appeared there is kept."""
        with self.lock, plain_errors(f"Cannot create the project {path}"):
            write_copy(self._connection, path)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """All of it is on disk when the outermost block ends. A block that raises leaves nothing, nested or not."""
        failure = f"Not saved to {self.path}" if write else f"Cannot read the project {self.path}"
        with self.lock:
            with plain_errors(failure):  # It may have been closed.
                is_nested = self._connection.in_transaction
            if is_nested:
                # SQLite's errors pass through, as they end the whole transaction and no caller may go on after one.
                with _savepoint(self._connection) if write else nullcontext():
                    yield self._connection
                return
            with plain_errors(failure):
                self._follow_file()
                with _transaction(self._connection, write=write):
                    yield self._connection

    def parsing(self) -> AbstractContextManager[None]:
        """For a block that turns stored values into boxes and documents, and so fails only on damage."""
        return parsing(self.path)

    def close(self) -> None:
        with self.lock:
            self._followed = None
            self._connection.close()

    def _follow_file(self) -> None:
        """Connect again if the file has changed, since it may be another one, such as a backup copied over it."""
        if (path := self._followed) is None:
            return
        # SQLite trusts its cache while a counter in the header is the same, and a backup's may be.
        self._connection.execute("PRAGMA shrink_memory")
        try:
            status = path.stat()
        except OSError:
            return  # The open connection still gives the boxes back, and SQLite refuses to write.
        if (stamp := (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)) == self._stamp:
            return
        if self._stamp is None:
            remove_stale_drafts(path.parent)
        earlier, self._connection = self._connection, _connect_to_project(path)
        earlier.close()
        with self.parsing():
            if not migrations.is_current(self._connection):
                self._upgrade(path)
        self._stamp = stamp

    def _upgrade(self, path: Path) -> None:
        self.check_integrity()
        if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            with closing(self._connection):
                self._connection = self.copy_in_memory()._connection
            self._connection.execute("PRAGMA query_only = ON")
            return
        with plain_errors(f"Cannot upgrade the project {path}"), _transaction(self._connection, write=True):
            if not migrations.is_current(self._connection):  # Another process may have been first.
                with closing(connect(path)) as original:
                    write_copy(original, _backup_path(path, migrations.version_of(original)))
                migrations.upgrade(self._connection)


def _connect_to_project(path: Path) -> sqlite3.Connection:
    if not is_project_file(path):
        raise CropdeckError(f"{path} is not a Cropdeck project. Choose another name for the project file.")
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(closing(connect(path)))
        with parsing(path):
            # The rollback journal keeps a project one file, also on network drives. EXTRA makes a commit final.
            connection.execute("PRAGMA synchronous = EXTRA")
            if migrations.is_newer(connection):
                raise CropdeckError(
                    f"{path} has project format {migrations.version_of(connection)}, as a newer Cropdeck writes it. "
                    "Upgrade Cropdeck to open it. The file was not changed."
                )
        on_failure.pop_all()
    return connection


def _backup_path(path: Path, version: int) -> Path:
    """A free name beside the project."""
    stem = os.fsencode(path.name)[:MAX_BACKUP_STEM_BYTES].decode(errors="ignore")
    names = (f"{stem}.format-{version}{f'-{number}' * (number > 1)}.bak" for number in itertools.count(1))
    return next(backup for backup in map(path.with_name, names) if not backup.exists())


@contextmanager
def _transaction(connection: sqlite3.Connection, *, write: bool) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        connection.rollback()


@contextmanager
def _savepoint(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("SAVEPOINT part")
    try:
        yield
    except BaseException:
        if connection.in_transaction:  # A full disk ends the whole transaction by itself.
            connection.execute("ROLLBACK TO part")
            connection.execute("RELEASE part")
        raise
    connection.execute("RELEASE part")


class StorageError(CropdeckError):
    """The project file could not be read or written. A refused edit is not one of these."""


def file_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a Windows share goes in the path: file:////nas/share."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def connect(path: Path | None, options: str = "mode=rw", *, wait_s: float = LOCK_WAIT_S) -> sqlite3.Connection:
    """A connection to a file, or to a new database in memory."""
    uri = f"{file_uri(path.resolve())}?{options}" if path else ":memory:"
    connection = sqlite3.connect(uri, uri=True, timeout=wait_s, isolation_level=None, check_same_thread=False)
    connection.text_factory = bytes.decode  # sqlite3's own error for damaged text quotes all of it
    return connection


def is_project_file(path: Path) -> bool:
    """Whether the file's header says that it is a project, of any format version."""
    if not path.is_file():
        return False
    # Closing any descriptor of a file drops this process's POSIX locks on it, so only SQLite may open it.
    try:
        with closing(connect(path, "immutable=1")) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.Error:
        return path.suffix == SUFFIX


def write_copy(source: sqlite3.Connection, path: Path) -> None:
    """Write a database to `path`, whole or not at all. A file that has just appeared there is kept."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with closing(connect(draft, "mode=rwc")) as target:
            # The lock tells `remove_stale_drafts` that this draft's writer is alive.
            target.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF")
            source.backup(target)
            with suppress(OSError):  # It exists, or the file system has no hard links.
                os.link(draft, path)
        if not path.exists():
            draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_stale_drafts(folder: Path) -> None:
    """Delete what a killed `write_copy` left."""
    for draft in folder.glob(DRAFTS):
        with suppress(OSError):
            if not _is_being_written(draft):
                draft.with_name(f"{draft.name}-journal").unlink(missing_ok=True)
                draft.unlink()


def _is_being_written(draft: Path) -> bool:
    status = draft.stat()
    if not status.st_size and time.time() - status.st_mtime < LOCK_WAIT_S:
        return True  # Its writer may be about to lock it.
    try:
        with closing(connect(draft, wait_s=0)) as connection:
            connection.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


@contextmanager
def plain_errors(failure: str) -> Iterator[None]:
    """Turn SQLite's errors into a StorageError that starts with `failure` and ends with what to do."""
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        hint = next((hint for code, hint in HINTS.items() if name.startswith(code)), "Open the project again")
        raise StorageError(f"{failure}: {str(error).rstrip('.')}. {hint}.") from error


@contextmanager
def parsing(path: Path | None) -> Iterator[None]:
    """Report a stored value that cannot be read as damage."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise StorageError(f"Cannot read the project {path}. {DAMAGED}.") from error

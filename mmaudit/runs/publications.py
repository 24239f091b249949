"""`published.json`: where a run has been published. `-o` never replaces a run that has one."""

from pathlib import Path

import msgspec

from mmaudit.atomic import write_whole
from mmaudit.errors import MmauditError
from mmaudit.remote import RemoteFolder
from mmaudit.remote.runs import add_to_run, fetch_run
from mmaudit.runs.manifest import formatted

PUBLISHED = "published.json"


class Publication(msgspec.Struct, frozen=True):
    repo_id: str
    tag: str
    commit: str
    content_id: str


class _Published(msgspec.Struct):
    format_version: int
    publications: list[Publication]


def read_publications(run: Path) -> list[Publication]:
    path = run / PUBLISHED
    if not path.is_file():
        return []
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Published).publications
    except msgspec.DecodeError as error:
        raise MmauditError(f"{path} is damaged ({error}). Restore it, or delete it.") from None


def record_publication(run: Path, publication: Publication) -> None:
    if remote := RemoteFolder.behind(run):
        fetch_run(remote, PUBLISHED.__eq__)
    publications = dict.fromkeys([*read_publications(run), publication])
    data = formatted(_Published(1, list(publications)))
    if remote:
        add_to_run(remote, PUBLISHED, data)
    else:
        write_whole(run / PUBLISHED, data)

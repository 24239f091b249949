"""The pipelines that come with mmaudit, which `run` takes by name."""

from pathlib import Path

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.sources.files import is_remote, local_path

_PACKAGE = Path(__file__).parents[1]


def recipes() -> dict[str, Path]:
    # A wheel has the folder inside the package, and a clone has it beside.
    folder = _PACKAGE / "pipelines"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "pipelines"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def find_pipeline(location: Location) -> Location:
    """The user's own file, or else the recipe of that name."""
    if is_remote(location):
        return location
    path, known = local_path(location), recipes()
    if str(location) in known and not path.is_file():
        return known[str(location)]
    if not path.exists():
        raise MmauditError(
            f"{location} does not exist. Name a YAML file, or a recipe: {', '.join(known)}."
        )
    return location

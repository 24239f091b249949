"""A model's files on the Hugging Face Hub, from the local cache where they are there."""

import re
from dataclasses import dataclass
from pathlib import Path

from mmaudit.errors import MmauditError
from mmaudit.sources.files import sha256_file


def weights_sha256(weights: Path, *, on_hub: bool) -> str:
    """The Hub's cache names each large file by its SHA-256, which saves reading it."""
    blob = weights.resolve().name
    return blob if on_hub and re.fullmatch("[0-9a-f]{64}", blob) else sha256_file(weights)


@dataclass(frozen=True)
class HubRepository:
    name: str
    revision: str | None

    def cached(self, filename: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.name, filename, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def has(self, filename: str) -> bool | None:
        """Whether the repository has this file, or None if the Hub cannot be asked."""
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

        if self.cached(filename):
            return True
        try:
            get_hf_file_metadata(hf_hub_url(self.name, filename, revision=self.revision))
        except errors.HfHubHTTPError as error:
            return False if error.response.status_code in (401, 403, 404) else None
        except Exception:  # offline mode, or any of the HTTP client's transport errors
            return None
        return True

    def download(self, filename: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return self.cached(filename) or Path(
                hf_hub_download(self.name, filename, revision=self.revision)
            )
        except Exception as error:
            if isinstance(error, OSError) and error.errno:  # the cache's disk, not the Hub
                raise
            raise self.unreachable() from error

    def unreachable(self) -> MmauditError:
        return MmauditError(
            f"The model {self.name} is not in the local cache, and the Hugging Face Hub cannot be "
            "reached. Check the network (and HF_HUB_OFFLINE), or fetch it on another machine with "
            f"`hf download {self.name} --local-dir DIR` and pass that folder as the model."
        )

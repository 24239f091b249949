"""S3, with its failures explained.

They are no `OSError`s, for which a reader would skip one image and go on to the next.
"""

from typing import Any

from botocore import exceptions
from s3fs import S3FileSystem

from mmaudit.errors import MmauditError

_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class S3(S3FileSystem):  # type: ignore[misc]
    async def _call_s3(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Every request goes through here, and has had its retries when this raises."""
        try:
            return await super()._call_s3(method, *arguments, **options)
        except (OSError, ValueError, exceptions.BotoCoreError) as error:
            answer = getattr(error.__cause__, "response", None) or {}
            code = answer.get("Error", {}).get("Code")
            if isinstance(error, FileNotFoundError) and code != "NoSuchBucket":
                raise
            key = options.get("Key") or options.get("Prefix") or ""
            place = f"s3://{options.get('Bucket')}/{key}".rstrip("/")
            raise MmauditError(f"{place}: {self._explained(error, code)}") from None

    def _explained(self, error: Exception, code: str | None) -> str:
        """Not in the client's or the server's words where those may quote a key."""
        server = self._s3.meta.endpoint_url if self._s3 else "the server"
        if code == "NoSuchBucket":
            return (
                f"{server} has no such bucket. Create it, or check its name and AWS_ENDPOINT_URL."
            )
        if isinstance(error, PermissionError):
            return (
                f"{server} refuses access ({code}). Check {_KEYS}, "
                "and that they may list, read and write there."
            )
        if code:
            return f"{server} answered {code}. Check the bucket's quota and region, and run again."
        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            return (
                f"no keys were found. Set {_KEYS}, or AWS_PROFILE; "
                "or FSSPEC_S3_ANON=true for a public bucket."
            )
        if isinstance(error, exceptions.ParamValidationError):
            return "that is no bucket's name. Write s3://BUCKET/PREFIX."
        if self._s3 is None:
            return f"{error}. Check AWS_ENDPOINT_URL and AWS_PROFILE."
        return (
            f"{server} cannot be reached ({type(error).__name__}). "
            "Check AWS_ENDPOINT_URL and the connection, then run again."
        )

"""A model behind an OpenAI-compatible chat endpoint."""

import io
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import msgspec
import numpy as np

from mmaudit.errors import MmauditError, without_secrets
from mmaudit.models.chat.exchange import Decoding, Prompt, Reply, Scene, seed_of, spellings
from mmaudit.models.chat.noise import noised_image
from mmaudit.reports.pages import data_uri
from mmaudit.runs import ModelRecord
from mmaudit.sources.images import UnreadableImage, decode_image, plain_image

KEY_VARIABLE = "MMAUDIT_API_KEY"
CONCURRENCY, TIMEOUT, RETRIES = 8, 120.0, 4

_RETRIED = (408, 409, 429, *range(500, 600))
_LONGEST_WAIT = 60
_FAILURES_IN_A_ROW = 32
_TOP_TOKENS = 20  # the most that OpenAI and vLLM give
_JPEG_START = b"\xff\xd8\xff"


class _Token(msgspec.Struct):
    token: str
    logprob: float


class _Position(msgspec.Struct):
    top_logprobs: list[_Token] = []


class _Logprobs(msgspec.Struct):
    content: list[_Position] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class ServedModel:
    sees = True

    def __init__(
        self,
        name: str,
        server: str,
        *,
        concurrency: int = CONCURRENCY,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        """`server` is the API's base, such as http://localhost:8000/v1."""
        import requests
        from urllib3.util import Retry

        try:
            address = urlsplit(server)
            requests.Request("POST", server).prepare()
        except ValueError:
            address = urlsplit("")
        if address.scheme not in ("http", "https"):
            raise MmauditError(f"--server {server} is not a URL such as http://localhost:8000/v1.")
        base = address.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.name, self._concurrency, self._timeout = name, concurrency, timeout
        self._url = address._replace(path=f"{base}/chat/completions").geturl()
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise MmauditError(f"${KEY_VARIABLE} has characters that no key has. Set it again.")
        retry = Retry(
            total=retries,
            allowed_methods=["POST"],
            status_forcelist=_RETRIED,
            backoff_factor=0.5,
            backoff_jitter=0.25,
            backoff_max=_LONGEST_WAIT,
            retry_after_max=_LONGEST_WAIT,
            raise_on_status=False,
        )
        self._session = requests.Session()
        adapter = requests.adapters.HTTPAdapter(pool_maxsize=concurrency, max_retries=retry)
        self._session.mount(f"{address.scheme}://", adapter)
        self._session.headers["Content-Type"] = "application/json"
        if self._key:
            self._session.headers["Authorization"] = f"Bearer {self._key}"
        self._failures = 0

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "server": without_secrets(self._url)}

    def record(self, role: str) -> ModelRecord:
        return ModelRecord(role, self.name, "unknown", {"server": without_secrets(self._url)})

    def answer(self, scenes: Iterable[Scene], decoding: Decoding) -> Iterator[list[Reply]]:
        if decoding.contrast:
            raise MmauditError(
                "Contrastive decoding needs the model's logits, which a server does not give. "
                "Leave out --server."
            )
        waiting: deque[list[Future[Reply]]] = deque()
        pool = ThreadPoolExecutor(self._concurrency)
        self._failures = 0
        try:
            for scene in scenes:
                calls = []
                if scene.prompts:
                    parts = pool.submit(_image_parts, scene, decoding)
                    calls = [pool.submit(self._call, parts, p, decoding) for p in scene.prompts]
                waiting.append(calls)
                # Far enough ahead that one stalled call does not leave the others idle.
                while waiting and (
                    len(waiting) > 16 * self._concurrency or all(c.done() for c in waiting[0])
                ):
                    yield [call.result() for call in waiting.popleft()]
            for calls in waiting:
                yield [call.result() for call in calls]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _call(self, parts: Future[list[Any]], prompt: Prompt, decoding: Decoding) -> Reply:
        try:
            images = parts.result()
        except UnreadableImage as error:
            return Reply(failure=str(error))
        content = [*images, {"type": "text", "text": prompt.text}] if images else prompt.text
        body = {
            "model": self.name,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": decoding.max_tokens,
            "temperature": decoding.temperature,
        }
        if decoding.temperature:
            body["seed"] = seed_of(decoding.seed, content) % 2**31
        if prompt.options:
            body |= {"max_tokens": 1, "logprobs": True, "top_logprobs": _TOP_TOKENS}
        choice = self._post(body)
        return Reply(failure=choice) if isinstance(choice, str) else _reply(choice, prompt)

    def _outage(self, fault: str) -> str:
        """Count a failure that is the server's, and not the request's."""
        self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            raise MmauditError(
                f"{_FAILURES_IN_A_ROW} calls in a row to {self._url} failed. The last: {fault}. "
                "Check the server, then run again: the answers so far are kept."
            )
        return fault

    def _post(self, body: dict[str, Any]) -> _Choice | str:
        """The server's answer, or why there is none."""
        import requests

        try:
            response = self._session.post(
                self._url, msgspec.json.encode(body), timeout=self._timeout, allow_redirects=False
            )
        except requests.RequestException as error:
            if "timed out" in str(error):
                return self._outage(f"the server did not answer within {self._timeout:g} s")
            return self._outage("the connection to the server failed")
        if response.status_code not in _RETRIED:
            self._failures = 0
        if response.status_code != 200:
            said = response.text.replace(self._key, "***") if self._key else response.text
            fault = f"the server answered {response.status_code}: {' '.join(said.split())[:200]}"
            if response.status_code in (401, 403, 404, 405) or response.is_redirect:
                raise MmauditError(
                    f"{self._url}: {fault.rstrip('.')}. Check --server, --model and "
                    f"${KEY_VARIABLE}."
                )
            fault = without_secrets(fault)
            return self._outage(fault) if response.status_code in _RETRIED else fault
        try:
            return msgspec.json.decode(response.content, type=_Completion).choices[0]
        except (ValueError, IndexError):
            return "the server's answer is not a chat completion"


def _reply(choice: _Choice, prompt: Prompt) -> Reply:
    if choice.finish_reason in ("content_filter", "abort", "error"):
        return Reply(failure=f"the server ended the answer: {choice.finish_reason}")
    if prompt.options:
        positions = choice.logprobs.content if choice.logprobs else None
        if not positions:
            raise MmauditError("The server gives no log-probabilities. Leave out --probabilities.")
        top = positions[0].top_logprobs
        weights = [
            sum(math.exp(min(0, t.logprob)) for t in top if t.token in spellings(option))
            for option in prompt.options
        ]
        if not sum(weights):
            return Reply(failure=f"no option is among the {_TOP_TOKENS} likeliest tokens")
        return Reply.choosing(prompt.options, weights, min(1.0, sum(weights)))
    text = choice.message.content or choice.message.refusal
    if not text:
        cause = " within --max-tokens" * (choice.finish_reason == "length")
        return Reply(failure=f"the server's answer has no text{cause}")
    return Reply(text.strip(), truncated=choice.finish_reason == "length")


def _image_parts(scene: Scene, decoding: Decoding) -> list[Any]:
    random = np.random.default_rng(seed_of(decoding.seed, scene.hashes))
    parts = []
    for data in scene.images:
        is_jpeg = data.startswith(_JPEG_START)
        if not is_jpeg or decoding.noise_step is not None or plain_image(data) is not data:
            image = decode_image(data)
            if decoding.noise_step is not None:
                image = noised_image(image, decoding.noise_step, random)
            image.save(encoded := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
            data, is_jpeg = encoded.getvalue(), False
        uri = data_uri(data, "image/jpeg" if is_jpeg else "image/png")
        parts.append({"type": "image_url", "image_url": {"url": uri}})
    return parts

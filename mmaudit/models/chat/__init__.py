"""Models that answer questions about images. Only running a local one imports torch.

    model = LocalModel("HuggingFaceTB/SmolVLM-256M-Instruct")
    scene = Scene((jpeg_bytes,), [Prompt("Is the cat black? Answer yes or no.", YES_NO)])
    for replies in model.answer([scene], Decoding()):
        print(replies[0].text, replies[0].probabilities)

Put all the prompts about one image in one scene: it is encoded once for them.
`mmaudit.store.answers.CachedAnswers` wraps a model so that nothing is asked twice.
"""

from mmaudit.models.chat.exchange import YES_NO, ChatModel, Contrast, Decoding, Prompt, Reply, Scene
from mmaudit.models.chat.local import LocalModel
from mmaudit.models.chat.server import ServedModel

__all__ = [
    "YES_NO",
    "ChatModel",
    "Contrast",
    "Decoding",
    "LocalModel",
    "Prompt",
    "Reply",
    "Scene",
    "ServedModel",
]

"""Options that every command with an executor spells the same way."""

from typing import Annotated, Literal

from mmaudit.command import Option

Executor = Annotated[
    Literal["local", "ray"],
    Option("ray spreads the work over every GPU or core of this machine, or of a cluster."),
]
RayAddress = Annotated[
    str | None,
    Option("HOST:PORT of the Ray cluster to join. By default $RAY_ADDRESS, else a Ray is started."),
]

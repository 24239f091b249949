"""Running the same tasks in this process's threads, or on Ray's workers."""

from mmaudit.executors.options import Executor, RayAddress
from mmaudit.executors.tasks import run_tasks, use_executor

__all__ = ["Executor", "RayAddress", "run_tasks", "use_executor"]

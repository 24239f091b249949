"""Running the same tasks in this process's threads, or on Ray's workers."""

from mmaudit.executors.options import Executor, RayAddress
from mmaudit.executors.tasks import core_count, run_tasks, use_executor

__all__ = ["Executor", "RayAddress", "core_count", "run_tasks", "use_executor"]

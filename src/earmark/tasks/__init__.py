"""What a model is asked: one label a clip, several, or events. Importing this registers the tasks."""

from earmark.tasks.base import Events, OneLabel, SeveralLabels, Task
from earmark.tasks.choice import task_of

__all__ = ["Events", "OneLabel", "SeveralLabels", "Task", "task_of"]

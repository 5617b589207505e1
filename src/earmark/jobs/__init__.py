"""One map over runs or files: in this process, in local processes, or on a Ray cluster."""

from earmark.jobs.base import Job, Lost
from earmark.jobs.workers import Workers

__all__ = ["Job", "Lost", "Workers"]

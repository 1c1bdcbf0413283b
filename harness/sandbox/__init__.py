"""Running untrusted code: one blocking call, job in and outcome out. No back end runs it bare."""

from .job import Cancelled, Job, Outcome, Sandbox, Slot

__all__ = ["Cancelled", "Job", "Outcome", "Sandbox", "Slot"]

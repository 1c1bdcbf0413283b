"""Running untrusted code: one blocking call, job in and outcome out."""

from .choice import open_sandbox
from .job import Cancelled, Job, Outcome, Sandbox, Slot

__all__ = ["Cancelled", "Job", "Outcome", "Sandbox", "Slot", "open_sandbox"]

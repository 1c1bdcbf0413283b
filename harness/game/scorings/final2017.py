"""The rules of the NIPS 2017 final."""

from ..outcomes import CORRECT, HIT_TARGET, WRONG, Mask, Meeting, Turnout

KNOWS_TEAMS = False


def pay(meeting: Meeting) -> tuple[Mask, Mask]:
    """A missing image or label earns nobody anything."""
    return meeting.outcomes == (HIT_TARGET if meeting.track.is_targeted else WRONG), meeting.outcomes == CORRECT


def opponents(turnout: Turnout) -> tuple[Mask, Mask]:
    """Attacks that made every image, and defenses that labelled every image that any attack made."""
    return (~turnout.has_image).sum(axis=1) == 0, turnout.got_through_clean & ~turnout.left_unlabelled.any(axis=0)

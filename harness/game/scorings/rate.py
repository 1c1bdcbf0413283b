"""The share of images won, where a failure costs only the entry that failed."""

from ..outcomes import CORRECT, HIT_TARGET, NO_IMAGE, NO_LABEL, WRONG, Mask, Meeting, Turnout

KNOWS_TEAMS = True


def pay(meeting: Meeting) -> tuple[Mask, Mask]:
    """A missing label is a wrong answer. Without an image, a defense is judged by its answer on the clean one."""
    outcomes = meeting.outcomes
    attack = outcomes == HIT_TARGET if meeting.track.is_targeted else (outcomes == WRONG) | (outcomes == NO_LABEL)
    return attack, (outcomes == CORRECT) | ((outcomes == NO_IMAGE) & (meeting.on_clean == CORRECT))


def opponents(turnout: Turnout) -> tuple[Mask, Mask]:
    """By each entry's own first jobs alone, so that no rival has a say."""
    return turnout.has_image.sum(axis=1) > 0, turnout.got_through_clean

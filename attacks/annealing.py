"""A search in any norm whose steps go from coarse to fine, and whose ball may begin wider than the budget."""

from dataclasses import replace

from torch import Tensor

from .loop import Ball, Iterate, Move, Probe, Stop, ascend
from .moves import StepSize, cosine, momentum_steps, with_momentum
from .norms import L0, L1
from .problem import Problem
from .sparse_moves import l1_steps, pixel_steps

# A change that uses few values gets stuck on the first ones that it finds. In a wider ball it tries more of them.
WIDEST = {"linf": 1, "l2": 3, "l1": 4, "l0": 6}
WIDE_SHARE = 0.6  # of the steps


def steps_for(problem: Problem, step_size: StepSize, decay: float, width: StepSize = lambda step: 1) -> Move:
    """The steps that suit the problem's norm. Those of L0 have no size, and a memory of their own."""
    if problem.norm is L0:
        return pixel_steps(problem.images, problem.eps, width)
    if problem.norm is L1:
        return with_momentum(l1_steps(problem.images, step_size), decay)
    return momentum_steps(step_size, decay)


def anneal(
    problem: Problem,
    probe: Probe,
    start: Tensor,
    steps: int,
    sizes: tuple[float, float],
    decay: float,
    stop: Stop | None,
    *,
    widens: bool = False,
    sees_last: bool = False,
) -> Tensor:
    """The step size falls from the first of `sizes` to the last.

    `stop` sees only points within the budget. With `sees_last`, one more pass shows it where the last step led.
    """
    widest = WIDEST[problem.norm.name] if widens else 1
    wide_steps = int(WIDE_SHARE * steps) if widest > 1 else 0

    def width(step: int) -> float:
        return widest + (1 - widest) * step / wide_steps if step < wide_steps else 1

    move = steps_for(problem, lambda step: width(step) * cosine(*sizes, step / steps), decay, width)

    def wide_move(current: Iterate, box: Ball) -> Tensor:
        ball = Ball.around(problem.images, width(current.step + 1) * problem.eps, problem.norm)
        return ball.project(move(current, ball))

    def late_move(current: Iterate, ball: Ball) -> Tensor:
        return move(replace(current, step=current.step + wide_steps), ball)

    if wide_steps:
        start = ascend(probe, wide_move, start, Ball(problem.ball.low, problem.ball.high), wide_steps)
    return ascend(probe, late_move, start, problem.ball, steps + sees_last - wide_steps, stop)

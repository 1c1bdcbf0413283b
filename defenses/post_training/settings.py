"""The settings of post-training, under the paper's names. Each is also an option of `advarena post-train`."""

from typing import Annotated, Literal

from pydantic.dataclasses import dataclass

from ..fields import STRICT, Budget, about


@dataclass(frozen=True, config=STRICT)
class PostTraining:
    pt_data: Annotated[Literal["ori_neigh", "ori_rand", "train"], about("The halves of a batch.")] = "ori_neigh"
    pt_method: Annotated[Literal["dir_adv", "adv", "normal"], about("How a batch is perturbed.")] = "dir_adv"
    adv_dir: Annotated[Literal["both", "pos", "neg", "na"] | None, about("For dir_adv. Default: both.")] = None
    neigh_method: Annotated[Literal["untargeted", "targeted"], about("The neighbour search.")] = "untargeted"
    pt_iter: Annotated[int, about("Tuning steps for each image.", 0)] = 50
    pt_lr: Annotated[float, about("Their learning rate.", 0)] = 0.001
    pt_batch: Annotated[int, about("Images in each half of a batch.", 1)] = 128
    pt_eps: Annotated[Budget, about("The budget of the search and of tuning; steps are 1.25 times it.")] = 8 / 255
    shift: Annotated[int, about("Move tuning images at random by up to this many pixels.", 0)] = 0
    flip: Annotated[bool, about("Mirror tuning images at random.")] = False

    def __post_init__(self) -> None:
        if self.adv_dir is not None and (self.adv_dir == "na") == (self.pt_method == "dir_adv"):
            raise ValueError(f"adv_dir {self.adv_dir} doesn't go with pt_method {self.pt_method}: only dir_adv has one")
